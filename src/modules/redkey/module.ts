import type { Module } from "../../runtime/module.ts";
import { redkeyController } from "./controller.ts";
import { RedkeyMetrics } from "./metrics/metrics.ts";
import type { Reconciler } from "./reconciler.ts";
import { requiredRights } from "./rights.ts";

export function redkey({ defaultImage }: { readonly defaultImage: string }): Module {
  return {
    name: "redkey",
    rights: requiredRights,
    setUp: ({ metrics }) => {
      const clusters = new Map<string, Reconciler>();
      const closeAll = (): void => {
        for (const cluster of clusters.values()) cluster.close();
      };
      return {
        controllers: [redkeyController(clusters, { defaultImage }, new RedkeyMetrics(metrics.registry))],
        services: [{ start: (abort) => abort.addEventListener("abort", closeAll), drain: async () => undefined }],
      };
    },
  };
}
