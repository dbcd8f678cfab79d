import type { Module } from "../../../runtime/manager/module.ts";
import { gateRules } from "../api/rbac.ts";
import type { JobSettings } from "../api/settings.ts";
import { Deployments, StatefulSets } from "../observe/watched.ts";
import { passListController } from "./pass-list-controller.ts";
import { refusedPodsController } from "./refused-pods-controller.ts";
import { releaseController } from "./release-controller.ts";
import { revisionsController } from "./revisions-controller.ts";
import { gateWebhook } from "./webhook.ts";

/**
 * The gate is an operator module with its own Lease, because an install without the gate may lead the migrations.
 * `configuration` names the MutatingWebhookConfiguration that holds the pass list.
 */
export function gateModule(settings: JobSettings, configuration: string | undefined): Module {
  return {
    name: "migration-gate",
    rbacRules: gateRules,
    optional: true,
    setUp: () => ({
      controllers: [
        revisionsController("migration-revisions", Deployments, settings),
        revisionsController("migration-statefulset-revisions", StatefulSets, settings),
        releaseController(),
        refusedPodsController(),
        ...(configuration === undefined ? [] : [passListController(configuration)]),
      ],
      webhooks: [gateWebhook],
    }),
  };
}
