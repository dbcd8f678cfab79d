/**
 * Decides which pods may be evicted. The PodDisruptionBudget refuses every eviction except that of a pod with the
 * `evictable` label. A pod has the label only while it is being drained and holds no key that exists nowhere else.
 */

import { evictableLabel } from "../../api/names.ts";
import { podCountOf } from "../../api/revision-spec.ts";
import type { RevisionSpec } from "../../api/schema.ts";
import type { Observed, ObservedPod } from "../../observe/observed.ts";
import { evictableGroupPods } from "../../topology/replication/plan.ts";
import { evictablePods } from "../../topology/rules/evacuation.ts";
import { evictableStandalonePods } from "../../topology/standalone.ts";
import {
  type Action,
  type Decision,
  deleteAction,
  namesOf,
  optional,
  patchMetadataAction,
} from "../common/decision.ts";
import { clusterOf, goalOf, groupOf, standaloneOf } from "../common/planner-input.ts";
import { whyPodIsNotPlaced } from "../common/progress.ts";
import { modeInForce } from "../common/spec-change.ts";

/**
 * `kubectl drain` retries by pod name within this time. If Keelson deleted the pod sooner, the drain would go on to
 * evict its replacement.
 */
const drainRetryMs = 20_000;

export function withEvictions(observed: Observed, decision: Decision, safeToRemove: readonly string[]): Decision {
  const { pods, isPaused, nowMs } = observed;
  const leaving = pods.filter(({ isBeingDrained, isTerminating }) => isBeingDrained && !isTerminating);
  if (leaving.length === 0) return decision;
  const isSafe = ({ uid, drainCause }: ObservedPod): boolean => drainCause !== undefined && safeToRemove.includes(uid);
  // A PodDisruptionBudget does not apply to a pod that is already being deleted.
  const drained = leaving.filter(({ drainCause }) => drainCause !== "deleted");
  const deleted = leaving.filter((pod) => pod.drainCause === "deleted" && !isSafe(pod));
  const labelled = drained.filter(({ evictableSinceMs }) => evictableSinceMs !== undefined);
  let allowance = allowedDisruptions(observed, runningSpec(observed));
  // The disruptions that `spec.pdb` allows go first to pods being evicted, then to pods that are only cordoned.
  const isContested =
    Number.isFinite(allowance) && drained.some((pod) => pod.drainCause === "requested" && isSafe(pod));
  const mayGo = (pod: ObservedPod): boolean => isSafe(pod) && (pod.drainCause === "requested" || !isContested);
  const candidates = isPaused ? [] : drained.filter((pod) => isSafe(pod) && !labelled.includes(pod));
  const granted = candidates.filter((pod) => mayGo(pod) && (!pod.isReady || allowance-- > 0));

  // Keelson deletes the pod itself if the evictor has not retried, or if an operation waits for a cordoned pod.
  const expired = labelled.filter(
    (pod) => !isPaused && mayGo(pod) && nowMs - (pod.evictableSinceMs ?? nowMs) >= drainRetryMs,
  );
  const isAwaited = decision.reason === "Evacuating" && pods.every(({ server, isDeleted }) => server && !isDeleted);
  const overdue = expired.filter(({ drainCause }, index) => drainCause === "requested" || (isAwaited && index === 0));
  const label = ({ object }: ObservedPod, value: string | null): Action =>
    patchMetadataAction(object, { labels: { [evictableLabel]: value } });
  const actions = [
    ...labelled.filter((pod) => !mayGo(pod)).map((pod) => label(pod, null)),
    ...optional(granted.map((pod) => label(pod, String(Math.floor(nowMs / 1000))))),
    ...overdue.flatMap(({ object }) => deleteAction(object)),
    ...decision.actions,
  ];
  const requested = drained.filter(({ drainCause }) => drainCause !== undefined);
  const blocked = requested.filter((pod) => !granted.includes(pod) && !(labelled.includes(pod) && mayGo(pod)));
  if (deleted.length > 0)
    return { ...decision, actions, evacuation: blockedDrainCondition(observed, decision, "deletion", deleted) };
  if (requested.length === 0) return { ...decision, actions };
  return { ...decision, actions, evacuation: evictionCondition(observed, decision, requested, blocked, candidates) };
}

/** The UIDs of the drained pods whose keys all exist elsewhere, and that this decision gives no keys. */
export function podsSafeToRemove(observed: Observed, { receivers = [] }: Decision): string[] {
  if (!observed.pods.some(({ isBeingDrained }) => isBeingDrained)) return [];
  const uids = {
    cluster: () => evictablePods(goalOf(runningSpec(observed)), clusterOf(observed)),
    standalone: () => evictableStandalonePods(standaloneOf(observed)),
    replication: () => evictableGroupPods(groupOf(observed)),
  }[modeInForce(observed)]();
  return uids.filter((uid) => !receivers.includes(uid));
}

function runningSpec({ spec, previousSpec }: Observed): RevisionSpec {
  return spec.primaries === 0 ? (previousSpec ?? spec) : spec;
}

function evictionCondition(
  observed: Observed,
  decision: Decision,
  requested: readonly ObservedPod[],
  blocked: readonly ObservedPod[],
  candidates: readonly ObservedPod[],
): Decision["evacuation"] {
  if (blocked.length === 0)
    return { reason: "Evictable", message: `No key depends on ${namesOf(requested)}, which may be evicted` };
  if (!blocked.every((pod) => candidates.includes(pod)))
    return blockedDrainCondition(observed, decision, "eviction", blocked);
  const message = `The eviction of ${namesOf(blocked)} waits, since spec.pdb lets no more pods be unavailable`;
  return { reason: "BudgetExhausted", message };
}

function blockedDrainCondition(
  observed: Observed,
  decision: Decision,
  what: "eviction" | "deletion",
  blocked: readonly ObservedPod[],
): Decision["evacuation"] {
  const waits = `The ${what} of ${namesOf(blocked)} waits`;
  if (observed.isPaused) return { reason: "Paused", message: `${waits}, since the Redkey is paused` };
  const cause = whyPodIsNotPlaced(observed) ?? observed.pods.find(({ startFailure }) => startFailure)?.startFailure;
  if (cause !== undefined)
    return { reason: "WaitingForRoom", message: `${waits} for another pod to take its keys. ${cause}` };
  return { reason: "MovingKeys", message: `${waits} until another pod has its keys. ${decision.message ?? ""}`.trim() };
}

/** How many more ready pods `spec.pdb` lets go. A percentage is rounded up, as Kubernetes does. */
function allowedDisruptions({ redkey, pods }: Observed, spec: RevisionSpec): number {
  const { enabled, pdbSizeAvailable = 0, pdbSizeUnavailable = 0 } = redkey.spec?.pdb ?? {};
  if (!enabled || spec.primaries <= 1) return Number.POSITIVE_INFINITY;
  const count = (size: number | string): number =>
    Math.ceil(Number.parseInt(String(size), 10) * (String(size).endsWith("%") ? podCountOf(spec) / 100 : 1));
  const minAvailable = count(pdbSizeAvailable) || podCountOf(spec) - (count(pdbSizeUnavailable) || 1);
  const available = pods.filter((pod) => pod.isReady && !pod.isDeleted && pod.evictableSinceMs === undefined);
  return available.length - minAvailable;
}
