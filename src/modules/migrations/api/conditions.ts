/** Reads a workload's migration conditions. `status/conditions.ts` writes them. */

import type { KubeObject } from "../../../kube/objects/object.ts";
import { type Condition, findCondition } from "../../../runtime/status/conditions.ts";
import { newReport, type Report } from "./report.ts";
import type { MigrationState } from "./stored.ts";

export const conditionTypes = ["Migrated", "MigrationObserved", "MigrationFailed"];
export const refusedReason = "MigrationWriteRefused";

/** Whether the conditions are about the spec as it is now. */
export function isReportCurrent(object: KubeObject): boolean {
  return findCondition(object, "MigrationObserved")?.message === String(object.metadata.generation);
}

/** `Migrated`, if it is about the spec as it is now. */
export function currentCondition(object: KubeObject): Condition | undefined {
  return isReportCurrent(object) ? findCondition(object, "Migrated") : undefined;
}

export function hasMigrationConditions(object: KubeObject): boolean {
  return conditionTypes.some((type) => findCondition(object, type) !== undefined);
}

/** On a Deployment or a ReplicaSet whose pods were refused because the gate's webhook did not answer. */
export function refusedPodsCondition(object: KubeObject): Condition | undefined {
  const failure = findCondition(object, "ReplicaFailure");
  return failure?.message?.includes(".migration-gate.keelson.dev") ? failure : undefined;
}

/**
 * The refused write that the operator reports for the current generation. It is read from both the condition and the
 * state, because the write of either can be the one that is refused.
 */
export function reportedRefusal(workload: KubeObject, state: MigrationState | undefined): Report | undefined {
  const condition = currentCondition(workload);
  const stored = state?.refusedGeneration === workload.metadata.generation ? state?.refusal : undefined;
  const message = condition?.reason === refusedReason ? condition.message : stored;
  return message === undefined ? undefined : newReport("Blocked", refusedReason, message);
}
