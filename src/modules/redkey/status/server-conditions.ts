/** The conditions that describe the servers: Healthy, Writable, SlotsCovered and the rest. */

import type { Decision } from "../decide/common/decision.ts";
import { clusterOf, goalOf, groupOf, holdsAllKeys, standaloneOf } from "../decide/common/planner-input.ts";
import { modeInForce } from "../decide/common/spec-change.ts";
import type { Observed, ReachablePod } from "../observe/observed.ts";
import { servingOrdinal } from "../observe/pods.ts";
import { inMebibytes } from "../redis-conf/memory.ts";
import { replicasOnPrimaryHost, topologyHealthOf } from "../topology/health.ts";
import { ownsSlots } from "../topology/model/cluster-state.ts";
import type { TopologyHealth } from "../topology/model/types.ts";
import { isInSyncWith, primaryOf, type ReplicationGroup } from "../topology/replication/group.ts";
import { type ConditionUpdate, condition, reasonAndMessage } from "./conditions.ts";

const checks = [
  ["membership", "MembershipHealthy", "MembershipConsistent", "MembershipInconsistent"],
  ["slotsCovered", "SlotsCovered", "AllSlotsAssigned", "SlotsUncovered"],
  ["slotsBalanced", "SlotsBalanced", "SlotsBalanced", "SlotsUnbalanced"],
  ["replicasBalanced", "ReplicasBalanced", "ReplicasBalanced", "ReplicasUnbalanced"],
  ["viewsAgree", "ClusterCheckPassing", "ClusterCheckPassed", "ClusterCheckFailed"],
] as const;

/** These are expected to fail during an operation, so the Redkey shows them as Unknown meanwhile. */
export const topologyConditions: readonly string[] = [
  ...["Healthy", "ReplicasSpread", "ReplicasInSync", "VersionsAlike"],
  ...checks.map(([, type]) => type),
];

export interface HealthReport {
  /** Absent unless the Redkey is a cluster. */
  readonly topology: TopologyHealth | undefined;
  readonly isHealthy: boolean;
  readonly conditions: readonly ConditionUpdate[];
}

export function healthReportOf(observed: Observed, { reason, message }: Decision): HealthReport {
  const { previousSpec, isPaused, isApplied, active, reachable } = observed;
  // While a revision is paused or in Error, the servers are checked against the last applied spec.
  const isStalled = !isApplied && (isPaused || active.status?.status === "Error");
  const spec = (isStalled || observed.spec.primaries === 0 ? previousSpec : undefined) ?? observed.spec;
  if (spec.primaries === 0) return { topology: undefined, isHealthy: false, conditions: [] };
  const mode = modeInForce(observed);
  const isStandalone = mode === "standalone";
  const inUse = reachable.filter(({ ordinal }) => !isStandalone || ordinal === servingOrdinal(observed));
  const topology = mode === "cluster" ? topologyHealthOf(goalOf(spec), clusterOf(observed)) : undefined;
  const group = mode === "replication" ? groupOf({ ...observed, spec }) : undefined;
  const topologyChecks = checks.flatMap(([key, type, good, bad]) => {
    const holds = group && key === "replicasBalanced" ? hasItsReplicas(group) : topology?.[key];
    return holds === undefined ? [] : [condition(type, holds, holds ? good : bad)];
  });
  const inSync = replicasInSyncCondition(inUse);
  const orphaned = isStandalone
    ? primaryGoneCondition(observed, inUse[0])
    : group && groupWritableCondition(group, reachable);
  const writable = orphaned ?? writableCondition(inUse, Boolean(spec.replicasPerPrimary));
  const failing = [writable, ...topologyChecks, inSync].filter(({ status }) => status === "False");
  const isHealthy = failing.length === 0 && (!isStandalone || holdsAllKeys(observed));
  const planned =
    reason === undefined || (failing[0] === writable && writable.reason !== "NoPrimary")
      ? undefined
      : { reason, message };
  const cause = reasonAndMessage(planned ?? failing[0] ?? { reason: "WaitingForPods" });
  const colocated =
    topology && spec.replicasPerPrimary ? replicasOnPrimaryHost(goalOf(spec), clusterOf(observed)) : undefined;
  const conditions = [
    condition("Healthy", isHealthy, isHealthy ? "AllChecksPassed" : "SomeChecksFailed", isHealthy ? undefined : cause),
    ...topologyChecks,
    ...(spec.replicasPerPrimary || inSync.status === "False" ? [inSync] : []),
    ...(inUse.length > 0 ? [writable, versionsAlikeCondition(reachable)] : []),
    ...(colocated ? [replicasSpreadCondition(colocated)] : []),
  ];
  return { topology, isHealthy, conditions };
}

function hasItsReplicas(group: ReplicationGroup): boolean {
  const primary = primaryOf(group);
  return primary !== undefined && group.pods.filter((pod) => isInSyncWith(primary, pod)).length >= group.replicas;
}

function groupWritableCondition(
  group: ReplicationGroup,
  servers: readonly ReachablePod[],
): ConditionUpdate | undefined {
  const primary = servers.find(({ uid }) => uid === primaryOf(group)?.uid);
  if (primary === undefined)
    return notWritable("NoPrimary", "The pod that the Service selects does not answer as a primary");
  const needed = Number(primary.server.config["min-replicas-to-write"]);
  const message = `${primary.name} refuses writes until it has ${needed} replica in sync, as min-replicas-to-write says`;
  return needed > primary.server.replicaIps.length ? notWritable("TooFewReplicas", message) : undefined;
}

function replicasInSyncCondition(servers: readonly ReachablePod[]): ConditionUpdate {
  const behind = servers.filter(({ server }) => server.replication?.isSynced === false);
  if (behind.length === 0) return condition("ReplicasInSync", true, "ReplicasInSync");
  return condition(
    "ReplicasInSync",
    false,
    "ReplicasSyncing",
    `Not in sync: ${behind.map(({ name }) => name).join(", ")}`,
  );
}

/**
 * A restore of etcd can remove the extra pod that a standalone server replicates. Keelson does not promote the server,
 * since it looks the same as one that a user is filling from elsewhere and whose link is down.
 */
function primaryGoneCondition(observed: Observed, serving: ReachablePod | undefined): ConditionUpdate | undefined {
  const { size, replicatesExternal } = standaloneOf(observed);
  const replication = serving?.server.replication;
  if (size > 1 || replicatesExternal || replication?.copy !== "followed" || replication.isSynced) return undefined;
  const message = `${serving?.name} is a replica of ${replication.host}, and has lost its link to it`;
  return notWritable("PrimaryGone", message);
}

function writableCondition(servers: readonly ReachablePod[], hasReplicas: boolean): ConditionUpdate {
  const broken = servers.find(({ server }) => server.diskFailure !== undefined);
  if (broken)
    return notWritable(
      "PersistenceFailing",
      `${broken.name} cannot ${broken.server.diskFailure}; its disk may be full`,
    );
  const gated = servers.find(({ server, node }) => hasReplicas && server.isSyncGated && ownsSlots(node));
  if (gated)
    return notWritable(
      "PrimaryRestarted",
      `${gated.name} has restarted, and takes no write until Keelson has checked its replicas`,
    );
  const full = servers.find(isFull);
  if (full === undefined) return condition("Writable", true, "TakesWrites");
  const message = `${full.name} is at its maxmemory of ${inMebibytes(full.server.maxmemoryBytes)}, where it refuses writes`;
  return notWritable("MemoryFull", message);
}

/** A pending write counts against maxmemory too, so a full server stays a little below the limit. */
function isFull({ server: { replication, evicts, usedBytes, maxmemoryBytes } }: ReachablePod): boolean {
  const slackBytes = Math.min(maxmemoryBytes / 10, Math.max(4 * 2 ** 20, maxmemoryBytes / 100));
  return !replication && !evicts && maxmemoryBytes > 0 && usedBytes >= maxmemoryBytes - slackBytes;
}

/** It is no part of `Healthy`. An older server may be unable to copy a newer one, which then shows as out of sync. */
function versionsAlikeCondition(servers: readonly ReachablePod[]): ConditionUpdate {
  const versions = [...new Set(servers.map(({ server }) => `${server.engine} ${server.version}`))].sort();
  if (versions.length === 1) return condition("VersionsAlike", true, "OneVersion");
  return condition(
    "VersionsAlike",
    false,
    "MixedVersions",
    `The servers run ${versions.join(" and ")}; set image to an exact version`,
  );
}

/** It is no part of `Healthy`, since too few hosts may leave no better way. */
function replicasSpreadCondition(colocated: readonly string[]): ConditionUpdate {
  if (colocated.length === 0) return condition("ReplicasSpread", true, "ReplicasSpread");
  return condition("ReplicasSpread", false, "ReplicasShareHost", `On their primary's host: ${colocated.join(", ")}`);
}

function notWritable(reason: string, message: string): ConditionUpdate {
  return condition("Writable", false, reason, message);
}
