/** The StatefulSet manifest for a stored pod template, and dry runs of it. */

import { type JsonObject, sameJson } from "../../../../formats/json.ts";
import type { StatefulSet } from "../../../../kube/objects/kinds.ts";
import { dataVolume, storageAnnotation, templateAnnotation } from "../../api/names.ts";
import { podCountOf } from "../../api/revision-spec.ts";
import { statefulSetOf } from "../../manifests/manifests.ts";
import { templateHashOf } from "../../manifests/template-hash.ts";
import type { Observed } from "../../observe/observed.ts";
import type { Action } from "../common/decision.ts";
import { renderOrBlock, withAnnotations } from "./apply.ts";

export function hasTemplate({ metadata, spec }: StatefulSet, template: JsonObject): boolean {
  return metadata.annotations?.[templateAnnotation] === templateHashOf(template) || sameJson(spec.template, template);
}

export function statefulSetFor({ redkey, spec, objects }: Observed, template: JsonObject, size: number): JsonObject {
  const live = objects.statefulSet;
  const kept = live && hasTemplate(live, template) ? live.metadata.annotations?.[templateAnnotation] : undefined;
  const manifest = renderOrBlock(() => statefulSetOf(redkey, spec, template, size, live));
  const storage = live ? live.metadata.annotations?.[storageAnnotation] : pvcSizeIn(manifest as unknown as StatefulSet);
  return withAnnotations(manifest, {
    [templateAnnotation]: kept ?? templateHashOf(template),
    ...(storage !== undefined && { [storageAnnotation]: storage }),
  });
}

export function dryRunTemplate(observed: Observed, template: JsonObject): Action {
  return { do: "tryStatefulSet", manifest: statefulSetFor(observed, template, podCountOf(observed.spec)) };
}

/** For a StatefulSet that is to be deleted and made again. */
export function dryRunRecreate(observed: Observed, template: JsonObject): Action {
  const manifest = statefulSetFor({ ...observed, objects: {} }, template, podCountOf(observed.spec));
  return { do: "trySuccessor", manifest };
}

export function pvcSizeIn({ spec }: StatefulSet): string | undefined {
  const template = spec.volumeClaimTemplates?.find(({ metadata }) => metadata?.name === dataVolume);
  return template?.spec?.resources?.requests?.storage?.toString();
}
