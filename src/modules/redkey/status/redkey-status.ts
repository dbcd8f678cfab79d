/** A Redkey's status, from those of its revisions. */

import type { BlockedReason } from "../api/blocked-error.ts";
import { isSharded } from "../api/features.ts";
import type { Redkey } from "../api/kind.ts";
import { activeRevision, isInMaintenance, isUnfinished, lastApplied, phaseOf, type Revision } from "../api/revision.ts";
import type { RedkeyStatus } from "../api/schema.ts";
import {
  type Condition,
  type ConditionUpdate,
  condition,
  emptyStatus,
  reasonAndMessage,
  withConditions,
} from "./conditions.ts";
import { topologyConditions } from "./server-conditions.ts";

/** `failure`: why the reconcile broke off, so that nothing is known of the servers. */
export function redkeyStatusOf(
  { metadata, spec, status: before }: Redkey,
  revisions: readonly Revision[],
  nowMs: number,
  failure?: BlockedReason,
): RedkeyStatus {
  const shown = activeRevision(revisions) ?? revisions[0];
  const {
    status,
    substatus,
    nodes,
    conditions = [],
    slotsMoved,
    slotsToMove,
    tls,
    lastBackup,
  } = shown?.status ?? emptyStatus;
  const find = (type: string, holds = "True"): Condition | undefined =>
    conditions.find((one) => one.type === type && one.status === holds);
  const isPending = revisions.some(isUnfinished);
  const error = failure ?? find("Error");
  const isPaused = spec?.paused === true || isInMaintenance(revisions);
  const isOperating = shown !== undefined && phaseOf(shown) !== "Applied" && !isPaused && error === undefined;
  const unhealthy = isOperating ? undefined : find("Healthy", "False");
  const cause = error ?? (isOperating ? find("Waiting") : undefined);
  const reason = shown === undefined && failure === undefined ? "ScaledToZero" : "StatusAggregated";
  const isUnknown = ({ type }: Condition): boolean =>
    (failure !== undefined && type === "Writable") ||
    ((isOperating || failure !== undefined) && topologyConditions.includes(type));
  const updates = [
    condition(
      "Ready",
      !isPending && !error && !unhealthy,
      reason,
      cause ? reasonAndMessage(cause) : unhealthy?.message,
    ),
    condition("ConfigPending", isPending, reason),
    condition("Error", error !== undefined, reason, error && reasonAndMessage(error)),
    ...conditions
      .filter(({ type }) => type !== "Error" && type !== "Waiting")
      .map(
        (one): ConditionUpdate => (isUnknown(one) ? { type: one.type, status: "Unknown", reason: "Reconciling" } : one),
      ),
  ];
  const applied = spec?.ephemeral ? undefined : lastApplied(revisions)?.spec;
  const remembered = applied?.primaries ? applied : undefined;
  const isUp = conditions.some(({ type }) => type === "Writable");
  const next = {
    phase: error ? "Error" : unhealthy ? "Degraded" : isPending ? "Configuring" : "Ready",
    status: spec?.paused && shown !== undefined ? "Maintenance" : status,
    substatus,
    nodes,
    slotsMoved,
    slotsToMove,
    tls,
    lastBackup,
    restore: before?.restore,
    lastScheduleTime: before?.lastScheduleTime,
    replicas: spec && !isSharded(spec) ? Number(isUp) : Object.values(nodes).filter(({ slots }) => slots).length,
    lastLoss: before?.lastLoss,
    closedByDefault: before?.closedByDefault,
    lastAppliedPrimaries: remembered?.primaries ?? before?.lastAppliedPrimaries,
    lastAppliedReplicasPerPrimary: remembered
      ? (remembered.replicasPerPrimary ?? 0)
      : before?.lastAppliedReplicasPerPrimary,
    observedGeneration: metadata.generation,
  };
  return withConditions<RedkeyStatus>(before, next, updates, nowMs);
}
