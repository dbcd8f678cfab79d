/** The StatefulSet, and those changes to its pods that need no planner. */

import { type JsonObject, sameJson } from "../../../../formats/json.ts";
import type { PodTemplate, StatefulSet } from "../../../../kube/objects/kinds.ts";
import { templateAnnotation } from "../../api/names.ts";
import { without } from "../../manifests/override.ts";
import { affectsPods, relabelled } from "../../manifests/pod-template.ts";
import { templateHashOf } from "../../manifests/template-hash.ts";
import type { Observation } from "../../observe/observed.ts";
import { isCaughtUp, isRunning, ordinalOf } from "../../observe/pods.ts";
import { type Action, acting, type Decision, deleting, patchingMetadata } from "../common/decision.ts";
import { waitingForPods } from "../common/progress.ts";
import { sizeOf, wipesOf } from "../common/spec-change.ts";
import { ensure } from "../objects/apply.ts";
import { hasSmallTemplate } from "../objects/pvcs.ts";
import { hasTemplate, statefulSetFor, trySuccessor, tryTemplate } from "../objects/stateful-set-manifest.ts";
import { keepRoles } from "../servers/server-settings.ts";

/** `undefined` once it is as the revision says, owns its pods, and has none left that is to go at once. */
export function settleStatefulSet(observation: Observation, template: JsonObject): Decision | undefined {
  const { spec, isApplied, objects, pods, orphans } = observation;
  const { statefulSet } = objects;
  const waiting = waitingForPods(observation);
  const write = (size: number): Action[] =>
    ensure(observation, "statefulSet", statefulSetFor(observation, template, size));
  if (statefulSet === undefined) return { ...waiting, is: "acted", actions: write(sizeForNew(observation)) };
  const isRelabelling = needsOnlyRelabelling(observation, template);
  const remaking = { ...waiting, substatus: "DeletingStatefulSet" };
  if (statefulSet.metadata.deletionTimestamp !== undefined) return remaking;
  if (hasSmallTemplate(statefulSet, spec) && !isRelabelling)
    return { ...remaking, actions: [trySuccessor(observation, template), ...deleting(statefulSet, "Orphan")] };

  const writes = write(statefulSet.spec.replicas ?? 0);
  if (writes.length > 0 && isRelabelling)
    return isCaughtUp(statefulSet)
      ? acting(observation, [
          tryTemplate(observation, template),
          ...relabel(observation, statefulSet, template),
          ...writes,
        ])
      : waiting;
  if (writes.length > 0) return acting(observation, writes);
  // A pod that is deleted before the StatefulSet has caught up comes back with the old template.
  if (orphans.some(isRunning) || (!isApplied && !isCaughtUp(statefulSet))) return waiting;

  const doomed = pods.filter(({ uid }) => wipesOf(observation)?.includes(uid));
  const deletions = doomed.flatMap(({ object }) => deleting(object));
  if (doomed.length > 0)
    return { ...waiting, actions: deletions.length > 0 ? [...keepRoles(observation), ...deletions] : [] };
  // A pod with an old template and no running server, as after a bad image, holds nothing in memory to lose.
  const stuck = pods.filter((pod) => pod.isOutdated && !pod.isRunning);
  return acting(
    observation,
    stuck.flatMap(({ object }) => deleting(object)),
  );
}

/** Whether the StatefulSet has an earlier revision's template, from which this one's differs only in labels and annotations. */
export function needsOnlyRelabelling(observation: Observation, template: JsonObject): boolean {
  const { redkey, spec, applied, abandoned, objects } = observation;
  const { statefulSet } = objects;
  if (statefulSet === undefined || hasTemplate(statefulSet, template)) return false;
  return [...(applied ? [applied] : []), ...abandoned].some((earlier) => {
    // A revision of Redkey Operator's has no template of its own.
    const pinned = (earlier.status?.pinned?.podTemplate ?? statefulSet.spec.template) as JsonObject;
    return (
      hasTemplate(statefulSet, pinned) &&
      !affectsPods(earlier.spec, spec) &&
      sameJson(relabelled(pinned, redkey.metadata.name, earlier.spec, spec), template)
    );
  });
}

/** An upgrade from or back to a template that carries no hash gives it to each pod, before the StatefulSet is written again. */
export function markTemplates({ isApplied, isHeld, active, objects: { statefulSet }, pods }: Observation): Action[] {
  const hash = statefulSet?.metadata.annotations?.[templateAnnotation];
  if (isApplied || isHeld || !active.status?.upgrade || hash === undefined || !isCaughtUp(statefulSet)) return [];
  return pods
    .filter(({ isOutdated, object }) => !isOutdated && object.metadata.annotations?.[templateAnnotation] !== hash)
    .map(({ object }) => patchingMetadata(object, { annotations: { [templateAnnotation]: hash } }));
}

function relabel({ pods }: Observation, statefulSet: StatefulSet, template: JsonObject): Action[] {
  const [old, wanted] = [statefulSet.spec.template.metadata, (template as unknown as PodTemplate).metadata];
  const changes = (key: "labels" | "annotations"): JsonObject => ({
    ...Object.fromEntries(Object.keys(old?.[key] ?? {}).map((name) => [name, null])),
    ...wanted?.[key],
  });
  return pods
    .filter(({ isTerminating }) => !isTerminating)
    .map(({ object, isOutdated }) => {
      const mark = !isOutdated && { [templateAnnotation]: templateHashOf(template) };
      return patchingMetadata(object, {
        labels: changes("labels"),
        annotations: { ...without(changes("annotations"), templateAnnotation), ...mark },
      });
    });
}

/** Only the planner shrinks a cluster, so a StatefulSet that is made again covers every pod known to have existed. */
function sizeForNew({ active, spec, before, orphans }: Observation): number {
  const names = [...orphans.map(({ metadata }) => metadata.name), ...Object.keys(active.status?.nodes ?? {})];
  const known = Math.max(0, ...names.map((name) => ordinalOf(name) + 1).filter(Number.isInteger));
  return known > 0 ? known : sizeOf(before ?? spec);
}
