import type { Module } from "../../runtime/module.ts";
import type { Cluster } from "./cluster.ts";
import { redkeyController } from "./controller.ts";
import { requiredRights } from "./rights.ts";

export function redkey({ defaultImage }: { readonly defaultImage: string }): Module {
  return {
    name: "redkey",
    rights: requiredRights,
    setUp: () => {
      const clusters = new Map<string, Cluster>();
      const closeAll = (): void => {
        for (const cluster of clusters.values()) cluster.close();
      };
      return {
        controllers: [redkeyController(clusters, defaultImage)],
        services: [{ start: (abort) => abort.addEventListener("abort", closeAll), drain: async () => undefined }],
      };
    },
  };
}
