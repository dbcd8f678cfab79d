/** Which servers in memory are kept running by their preStop hook, should their pods be deleted or if they have been. */

import { controlledBy, controllerOf } from "../../../../kube/objects/object.ts";
import { hasStopHook, type StopMark, titleDirective, withStopMark } from "../../manifests/stop-hook.ts";
import type { Observation, ObservedPod, Reachable } from "../../observe/observed.ts";
import { isRunning, servingOrdinal } from "../../observe/pods.ts";
import { ownsSlots } from "../../topology/model/cluster-state.ts";
import { type Action, type Decision, onServer, patchingMetadata } from "../common/decision.ts";
import { wipesOf } from "../common/spec-change.ts";

export function markStops(observation: Observation, decision: Decision, dispensable: readonly string[]): Action[] {
  const { redkey, spec, isHeld, isNamespaceGoing, objects, pods, reachable } = observation;
  const isWipe = spec.primaries === 0 && !isHeld;
  if (isWipe || isNamespaceGoing || redkey.spec?.pdb?.enabled === false) return unmarkStops(observation);
  const isInUse = ({ node, ordinal }: ObservedPod): boolean =>
    spec.mode === "standalone" ? ordinal === servingOrdinal(observation) : ownsSlots(node);
  const size = sizeAfter(decision) ?? objects.statefulSet?.spec.replicas ?? 0;
  const released = [
    ...dispensable,
    ...(wipesOf(observation) ?? []),
    ...decision.actions.flatMap((action) => (action.do === "delete" ? [action.object.metadata.uid] : [])),
    ...pods.flatMap((pod) => (pod.ordinal >= size && !pod.isDeleted && !isInUse(pod) ? [pod.uid] : [])),
  ];
  const hasTaker = !isHeld && pods.some((pod) => !pod.isDeleted && !isInUse(pod));
  const markOf = ({ uid, isDeleted }: Reachable): StopMark | undefined =>
    released.includes(uid) ? undefined : isDeleted && hasTaker ? "moving-keys" : "holds-keys";
  return [...reclaimPods(observation), ...reachable.flatMap((pod) => setMark(pod, markOf(pod)))];
}

/** Lets every pod stop as soon as it is deleted. */
export function unmarkStops({ reachable }: Observation): Action[] {
  return reachable.flatMap((pod) => setMark(pod, undefined));
}

function setMark(pod: Reachable, mark: StopMark | undefined): Action[] {
  const title = pod.server.config[titleDirective];
  const wanted = withStopMark(title, mark);
  // A pod that was deleted before it had a mark is past its hook.
  if (title === "" || title === wanted || pod.isTerminating || !hasStopHook(pod.object)) return [];
  return [onServer({ do: "configure", pod, pairs: [[titleDirective, wanted]] })];
}

function sizeAfter({ actions }: Decision): number | undefined {
  const resize = actions.find((action) => action.do === "patch" && action.object.kind === "StatefulSet");
  return resize?.do === "patch" ? (resize.patch.spec as { replicas?: number } | undefined)?.replicas : undefined;
}

/**
 * A StatefulSet adopts no pod that is being deleted, and makes no other for as long as one of those has its name. One that
 * is deleted in the foreground waits for its pods, unless their references to it say otherwise.
 */
function reclaimPods({ redkey, objects: { statefulSet }, labelledPods }: Observation): Action[] {
  if (statefulSet === undefined) return [];
  const owner = controlledBy(statefulSet);
  const leftBehind = labelledPods.filter((pod) => {
    const { kind, name, uid, blockOwnerDeletion } = controllerOf(pod) ?? {};
    const isAmiss = statefulSet.metadata.deletionTimestamp ? blockOwnerDeletion : uid !== owner.uid;
    // An older one is of an earlier Redkey, whose keys were meant to go.
    const isOfThisRedkey = pod.metadata.creationTimestamp >= redkey.metadata.creationTimestamp;
    const isStopping = pod.metadata.deletionTimestamp && hasStopHook(pod) && isRunning(pod);
    return kind === owner.kind && name === owner.name && isAmiss && isOfThisRedkey && isStopping;
  });
  return leftBehind.map((pod) => patchingMetadata(pod, { ownerReferences: [{ ...owner }] }));
}
