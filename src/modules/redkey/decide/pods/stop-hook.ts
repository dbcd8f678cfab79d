/** Sets each server's stop mark, which tells its preStop hook how long to wait. See manifests/stop-hook.ts. */

import { controlledBy, controllerOf } from "../../../../kube/objects/object.ts";
import { isSharded } from "../../api/features.ts";
import { hasStopHook, type StopMark, titleDirective, withStopMark } from "../../manifests/stop-hook.ts";
import type { Observed, ObservedPod, ReachablePod } from "../../observe/observed.ts";
import { isRunning, servingOrdinal } from "../../observe/pods.ts";
import { ownsSlots } from "../../topology/model/cluster-state.ts";
import { type Action, type Decision, patchMetadataAction, serverAction } from "../common/decision.ts";
import { podsToRecreate } from "../common/spec-change.ts";

export function updateStopMarks(observed: Observed, decision: Decision, safeToRemove: readonly string[]): Action[] {
  const { redkey, spec, isPaused, isNamespaceTerminating, objects, pods, reachable } = observed;
  const isWipe = spec.primaries === 0 && !isPaused;
  if (isWipe || isNamespaceTerminating || redkey.spec?.pdb?.enabled === false) return clearStopMarks(observed);
  const isInUse = ({ node, ordinal }: ObservedPod): boolean =>
    isSharded(spec) ? ownsSlots(node) : ordinal === servingOrdinal(observed);
  const size = sizeAfter(decision) ?? objects.statefulSet?.spec.replicas ?? 0;
  const released = [
    ...safeToRemove,
    ...(podsToRecreate(observed) ?? []),
    ...decision.actions.flatMap((action) => (action.do === "delete" ? [action.object.metadata.uid] : [])),
    ...pods.flatMap((pod) => (pod.ordinal >= size && !pod.isDeleted && !isInUse(pod) ? [pod.uid] : [])),
  ];
  const hasFailoverTarget = !isPaused && pods.some((pod) => !pod.isDeleted && !isInUse(pod));
  const markOf = ({ uid, isDeleted }: ReachablePod): StopMark | undefined =>
    released.includes(uid) ? undefined : isDeleted && hasFailoverTarget ? "moving-keys" : "holds-keys";
  return [...adoptTerminatingPods(observed), ...reachable.flatMap((pod) => setMark(pod, markOf(pod)))];
}

/** Lets every pod stop as soon as it is deleted. */
export function clearStopMarks({ reachable }: Observed): Action[] {
  return reachable.flatMap((pod) => setMark(pod, undefined));
}

function setMark(pod: ReachablePod, mark: StopMark | undefined): Action[] {
  const title = pod.server.config[titleDirective];
  const wanted = withStopMark(title, mark);
  // A pod that was deleted before it had a mark has already run its hook.
  if (title === "" || title === wanted || pod.isTerminating || !hasStopHook(pod.object)) return [];
  return [serverAction({ do: "configure", pod, pairs: [[titleDirective, wanted]] })];
}

function sizeAfter({ actions }: Decision): number | undefined {
  const resize = actions.find((action) => action.do === "patch" && action.object.kind === "StatefulSet");
  return resize?.do === "patch" ? (resize.patch.spec as { replicas?: number } | undefined)?.replicas : undefined;
}

/**
 * Corrects the owner of pods that are terminating. A recreated StatefulSet does not adopt them, and cannot reuse their
 * names. A StatefulSet in foreground deletion waits for them unless `blockOwnerDeletion` is cleared.
 */
function adoptTerminatingPods({ redkey, objects: { statefulSet }, labelledPods }: Observed): Action[] {
  if (statefulSet === undefined) return [];
  const owner = controlledBy(statefulSet);
  const leftBehind = labelledPods.filter((pod) => {
    const { kind, name, uid, blockOwnerDeletion } = controllerOf(pod) ?? {};
    const hasWrongOwner = statefulSet.metadata.deletionTimestamp ? blockOwnerDeletion : uid !== owner.uid;
    // An older pod belongs to an earlier Redkey of this name, whose keys were meant to be deleted.
    const isOfThisRedkey = pod.metadata.creationTimestamp >= redkey.metadata.creationTimestamp;
    const isStopping = pod.metadata.deletionTimestamp && hasStopHook(pod) && isRunning(pod);
    return kind === owner.kind && name === owner.name && hasWrongOwner && isOfThisRedkey && isStopping;
  });
  return leftBehind.map((pod) => patchMetadataAction(pod, { ownerReferences: [{ ...owner }] }));
}
