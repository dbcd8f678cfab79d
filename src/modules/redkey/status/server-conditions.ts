/** The conditions that say how the servers are. */

import type { Decision } from "../decide/common/decision.ts";
import { clusterOf, goalOf, holdsAllKeys, standaloneOf } from "../decide/common/planner-input.ts";
import type { Observation, Reachable } from "../observe/observed.ts";
import { servingOrdinal } from "../observe/pods.ts";
import { inMebibytes } from "../redis-conf/memory.ts";
import { crowdedReplicas, healthOf } from "../topology/health.ts";
import { ownsSlots } from "../topology/model/cluster-state.ts";
import type { Health } from "../topology/model/types.ts";
import { type Finding, finding, told } from "./conditions.ts";

const checks = [
  ["membership", "MembershipHealthy", "MembershipConsistent", "MembershipInconsistent"],
  ["slotsCovered", "SlotsCovered", "AllSlotsAssigned", "SlotsUncovered"],
  ["slotsBalanced", "SlotsBalanced", "SlotsBalanced", "SlotsUnbalanced"],
  ["replicasBalanced", "ReplicasBalanced", "ReplicasBalanced", "ReplicasUnbalanced"],
  ["viewsAgree", "ClusterCheckPassing", "ClusterCheckPassed", "ClusterCheckFailed"],
] as const;

/** An operation upsets these on its way, so they say nothing while it runs. */
export const shapeConditions: readonly string[] = [
  ...["Healthy", "ReplicasSpread", "ReplicasInSync", "VersionsAlike"],
  ...checks.map(([, type]) => type),
];

export interface HealthReport {
  /** Absent for a standalone server. */
  readonly topology: Health | undefined;
  readonly isHealthy: boolean;
  readonly findings: readonly Finding[];
}

export function healthReportOf(observation: Observation, { reason, message }: Decision): HealthReport {
  const { before, isHeld, isApplied, active, reachable } = observation;
  // While a revision stands still, the servers are judged by the one that they were last brought to.
  const isStanding = !isApplied && (isHeld || active.status?.status === "Error");
  const spec = (isStanding || observation.spec.primaries === 0 ? before : undefined) ?? observation.spec;
  if (spec.primaries === 0) return { topology: undefined, isHealthy: false, findings: [] };
  const isStandalone = spec.mode === "standalone";
  const inUse = reachable.filter(({ ordinal }) => !isStandalone || ordinal === servingOrdinal(observation));
  const topology = isStandalone ? undefined : healthOf(goalOf(spec), clusterOf(observation));
  const shape = checks.flatMap(([key, type, good, bad]) =>
    topology ? [finding(type, topology[key], topology[key] ? good : bad)] : [],
  );
  const inSync = syncFinding(inUse);
  const orphaned = isStandalone ? orphanFinding(observation, inUse[0]) : undefined;
  const writable = orphaned ?? writableFinding(inUse, Boolean(spec.replicasPerPrimary));
  const failing = [writable, ...shape, inSync].filter(({ status }) => status === "False");
  const isHealthy = failing.length === 0 && (!isStandalone || holdsAllKeys(observation));
  const planned = reason === undefined || failing[0] === writable ? undefined : { reason, message };
  const cause = told(planned ?? failing[0] ?? { reason: "WaitingForPods" });
  const crowded =
    topology && spec.replicasPerPrimary ? crowdedReplicas(goalOf(spec), clusterOf(observation)) : undefined;
  const findings = [
    finding("Healthy", isHealthy, isHealthy ? "AllChecksPassed" : "SomeChecksFailed", isHealthy ? undefined : cause),
    ...shape,
    ...(spec.replicasPerPrimary || inSync.status === "False" ? [inSync] : []),
    ...(inUse.length > 0 ? [writable, versionFinding(reachable)] : []),
    ...(crowded ? [spreadFinding(crowded)] : []),
  ];
  return { topology, isHealthy, findings };
}

function syncFinding(servers: readonly Reachable[]): Finding {
  const behind = servers.filter(({ server }) => server.replication?.isSynced === false);
  if (behind.length === 0) return finding("ReplicasInSync", true, "ReplicasInSync");
  return finding(
    "ReplicasInSync",
    false,
    "ReplicasSyncing",
    `Not in sync: ${behind.map(({ name }) => name).join(", ")}`,
  );
}

/**
 * A restore of etcd can remove the extra pod that a standalone server follows. It is not promoted: it looks just like one
 * that a user is filling from elsewhere, and whose link is down.
 */
function orphanFinding(observation: Observation, serving: Reachable | undefined): Finding | undefined {
  const { size, followsOutside } = standaloneOf(observation);
  const replication = serving?.server.replication;
  if (size > 1 || followsOutside || replication?.copy !== "followed" || replication.isSynced) return undefined;
  const message = `${serving?.name} is a replica of ${replication.host}, and has lost its link to it`;
  return finding("Writable", false, "PrimaryGone", message);
}

function writableFinding(servers: readonly Reachable[], hasReplicas: boolean): Finding {
  const broken = servers.find(({ server }) => server.diskFailure !== undefined);
  if (broken)
    return finding(
      "Writable",
      false,
      "PersistenceFailing",
      `${broken.name} cannot ${broken.server.diskFailure}; its disk may be full`,
    );
  const gated = servers.find(({ server, node }) => hasReplicas && server.isUnadmitted && ownsSlots(node));
  if (gated)
    return finding(
      "Writable",
      false,
      "PrimaryRestarted",
      `${gated.name} has restarted, and takes no write until Keelson has checked its replicas`,
    );
  const full = servers.find(isFull);
  if (full === undefined) return finding("Writable", true, "TakesWrites");
  const message = `${full.name} is at its maxmemory of ${inMebibytes(full.server.maxBytes)}, where it refuses writes`;
  return finding("Writable", false, "MemoryFull", message);
}

/** A write is refused while it is itself in memory, so a full server rests a little below its maxmemory. */
function isFull({ server: { replication, evicts, usedBytes, maxBytes } }: Reachable): boolean {
  const slackBytes = Math.min(maxBytes / 10, Math.max(4 * 2 ** 20, maxBytes / 100));
  return !replication && !evicts && maxBytes > 0 && usedBytes >= maxBytes - slackBytes;
}

/** It is no part of `Healthy`. An older server may be unable to copy a newer one, which then shows as out of sync. */
function versionFinding(servers: readonly Reachable[]): Finding {
  const versions = [...new Set(servers.map(({ server }) => `${server.engine} ${server.version}`))].sort();
  if (versions.length === 1) return finding("VersionsAlike", true, "OneVersion");
  return finding(
    "VersionsAlike",
    false,
    "MixedVersions",
    `The servers run ${versions.join(" and ")}; set image to an exact version`,
  );
}

/** It is no part of `Healthy`, since too few hosts may leave no better way. */
function spreadFinding(crowded: readonly string[]): Finding {
  if (crowded.length === 0) return finding("ReplicasSpread", true, "ReplicasSpread");
  return finding("ReplicasSpread", false, "ReplicasShareHost", `On their primary's host: ${crowded.join(", ")}`);
}
