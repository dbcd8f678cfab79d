/** The statuses of a revision and of its Redkey. Each changes only when what it says does. */
import { sameJson } from "../../formats/json.ts";
import { headBytes } from "../../formats/text.ts";
import { timestamp } from "../../formats/time.ts";
import type { RedkeyStatus, RevisionStatus } from "./api.ts";
import type { Redkey } from "./kind.ts";
import { activeOf, isUnfinished, lastApplied, type Revision } from "./queue.ts";
import type { Health } from "./topology/contract.ts";
import { formatRanges } from "./topology/slots.ts";
import type { Sight } from "./turn.ts";

type Condition = NonNullable<RevisionStatus["conditions"]>[number];
export type Finding = Pick<Condition, "type" | "status" | "reason"> & { readonly message?: string };

const checks = [
  ["membership", "MembershipHealthy", "MembershipConsistent", "MembershipInconsistent"],
  ["slotsCovered", "SlotsCovered", "AllSlotsAssigned", "SlotsUncovered"],
  ["slotsBalanced", "SlotsBalanced", "SlotsBalanced", "SlotsUnbalanced"],
  ["replicasBalanced", "ReplicasBalanced", "ReplicasBalanced", "ReplicasUnbalanced"],
  ["viewsAgree", "ClusterCheckPassing", "ClusterCheckPassed", "ClusterCheckFailed"],
] as const;
const healthTypes: readonly string[] = ["Healthy", "ReplicasSpread", ...checks.map(([, type]) => type)];

function finding(type: string, holds: boolean, reason: string, message?: string): Finding {
  return { type, status: holds ? "True" : "False", reason, message };
}

/** A standalone server has no cluster to check: it is healthy if it answers. */
export function healthFindings(health: Health | boolean, message: string | undefined): Finding[] {
  const each =
    typeof health === "boolean"
      ? []
      : checks.map(([key, type, good, bad]) => finding(type, health[key], health[key] ? good : bad));
  const isHealthy = health !== false && each.every(({ status }) => status === "True");
  return [
    finding("Healthy", isHealthy, isHealthy ? "AllChecksPassed" : "SomeChecksFailed", isHealthy ? undefined : message),
    ...each,
  ];
}

/** It is no part of `Healthy`, since too few hosts may leave no better way. */
export function spreadFinding(crowded: readonly string[]): Finding {
  if (crowded.length === 0) return finding("ReplicasSpread", true, "ReplicasSpread");
  return finding("ReplicasSpread", false, "ReplicasShareHost", `On their primary's host: ${crowded.join(", ")}`);
}

/** A server that does not answer keeps its entry. */
export function nodesOf({ pods, reached }: Sight, before: RevisionStatus["nodes"] = {}): RevisionStatus["nodes"] {
  const entries = pods.flatMap(({ metadata: { name } }) => {
    const server = reached.find((one) => one.name === name);
    if (server === undefined) return before[name] ? [[name, before[name]] as const] : [];
    const { node, ip } = server;
    const own = node?.members.find(({ id }) => id === node.id);
    const entry = {
      ip,
      role: node?.replication ? "replica" : "primary",
      replicationStatus: node?.replication && (node.replication.isSynced ? "up" : "down"),
      id: node?.id,
      slots: own?.slots.length ? formatRanges(own.slots) : undefined,
      primary: own?.primaryId && reached.find((other) => other.node?.id === own.primaryId)?.name,
    };
    return [[name, entry] as const];
  });
  return Object.fromEntries(entries);
}

/** `next`, with the times of `before` wherever nothing has changed. */
export function dated<T extends RevisionStatus | RedkeyStatus>(
  before: T | undefined,
  next: T,
  findings: readonly Finding[],
  nowMs: number,
): T {
  const conditions = findings.map(({ type, status, reason, message = "" }) => {
    const same = before?.conditions?.find((one) => one.type === type && one.status === status);
    const lastTransitionTime = same?.lastTransitionTime ?? timestamp(nowMs);
    return {
      type,
      status,
      reason,
      message: headBytes(message, 1024),
      lastTransitionTime,
      observedGeneration: next.observedGeneration,
    };
  });
  const kept = { ...next, conditions, lastUpdatedAt: before?.lastUpdatedAt };
  return before !== undefined && sameJson(kept, before) ? before : { ...kept, lastUpdatedAt: timestamp(nowMs) };
}

export function redkeyStatusOf(
  { metadata, spec, status: before }: Redkey,
  revisions: readonly Revision[],
  nowMs: number,
): RedkeyStatus {
  const shown = activeOf(revisions) ?? revisions[0];
  const {
    status = "",
    substatus = { status: "", upgradingPartition: 0 },
    nodes = {},
    conditions = [],
    slotsMoved,
    slotsToMove,
  } = shown?.status ?? {};
  const isPending = revisions.some(isUnfinished);
  const error = conditions.find((one) => one.type === "Error" && one.status === "True");
  const waiting = conditions.find(({ type }) => type === "Waiting");
  const reason = shown === undefined ? "ScaledToZero" : "StatusAggregated";
  const told = (one: Condition | undefined): string | undefined =>
    one && `${one.reason}${one.message && `: ${one.message}`}`;
  const findings = [
    finding("Ready", !isPending && error === undefined, reason, told(error ?? (isPending ? waiting : undefined))),
    finding("ConfigPending", isPending, reason),
    finding("Error", error !== undefined, reason, told(error)),
    ...conditions
      .filter(({ type }) => type !== "Error" && type !== "Waiting")
      .map(
        (one): Finding =>
          isPending && healthTypes.includes(one.type)
            ? { type: one.type, status: "Unknown", reason: "Reconciling" }
            : one,
      ),
  ];
  const applied = spec?.ephemeral ? undefined : lastApplied(revisions)?.spec;
  const remembered = applied?.primaries ? applied : undefined;
  const isUp = conditions.some((one) => one.type === "Healthy" && one.status === "True");
  const next = {
    phase: error ? "Error" : isPending ? "Configuring" : "Ready",
    status: spec?.paused && shown !== undefined ? "Maintenance" : status,
    substatus,
    nodes,
    slotsMoved,
    slotsToMove,
    replicas: spec?.mode === "standalone" ? Number(isUp) : Object.values(nodes).filter(({ slots }) => slots).length,
    lastAppliedPrimaries: remembered?.primaries ?? before?.lastAppliedPrimaries,
    lastAppliedReplicasPerPrimary: remembered
      ? (remembered.replicasPerPrimary ?? 0)
      : before?.lastAppliedReplicasPerPrimary,
    observedGeneration: metadata.generation,
  };
  return dated<RedkeyStatus>(before, next, findings, nowMs);
}
