/** A revision's status after a decision. */

import { timestamp } from "../../../formats/time.ts";
import { type BlockedReason, unlessUnknownFormat } from "../api/blocked-error.ts";
import { isSelfIssued, isSharded } from "../api/features.ts";
import { ordinalOf } from "../api/names.ts";
import type { RevisionStatus } from "../api/schema.ts";
import { timingsOf } from "../api/timings.ts";
import { takenMs } from "../decide/backups/backup-status.ts";
import { lastGoodBackup } from "../decide/backups/backups.ts";
import { outsideAddressOf } from "../decide/common/addresses.ts";
import type { Decision } from "../decide/common/decision.ts";
import { holdsAllKeys } from "../decide/common/planner-input.ts";
import { storedTlsIn } from "../manifests/tls-secret.ts";
import type { Observed, ReachablePod } from "../observe/observed.ts";
import { servingOrdinal } from "../observe/pods.ts";
import { ownEntryOf } from "../topology/model/cluster-state.ts";
import { formatRanges } from "../topology/model/slots.ts";
import { type ConditionUpdate, condition, emptyStatus, withConditions } from "./conditions.ts";
import type { HealthReport } from "./server-conditions.ts";

type Nodes = RevisionStatus["nodes"];

/** A wait appears in the status only once it has lasted this long. */
const reportWaitAfterMs = 2000;

/** `cannotExpand`: why a PersistentVolumeClaim cannot be expanded. */
export function revisionStatusOf(
  observed: Observed,
  decision: Decision,
  health: HealthReport,
  cannotExpand?: string,
): RevisionStatus {
  const { active, isApplied, isPaused, unchangedMs, nowMs } = observed;
  const { reason, message, statusUpdate, evacuation } = decision;
  const before = active.status ?? emptyStatus;
  const refusal = isPaused ? undefined : (decision.refusal ?? stallOf(observed, decision));
  const isDone = decision.is === "done" && refusal === undefined && !isPaused;
  const isWaiting = reason && !refusal && !isApplied && !isPaused && unchangedMs > reportWaitAfterMs;
  const keptTypes = [...(isPaused ? ["Error", "Waiting"] : []), ...(isDone ? [] : ["StorageExpanded"])];
  const conditions: ConditionUpdate[] = [
    ...health.conditions,
    ...(decision.findings ?? []).map((one) => condition(one.type, one.holds, one.reason, one.message)),
    ...(refusal ? [condition("Error", true, refusal.reason, refusal.message)] : []),
    ...(isWaiting ? [condition("Waiting", true, reason, message)] : []),
    ...(evacuation ? [condition("Evacuating", true, evacuation.reason, evacuation.message)] : []),
    ...(isDone && cannotExpand ? [condition("StorageExpanded", false, "CannotExpand", cannotExpand)] : []),
    ...(before.conditions ?? []).filter(({ type }) => keptTypes.includes(type)),
  ];
  const progress = {
    ...statusUpdate,
    ...(isDone && { configPhase: "Applied", wipes: undefined, slotsMoved: before.slotsToMove }),
    status: refusal ? "Error" : isApplied ? "Ready" : decision.status,
    substatus: { status: decision.substatus, upgradingPartition: decision.partition ?? 0 },
  };
  const nodes = nodesOf(observed, before.nodes);
  const next = {
    ...before,
    ...(!isPaused && progress),
    nodes,
    ...tlsAndBackupOf(observed),
    observedGeneration: active.metadata.generation,
  };
  return withConditions(active.status, next, conditions, nowMs);
}

function tlsAndBackupOf(observed: Observed): Pick<RevisionStatus, "tls" | "lastBackup"> {
  const { spec, objects } = observed;
  const stored = unlessUnknownFormat(() => storedTlsIn(objects.tlsSecret));
  const clientSecret = isSelfIssued(spec) ? objects.clientSecret?.metadata.name : undefined;
  const backup = lastGoodBackup(observed);
  return {
    tls: stored && { notBefore: timestamp(stored.notBeforeMs), notAfter: timestamp(stored.notAfterMs), clientSecret },
    lastBackup: backup && { name: backup.metadata.name, time: timestamp(takenMs(backup)) },
  };
}

function stallOf(
  { spec, isApplied, unchangedMs }: Observed,
  { is, reason, message }: Decision,
): BlockedReason | undefined {
  const { stallMs, unreachableMs } = timingsOf(spec);
  const timeoutMs = reason === "NodesUnreachable" ? Math.min(stallMs, unreachableMs) : stallMs;
  if (isApplied || is === "done" || unchangedMs <= timeoutMs) return undefined;
  return {
    reason: reason ?? "Stalled",
    message: `no progress for ${timeoutMs / 1000} s${message ? `: ${message}` : ""}`,
  };
}

/** An unreachable server keeps its entry while its pod exists, or while its PVC holds slots that no one else has. */
function nodesOf(observed: Observed, before: Nodes): Nodes {
  const { objects, reachable, spec, pods, pvcs } = observed;
  const { statefulSet } = objects;
  if (statefulSet === undefined && spec.primaries === 0) return {};
  const isGoing = statefulSet === undefined || statefulSet.metadata.deletionTimestamp !== undefined;
  const kept = Object.entries(before).filter(
    ([name, { slots }]) =>
      isGoing ||
      pods.some((pod) => pod.name === name) ||
      (slots && pvcs.some(({ metadata }) => metadata.name.endsWith(`-${name}`)) && !holdsAllKeys(observed)),
  );
  const answered = reachable.map((pod) => [pod.name, entryOf(pod, before[pod.name], observed)] as const);
  // The status outlives the Service, and so must not name a former primary.
  const roleOf = (name: string): object =>
    isSharded(spec) ? {} : { role: ordinalOf(name) === servingOrdinal(observed) ? "primary" : "replica" };
  return Object.fromEntries([...kept.map(([name, entry]) => [name, { ...entry, ...roleOf(name) }]), ...answered]);
}

function entryOf(pod: ReachablePod, before: Nodes[string] | undefined, observed: Observed): Nodes[string] {
  const { node, ip, server, ordinal } = pod;
  const { replication, dataBytes } = server;
  const own = ownEntryOf(node);
  // Unless the Redkey is a cluster, the pod that serves is the primary, whomever it follows.
  const isPrimary = node ? !replication : ordinal === servingOrdinal(observed);
  const primary = observed.reachable.find((other) =>
    node ? own?.primaryId !== undefined && other.node?.id === own.primaryId : other.ip === replication?.host,
  );
  const outside = node || isPrimary ? outsideAddressOf(pod.name, observed) : undefined;
  const recordedBytes = before?.dataBytes ?? Number.NaN;
  return {
    ip,
    role: isPrimary ? "primary" : "replica",
    replicationStatus: replication && (replication.isSynced ? "up" : "down"),
    id: node?.id,
    slots: own?.slots.length ? formatRanges(own.slots) : undefined,
    primary: primary?.name,
    address: outside && `${outside.host}:${outside.port}`,
    version: `${server.engine} ${server.version}`,
    dataBytes: Math.abs(dataBytes - recordedBytes) < Math.max(2 ** 20, dataBytes / 10) ? recordedBytes : dataBytes,
  };
}
