/** The StatefulSet for a pinned pod template. */
import { hashJson } from "../../../formats/hash.ts";
import { type JsonObject, sameJson } from "../../../formats/json.ts";
import type { StatefulSet } from "../../../kube/kinds.ts";
import { templateAnnotation } from "../objects/layout.ts";
import { statefulSetOf } from "../objects/manifests.ts";
import type { Observation } from "../observe/observation.ts";
import { annotated, rendered } from "./apply.ts";
import { sizeOf } from "./change.ts";
import type { Action } from "./decision.ts";

export function hasTemplate({ metadata, spec }: StatefulSet, template: JsonObject): boolean {
  return metadata.annotations?.[templateAnnotation] === hashJson(template, 16) || sameJson(spec.template, template);
}

export function statefulSetFor({ redkey, spec, objects }: Observation, template: JsonObject, size: number): JsonObject {
  const live = objects.statefulSet;
  const kept = live && hasTemplate(live, template) ? live.metadata.annotations?.[templateAnnotation] : undefined;
  const manifest = rendered(() => statefulSetOf(redkey, spec, template, size, live));
  return annotated(manifest, { [templateAnnotation]: kept ?? hashJson(template, 16) });
}

export function tryTemplate(observation: Observation, template: JsonObject): Action {
  return { do: "tryStatefulSet", manifest: statefulSetFor(observation, template, sizeOf(observation.spec)) };
}
