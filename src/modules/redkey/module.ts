import { networkInterfaces } from "node:os";
import type { JsonObject } from "../../formats/json.ts";
import type { Module, OperatorPods } from "../../runtime/manager/module.ts";
import { requiredRules } from "./api/rbac.ts";
import { backupController } from "./controller/backup-controller.ts";
import { redkeyController } from "./controller/controller.ts";
import { evictionWebhook } from "./controller/eviction-webhook.ts";
import type { Reconciler } from "./controller/reconciler.ts";
import { RedkeyMetrics } from "./metrics/metrics.ts";

/** An exact version, since a floating tag could mix releases, and an older server cannot read a newer one's data. */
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
    rbacRules: requiredRules,
    setUp: ({ metrics }) => {
      const reconcilers = new Map<string, Reconciler>();
      const closeAll = (): void => {
        for (const reconciler of reconcilers.values()) reconciler.close();
      };
      return {
        controllers: [
          redkeyController(
            reconcilers,
            { defaultImage, operatorPeers: peersOf(operator) },
            new RedkeyMetrics(metrics.registry),
          ),
          backupController,
        ],
        webhooks: [evictionWebhook],
        services: [{ start: (abort) => abort.addEventListener("abort", closeAll), drain: async () => undefined }],
      };
    },
  };
}

/** The NetworkPolicy peers that let the operator in: its pods, or else the addresses of the machine it runs on. */
function peersOf(operator: OperatorPods | undefined): JsonObject[] {
  if (operator !== undefined) {
    const namespaceSelector = { matchLabels: { "kubernetes.io/metadata.name": operator.namespace } };
    const hasLabels = Object.keys(operator.podLabels).length > 0;
    return [{ namespaceSelector, ...(hasLabels && { podSelector: { matchLabels: operator.podLabels } }) }];
  }
  return Object.values(networkInterfaces())
    .flatMap((addresses = []) => addresses)
    .filter(({ internal, scopeid }) => !internal && !scopeid)
    .map(({ address, family }) => ({ ipBlock: { cidr: `${address}/${family === "IPv4" ? 32 : 128}` } }));
}
