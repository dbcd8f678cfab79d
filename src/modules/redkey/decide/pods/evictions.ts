/**
 * The PodDisruptionBudget refuses every eviction but that of a labelled pod. A pod has the label only while it is asked
 * to leave and holds the only copy of no key.
 */

import { evictableLabel } from "../../api/eviction.ts";
import type { RevisionSpec } from "../../api/schema.ts";
import type { Observation, ObservedPod } from "../../observe/observed.ts";
import { evictablePods } from "../../topology/rules/evacuation.ts";
import { evictableStandalonePods } from "../../topology/standalone.ts";
import { type Action, type Decision, deleting, optional, patchingMetadata } from "../common/decision.ts";
import { clusterOf, goalOf, standaloneOf } from "../common/planner-input.ts";
import { lackOfRoom } from "../common/progress.ts";
import { sizeOf } from "../common/spec-change.ts";

/**
 * A drain asks again within this time, and by the pod's name: were the pod replaced sooner, the drain would go on to ask
 * for its successor.
 */
const evictorMs = 20_000;

export function withEvictions(observation: Observation, decision: Decision, dispensable: readonly string[]): Decision {
  const { pods, isHeld, nowMs } = observation;
  const leaving = pods.filter(({ isDeparting, isTerminating }) => isDeparting && !isTerminating);
  if (leaving.length === 0) return decision;
  const isSafe = ({ uid, departure }: ObservedPod): boolean => departure !== undefined && dispensable.includes(uid);
  // No budget has a say about a pod that is already being deleted.
  const departing = leaving.filter(({ departure }) => departure !== "deleted");
  const deleted = leaving.filter((pod) => pod.departure === "deleted" && !isSafe(pod));
  const labelled = departing.filter(({ evictableSinceMs }) => evictableSinceMs !== undefined);
  let allowance = allowanceOf(observation, runningSpec(observation));
  // What the user's own budget allows goes to the pods that someone is evicting, before those that are only cordoned.
  const isContested =
    Number.isFinite(allowance) && departing.some((pod) => pod.departure === "requested" && isSafe(pod));
  const mayGo = (pod: ObservedPod): boolean => isSafe(pod) && (pod.departure === "requested" || !isContested);
  const candidates = isHeld ? [] : departing.filter((pod) => isSafe(pod) && !labelled.includes(pod));
  const granted = candidates.filter((pod) => mayGo(pod) && (!pod.isReady || allowance-- > 0));

  // Whoever asked has not come back, or nobody is draining the cordoned node and an operation waits for the pod.
  const ripe = labelled.filter((pod) => !isHeld && mayGo(pod) && nowMs - (pod.evictableSinceMs ?? nowMs) >= evictorMs);
  const isAwaited = decision.reason === "Evacuating" && pods.every(({ server, isDeleted }) => server && !isDeleted);
  const overdue = ripe.filter(({ departure }, index) => departure === "requested" || (isAwaited && index === 0));
  const label = ({ object }: ObservedPod, value: string | null): Action =>
    patchingMetadata(object, { labels: { [evictableLabel]: value } });
  const actions = [
    ...labelled.filter((pod) => !mayGo(pod)).map((pod) => label(pod, null)),
    ...optional(granted.map((pod) => label(pod, String(Math.floor(nowMs / 1000))))),
    ...overdue.flatMap(({ object }) => deleting(object)),
    ...decision.actions,
  ];
  const asked = departing.filter(({ departure }) => departure !== undefined);
  const held = asked.filter((pod) => !granted.includes(pod) && !(labelled.includes(pod) && mayGo(pod)));
  if (deleted.length > 0)
    return { ...decision, actions, evacuation: evacuationOf(observation, decision, "deletion", deleted) };
  if (asked.length === 0) return { ...decision, actions };
  return { ...decision, actions, evacuation: evictionOf(observation, decision, asked, held, candidates) };
}

/** The UIDs of the departing pods that hold the only copy of no key, and that the decision gives none. */
export function dispensablePods(observation: Observation, { receivers = [] }: Decision): string[] {
  if (!observation.pods.some(({ isDeparting }) => isDeparting)) return [];
  const uids =
    observation.spec.mode === "standalone"
      ? evictableStandalonePods(standaloneOf(observation))
      : evictablePods(goalOf(runningSpec(observation)), clusterOf(observation));
  return uids.filter((uid) => !receivers.includes(uid));
}

function runningSpec({ spec, before }: Observation): RevisionSpec {
  return spec.primaries === 0 ? (before ?? spec) : spec;
}

function evictionOf(
  observation: Observation,
  decision: Decision,
  asked: readonly ObservedPod[],
  held: readonly ObservedPod[],
  candidates: readonly ObservedPod[],
): Decision["evacuation"] {
  if (held.length === 0)
    return { reason: "Evictable", message: `No key depends on ${namesOf(asked)}, which may be evicted` };
  if (!held.every((pod) => candidates.includes(pod))) return evacuationOf(observation, decision, "eviction", held);
  const message = `The eviction of ${namesOf(held)} waits, since spec.pdb lets no more pods be unavailable`;
  return { reason: "BudgetExhausted", message };
}

function evacuationOf(
  observation: Observation,
  decision: Decision,
  what: "eviction" | "deletion",
  held: readonly ObservedPod[],
): Decision["evacuation"] {
  const waits = `The ${what} of ${namesOf(held)} waits`;
  if (observation.isHeld) return { reason: "Paused", message: `${waits}, since the Redkey is paused` };
  const noRoom = lackOfRoom(observation) ?? observation.pods.find(({ failure }) => failure)?.failure;
  if (noRoom !== undefined)
    return { reason: "WaitingForRoom", message: `${waits} for another pod to take its keys. ${noRoom}` };
  return { reason: "MovingKeys", message: `${waits} until another pod has its keys. ${decision.message ?? ""}`.trim() };
}

/** How many more ready pods the user's own budget lets go. A percentage is rounded up, as Kubernetes does. */
function allowanceOf({ redkey, pods }: Observation, spec: RevisionSpec): number {
  const { enabled, pdbSizeAvailable = 0, pdbSizeUnavailable = 0 } = redkey.spec?.pdb ?? {};
  if (!enabled || spec.primaries <= 1) return Number.POSITIVE_INFINITY;
  const count = (size: number | string): number =>
    Math.ceil(Number.parseInt(String(size), 10) * (String(size).endsWith("%") ? sizeOf(spec) / 100 : 1));
  const minAvailable = count(pdbSizeAvailable) || sizeOf(spec) - (count(pdbSizeUnavailable) || 1);
  const available = pods.filter((pod) => pod.isReady && !pod.isDeleted && pod.evictableSinceMs === undefined);
  return available.length - minAvailable;
}

function namesOf(pods: readonly ObservedPod[]): string {
  return pods.map(({ name }) => name).join(", ");
}
