/** What a decision leaves on its revision. */

import type { BlockedReason } from "../api/blocked-error.ts";
import type { RevisionStatus } from "../api/schema.ts";
import { pacingOf } from "../api/timings.ts";
import type { Decision } from "../decide/common/decision.ts";
import { holdsAllKeys } from "../decide/common/planner-input.ts";
import type { Observation, Reachable } from "../observe/observed.ts";
import { servingOrdinal } from "../observe/pods.ts";
import { ownLineOf } from "../topology/model/cluster-state.ts";
import { formatRanges } from "../topology/model/slots.ts";
import { blankStatus, dated, type Finding, finding } from "./conditions.ts";
import type { HealthReport } from "./server-conditions.ts";

type Nodes = RevisionStatus["nodes"];

/** A wait shows once it has lasted this long. */
const noticeMs = 2000;

/** `cannotExpand`: why a claim cannot grow. */
export function revisionStatusOf(
  observation: Observation,
  decision: Decision,
  health: HealthReport,
  cannotExpand?: string,
): RevisionStatus {
  const { active, isApplied, isHeld, stillMs, nowMs } = observation;
  const { reason, message, record, evacuation } = decision;
  const before = active.status ?? blankStatus;
  const refusal = isHeld ? undefined : (decision.refusal ?? stallOf(observation, decision));
  const isDone = decision.is === "done" && refusal === undefined && !isHeld;
  const isWaiting = reason && !refusal && !isApplied && !isHeld && stillMs > noticeMs;
  const standing = [...(isHeld ? ["Error", "Waiting"] : []), ...(isDone ? [] : ["StorageExpanded"])];
  const findings: Finding[] = [
    ...health.findings,
    ...(refusal ? [finding("Error", true, refusal.reason, refusal.message)] : []),
    ...(isWaiting ? [finding("Waiting", true, reason, message)] : []),
    ...(evacuation ? [finding("Evacuating", true, evacuation.reason, evacuation.message)] : []),
    ...(isDone && cannotExpand ? [finding("StorageExpanded", false, "CannotExpand", cannotExpand)] : []),
    ...(before.conditions ?? []).filter(({ type }) => standing.includes(type)),
  ];
  const progress = {
    ...record,
    ...(isDone && { configPhase: "Applied", wipes: undefined, slotsMoved: before.slotsToMove }),
    status: refusal ? "Error" : isApplied ? "Ready" : decision.status,
    substatus: { status: decision.substatus, upgradingPartition: decision.partition ?? 0 },
  };
  const nodes = nodesOf(observation, before.nodes);
  const next = { ...before, ...(!isHeld && progress), nodes, observedGeneration: active.metadata.generation };
  return dated(active.status, next, findings, nowMs);
}

function stallOf(
  { spec, isApplied, stillMs }: Observation,
  { is, reason, message }: Decision,
): BlockedReason | undefined {
  const { stallMs, unreachableMs } = pacingOf(spec);
  const timeoutMs = reason === "NodesUnreachable" ? Math.min(stallMs, unreachableMs) : stallMs;
  if (isApplied || is === "done" || stillMs <= timeoutMs) return undefined;
  return {
    reason: reason ?? "Stalled",
    message: `no progress for ${timeoutMs / 1000} s${message ? `: ${message}` : ""}`,
  };
}

/** A server that does not answer keeps its entry for as long as the StatefulSet should have it, or its claim has slots. */
function nodesOf(observation: Observation, before: Nodes): Nodes {
  const { objects, reachable, spec, pods, claims } = observation;
  const { statefulSet } = objects;
  if (statefulSet === undefined && spec.primaries === 0) return {};
  const isGoing = statefulSet === undefined || statefulSet.metadata.deletionTimestamp !== undefined;
  const kept = Object.entries(before).filter(
    ([name, { slots }]) =>
      isGoing ||
      pods.some((pod) => pod.name === name) ||
      (slots && claims.some(({ metadata }) => metadata.name.endsWith(`-${name}`)) && !holdsAllKeys(observation)),
  );
  const answered = reachable.map((pod) => [pod.name, entryOf(pod, before[pod.name], observation)] as const);
  return Object.fromEntries([...kept, ...answered]);
}

function entryOf(pod: Reachable, before: Nodes[string] | undefined, observation: Observation): Nodes[string] {
  const { node, ip, server, ordinal } = pod;
  const { replication, dataBytes } = server;
  const own = ownLineOf(node);
  // Of a standalone server's pods, the one that serves is the primary, whomever it follows.
  const isPrimary = node ? !replication : ordinal === servingOrdinal(observation);
  const primary = observation.reachable.find((other) =>
    node ? own?.primaryId !== undefined && other.node?.id === own.primaryId : other.ip === replication?.host,
  );
  const recordedBytes = before?.dataBytes ?? Number.NaN;
  return {
    ip,
    role: isPrimary ? "primary" : "replica",
    replicationStatus: replication && (replication.isSynced ? "up" : "down"),
    id: node?.id,
    slots: own?.slots.length ? formatRanges(own.slots) : undefined,
    primary: primary?.name,
    version: `${server.engine} ${server.version}`,
    dataBytes: Math.abs(dataBytes - recordedBytes) < Math.max(2 ** 20, dataBytes / 10) ? recordedBytes : dataBytes,
  };
}
