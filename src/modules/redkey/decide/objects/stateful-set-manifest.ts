/** The StatefulSet for a pinned pod template. */

import { type JsonObject, sameJson } from "../../../../formats/json.ts";
import type { StatefulSet } from "../../../../kube/objects/kinds.ts";
import { dataVolume, storageAnnotation, templateAnnotation } from "../../api/names.ts";
import { statefulSetOf } from "../../manifests/manifests.ts";
import { templateHashOf } from "../../manifests/template-hash.ts";
import type { Observation } from "../../observe/observed.ts";
import type { Action } from "../common/decision.ts";
import { sizeOf } from "../common/spec-change.ts";
import { annotated, rendered } from "./apply.ts";

export function hasTemplate({ metadata, spec }: StatefulSet, template: JsonObject): boolean {
  return metadata.annotations?.[templateAnnotation] === templateHashOf(template) || sameJson(spec.template, template);
}

export function statefulSetFor({ redkey, spec, objects }: Observation, template: JsonObject, size: number): JsonObject {
  const live = objects.statefulSet;
  const kept = live && hasTemplate(live, template) ? live.metadata.annotations?.[templateAnnotation] : undefined;
  const manifest = rendered(() => statefulSetOf(redkey, spec, template, size, live));
  const storage = live
    ? live.metadata.annotations?.[storageAnnotation]
    : claimSizeIn(manifest as unknown as StatefulSet);
  return annotated(manifest, {
    [templateAnnotation]: kept ?? templateHashOf(template),
    ...(storage !== undefined && { [storageAnnotation]: storage }),
  });
}

export function tryTemplate(observation: Observation, template: JsonObject): Action {
  return { do: "tryStatefulSet", manifest: statefulSetFor(observation, template, sizeOf(observation.spec)) };
}

/** For a StatefulSet that is to be deleted and made again. */
export function trySuccessor(observation: Observation, template: JsonObject): Action {
  const manifest = statefulSetFor({ ...observation, objects: {} }, template, sizeOf(observation.spec));
  return { do: "trySuccessor", manifest };
}

export function claimSizeIn({ spec }: StatefulSet): string | undefined {
  const template = spec.volumeClaimTemplates?.find(({ metadata }) => metadata?.name === dataVolume);
  return template?.spec?.resources?.requests?.storage?.toString();
}
