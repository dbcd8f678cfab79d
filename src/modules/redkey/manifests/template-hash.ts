/**
 * A stored template contains its own hash, so each pod shows which template it came from. ControllerRevisions cannot
 * show that: a mutating webhook may change the template at every write, which would outdate every pod.
 */
import { hashJson } from "../../../formats/hash.ts";
import type { JsonObject } from "../../../formats/json.ts";
import type { PodTemplate } from "../../../kube/objects/kinds.ts";
import { templateAnnotation } from "../api/names.ts";
import { without } from "./override.ts";

/** The same whether or not the template carries it. */
export function templateHashOf(template: JsonObject): string {
  const annotations = annotationsOf(template);
  const bare = hasTemplateHash(template)
    ? withAnnotations(template, without(annotations, templateAnnotation))
    : template;
  return hashJson(bare, 16);
}

export function withTemplateHash(template: JsonObject): JsonObject {
  return withAnnotations(template, { ...annotationsOf(template), [templateAnnotation]: templateHashOf(template) });
}

/** False for templates from Redkey Operator or an earlier release. */
export function hasTemplateHash(template: JsonObject | PodTemplate): boolean {
  return templateAnnotation in annotationsOf(template);
}

function annotationsOf(template: JsonObject | PodTemplate): JsonObject {
  return (template as PodTemplate).metadata?.annotations ?? {};
}

function withAnnotations(template: JsonObject, annotations: JsonObject): JsonObject {
  return { ...template, metadata: { ...(template.metadata as JsonObject), annotations } };
}
