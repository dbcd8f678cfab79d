/** Which servers in memory are kept running by their preStop hook, should their pods be deleted or if they have been. */
import { controlledBy, controllerOf } from "../../../kube/objects.ts";
import { hasStopHook, type StopMark, titleDirective, withStopMark } from "../objects/stop-hook.ts";
import type { Observation, ObservedPod, Reachable } from "../observe/observation.ts";
import { isRunning } from "../observe/pods.ts";
import { ownLineOf } from "../topology/views.ts";
import { wipesOf } from "./change.ts";
import { type Action, type Decision, onServer, patchingMetadata } from "./decision.ts";
import { dispensablePods } from "./evictions.ts";
import { servingOrdinal } from "./service.ts";

export function markStops(observation: Observation, decision: Decision): Action[] {
  const { redkey, spec, isHeld, pods, reachable } = observation;
  if (isHeld) return [];
  if (spec.primaries === 0 || redkey.spec?.pdb?.enabled === false) return unmarkStops(observation);
  const isInUse = ({ node, ordinal }: ObservedPod): boolean =>
    spec.mode === "standalone" ? ordinal === servingOrdinal(observation) : Boolean(ownLineOf(node)?.slots.length);
  const dispensable = dispensablePods(observation, decision);
  // In a namespace that is being deleted there is none, and none can be made.
  const hasTaker = pods.some((pod) => !pod.object.metadata.deletionTimestamp && !isInUse(pod));
  const markOf = (pod: Reachable): StopMark | undefined => {
    if (wipesOf(observation)?.includes(pod.uid)) return undefined;
    if (pod.departure !== "deleted") return isInUse(pod) ? "holds-keys" : undefined;
    if (dispensable.includes(pod.uid)) return undefined;
    return hasTaker || !isInUse(pod) ? "moving-keys" : "holds-keys";
  };
  // A new primary is marked before the old one is let go.
  const marked = reachable.filter((pod) => markOf(pod) !== undefined);
  return [
    ...reclaimPods(observation),
    ...marked.flatMap((pod) => setMark(pod, markOf(pod))),
    ...reachable.filter((pod) => !marked.includes(pod)).flatMap((pod) => setMark(pod, undefined)),
  ];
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

/** A StatefulSet adopts no pod that is being deleted, and makes no other for as long as one of those has its name. */
function reclaimPods({ redkey, objects: { statefulSet }, labelledPods }: Observation): Action[] {
  if (statefulSet === undefined || statefulSet.metadata.deletionTimestamp !== undefined) return [];
  const owner = controlledBy(statefulSet);
  const leftBehind = labelledPods.filter((pod) => {
    const { kind, name, uid } = controllerOf(pod) ?? {};
    const isOfPredecessor = kind === owner.kind && name === owner.name && uid !== owner.uid;
    // An older one is of an earlier Redkey, whose keys were meant to go.
    const isOfThisRedkey = pod.metadata.creationTimestamp >= redkey.metadata.creationTimestamp;
    return isOfPredecessor && isOfThisRedkey && pod.metadata.deletionTimestamp && hasStopHook(pod) && isRunning(pod);
  });
  return leftBehind.map((pod) => patchingMetadata(pod, { ownerReferences: [{ ...owner }] }));
}
