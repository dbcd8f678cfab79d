import type { Module } from "../../../runtime/module.ts";
import type { JobSettings } from "../plan.ts";
import { gateRights } from "../rights.ts";
import { Deployments, StatefulSets } from "../workload.ts";
import { clearingController } from "./clearing.ts";
import { releaseController } from "./release.ts";
import { gateWebhook } from "./webhook.ts";

/** It has a Lease of its own: an install without the gate may lead the migrations, and would release nothing. */
export function migrationGate(settings: JobSettings): Module {
  return {
    name: "migration-gate",
    rights: gateRights,
    setUp: () => ({
      controllers: [
        clearingController("migration-revisions", Deployments, settings),
        clearingController("migration-statefulset-revisions", StatefulSets, settings),
        releaseController(),
      ],
      webhooks: [gateWebhook],
    }),
  };
}
