/** Creates and updates the StatefulSet, and deletes the pods that can go without moving keys. */

import { type JsonObject, sameJson } from "../../../../formats/json.ts";
import type { PodTemplate, StatefulSet } from "../../../../kube/objects/kinds.ts";
import { ordinalOf, templateAnnotation } from "../../api/names.ts";
import { podCountOf } from "../../api/revision-spec.ts";
import { without } from "../../manifests/override.ts";
import { affectsPods, relabelled } from "../../manifests/pod-template.ts";
import { templateHashOf } from "../../manifests/template-hash.ts";
import type { Observed } from "../../observe/observed.ts";
import { hasCurrentStatus, isRunning } from "../../observe/pods.ts";
import { type Action, type Decision, decisionToAct, deleteAction, patchMetadataAction } from "../common/decision.ts";
import { waitingForPods } from "../common/progress.ts";
import { podsToRecreate } from "../common/spec-change.ts";
import { applyIfChanged } from "../kubernetes/apply.ts";
import { hasSmallerPvcTemplate } from "../kubernetes/pvcs.ts";
import { dryRunRecreate, dryRunTemplate, hasTemplate, statefulSetFor } from "../kubernetes/stateful-set-manifest.ts";
import { disableFailoverOnShutdown } from "../servers/server-settings.ts";

/** `undefined` once it matches the revision, owns its pods, and has no pod left to recreate. */
export function decideStatefulSet(observed: Observed, template: JsonObject): Decision | undefined {
  const { spec, isApplied, objects, pods, orphans } = observed;
  const { statefulSet } = objects;
  const waiting = waitingForPods(observed);
  const write = (size: number): Action[] =>
    applyIfChanged(observed, "statefulSet", statefulSetFor(observed, template, size));
  if (statefulSet === undefined) return { ...waiting, is: "acted", actions: write(sizeForNew(observed)) };
  const isRelabelling = needsOnlyRelabelling(observed, template);
  const recreating = { ...waiting, substatus: "DeletingStatefulSet" };
  if (statefulSet.metadata.deletionTimestamp !== undefined) return recreating;
  if (hasSmallerPvcTemplate(statefulSet, spec) && !isRelabelling)
    return { ...recreating, actions: [dryRunRecreate(observed, template), ...deleteAction(statefulSet, "Orphan")] };

  const writes = write(statefulSet.spec.replicas ?? 0);
  if (writes.length > 0 && isRelabelling)
    return hasCurrentStatus(statefulSet)
      ? decisionToAct(observed, [
          dryRunTemplate(observed, template),
          ...relabel(observed, statefulSet, template),
          ...writes,
        ])
      : waiting;
  if (writes.length > 0) return decisionToAct(observed, writes);
  // A pod that is deleted before the StatefulSet has caught up comes back with the old template.
  if (orphans.some(isRunning) || (!isApplied && !hasCurrentStatus(statefulSet))) return waiting;

  const toRecreate = pods.filter(({ uid }) => podsToRecreate(observed)?.includes(uid));
  const deletions = toRecreate.flatMap(({ object }) => deleteAction(object));
  if (toRecreate.length > 0)
    return { ...waiting, actions: deletions.length > 0 ? [...disableFailoverOnShutdown(observed), ...deletions] : [] };
  // A pod with an old template and no running server, as after a bad image, holds nothing in memory to lose.
  const stuck = pods.filter((pod) => pod.isOutdated && !pod.isRunning);
  return decisionToAct(
    observed,
    stuck.flatMap(({ object }) => deleteAction(object)),
  );
}

/** Whether the StatefulSet has an earlier revision's template, from which this one's differs only in labels and annotations. */
export function needsOnlyRelabelling(observed: Observed, template: JsonObject): boolean {
  const { redkey, spec, applied, abandoned, objects } = observed;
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

/** Annotates current pods with their template's hash if the template lacks it, so later writes do not outdate them. */
export function annotateTemplateHashes({
  isApplied,
  isPaused,
  active,
  objects: { statefulSet },
  pods,
}: Observed): Action[] {
  const hash = statefulSet?.metadata.annotations?.[templateAnnotation];
  if (isApplied || isPaused || !active.status?.upgrade || hash === undefined || !hasCurrentStatus(statefulSet))
    return [];
  return pods
    .filter(({ isOutdated, object }) => !isOutdated && object.metadata.annotations?.[templateAnnotation] !== hash)
    .map(({ object }) => patchMetadataAction(object, { annotations: { [templateAnnotation]: hash } }));
}

function relabel({ pods }: Observed, statefulSet: StatefulSet, template: JsonObject): Action[] {
  const [old, wanted] = [statefulSet.spec.template.metadata, (template as unknown as PodTemplate).metadata];
  const changes = (key: "labels" | "annotations"): JsonObject => ({
    ...Object.fromEntries(Object.keys(old?.[key] ?? {}).map((name) => [name, null])),
    ...wanted?.[key],
  });
  return pods
    .filter(({ isTerminating }) => !isTerminating)
    .map(({ object, isOutdated }) => {
      const mark = !isOutdated && { [templateAnnotation]: templateHashOf(template) };
      return patchMetadataAction(object, {
        labels: changes("labels"),
        annotations: { ...without(changes("annotations"), templateAnnotation), ...mark },
      });
    });
}

/** Only the planner may shrink a cluster, so a recreated StatefulSet covers every pod known to have existed. */
function sizeForNew({ active, spec, previousSpec, orphans }: Observed): number {
  const names = [...orphans.map(({ metadata }) => metadata.name), ...Object.keys(active.status?.nodes ?? {})];
  const known = Math.max(0, ...names.map((name) => ordinalOf(name) + 1).filter(Number.isInteger));
  return known > 0 ? known : podCountOf(previousSpec ?? spec);
}
