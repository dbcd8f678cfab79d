import type { Module } from "../../runtime/module.ts";
import { migrationController } from "./controller.ts";
import { clearingController } from "./gate/clearing.ts";
import { releaseController } from "./gate/release.ts";
import { gateWebhook } from "./gate/webhook.ts";
import type { Settings } from "./plan.ts";
import { gateRights, requiredRights } from "./rights.ts";
import { Deployments, StatefulSets } from "./workload.ts";

export function migrations(settings: Settings): Module {
  return {
    name: "migrations",
    rights: settings.gate ? [...requiredRights, ...gateRights] : requiredRights,
    setUp: ({ self }) => {
      const controllers = [
        migrationController("migration", Deployments, { ...settings, self }),
        migrationController("migration-statefulset", StatefulSets, { ...settings, self }),
      ];
      if (!settings.gate) return { controllers };
      controllers.push(
        clearingController("migration-revisions", Deployments, settings),
        clearingController("migration-statefulset-revisions", StatefulSets, settings),
        releaseController(),
      );
      return { controllers, webhooks: [gateWebhook] };
    },
  };
}
