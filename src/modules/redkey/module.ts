import type { Module, OperatorPods } from "../../runtime/module.ts";
import type { Reconciler } from "./reconciler.ts";
import { redkeyController } from "./controller.ts";
import { evictionWebhook } from "./eviction-webhook.ts";
import { RedkeyMetrics } from "./metrics/metrics.ts";
import { requiredRights } from "./rights.ts";

/** An exact version: a server can neither load nor copy the data of a later one, which a floating tag would mix in. */
export const defaultRedisImage = "redis:8.8.0";

export interface Settings {
  /** For Redkeys that name no image. */
  readonly defaultImage: string;
  /** Absent where no NetworkPolicy can select the operator: outside a pod, or on its node's network. */
  readonly operator: OperatorPods | undefined;
}

export function redkey({ defaultImage, operator }: Settings): Module {
  return {
    name: "redkey",
    rights: requiredRights,
    setUp: ({ metrics }) => {
      const clusters = new Map<string, Reconciler>();
      const closeAll = (): void => {
        for (const cluster of clusters.values()) cluster.close();
      };
      return {
        controllers: [redkeyController(clusters, { defaultImage, operator }, new RedkeyMetrics(metrics.registry))],
        webhooks: [evictionWebhook],
        services: [{ start: (abort) => abort.addEventListener("abort", closeAll), drain: async () => undefined }],
      };
    },
  };
}
