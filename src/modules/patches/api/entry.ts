/** Parses a Patch's entries, once for each spec. */

import { parseTemplate, type Template, TemplateError } from "../../../formats/go-template/template.ts";
import { hashJson } from "../../../formats/hash.ts";
import { type JsonPath, parseJsonPath } from "../../../formats/jsonpath/path.ts";
import { fitName, isDnsLabel, isObjectName } from "../../../formats/names.ts";
import type { LabelSelector } from "../../../formats/selector.ts";
import { selectorProblem } from "../../../formats/selector-problem.ts";
import { messageOf } from "../../../formats/text.ts";
import type { Kind } from "../../../kube/objects/object.ts";
import { asFailure, Failure } from "./failure.ts";
import { fieldManager, type Patch } from "./kind.ts";
import { type PatchType, patchTypes } from "./patch-types.ts";
import type { EntrySpec } from "./schema.ts";
import type { TargetSelector } from "./target.ts";

/** A field or an annotation that holds a Go template. */
export interface TemplateField {
  /** Its name for messages, such as `patchTemplate`. */
  readonly field: string;
  readonly source: string;
  readonly template: Template;
}

export interface SourceRef extends Kind {
  readonly field: string;
  readonly namespace: TemplateField;
  readonly name: TemplateField;
  readonly fieldPath?: { readonly source: string; readonly path: JsonPath };
}

/** One item of `spec.patches`. */
export interface Entry {
  readonly name: string;
  /** A hash of its spec. Revert records store it, to notice an edit. */
  readonly hash: string;
  readonly targets: TargetSelector;
  readonly sources: readonly SourceRef[];
  readonly text: TemplateField;
  readonly type: PatchType;
  /** Its field manager, if it is a server-side apply. */
  readonly manager: string;
}

export interface Entries {
  /** In name order. */
  readonly valid: readonly Entry[];
  readonly invalid: ReadonlyMap<string, Failure>;
}

export function parseEntries({ metadata, spec }: Patch): Entries {
  const valid: Entry[] = [];
  const invalid = new Map<string, Failure>();
  for (const [name, entry] of Object.entries(spec?.patches ?? {}).sort(([a], [b]) => (a < b ? -1 : 1))) {
    try {
      const manager = `${fieldManager}/${metadata.namespace}/${metadata.name}/${encodeURIComponent(name)}`;
      valid.push({ name, manager: fitName(manager, 128), ...parseEntry(entry) });
    } catch (error) {
      invalid.set(name, asFailure(error));
    }
  }
  return { valid, invalid };
}

function parseEntry(spec: EntrySpec): Omit<Entry, "name" | "manager"> {
  const { targetObjectRef: target = {}, sourceObjectRefs = [], patchTemplate, patchType } = spec;
  const { name, labelSelector, annotationSelector } = target;
  const everyNamespace = target.namespace === "*";
  const namespace = everyNamespace ? undefined : target.namespace;
  const kind = kindAt("targetObjectRef", target);
  if (namespace && !isDnsLabel(namespace)) throw invalid(notTemplated("namespace", namespace));
  if (name && (!isObjectName(name) || name.includes("{{"))) throw invalid(notTemplated("name", name));
  checkSelector("labelSelector", labelSelector);
  checkSelector("annotationSelector", annotationSelector);
  return {
    hash: hashJson(spec, 16),
    targets: {
      ...kind,
      namespace: namespace || undefined,
      everyNamespace,
      name: name || undefined,
      labelSelector,
      annotationSelector,
    },
    sources: sourceObjectRefs.map((source, index) => parseSource(`sourceObjectRefs[${index}]`, source)),
    text: parseTemplateField("patchTemplate", required("patchTemplate", patchTemplate)),
    type: patchType === undefined ? "strategic" : patchTypes[patchType],
  };
}

function parseSource(field: string, spec: NonNullable<EntrySpec["sourceObjectRefs"]>[number]): SourceRef {
  if (spec.namespace === "*") throw invalid(`${field}.namespace cannot be *, since a source is one object`);
  const source = {
    field,
    ...kindAt(field, spec),
    name: parseTemplateField(`${field}.name`, required(`${field}.name`, spec.name)),
    namespace: parseTemplateField(`${field}.namespace`, spec.namespace ?? ""),
  };
  if (!spec.fieldPath) return source;
  try {
    return { ...source, fieldPath: { source: spec.fieldPath, path: parseJsonPath(spec.fieldPath) } };
  } catch (error) {
    throw invalid(`${field}.fieldPath: ${messageOf(error)}`);
  }
}

export function parseTemplateField(field: string, source: string, volatile = false): TemplateField {
  try {
    return { field, source, template: parseTemplate(source, { volatile }) };
  } catch (error) {
    if (error instanceof TemplateError) throw invalid(`${field}: ${error.message}`);
    throw error;
  }
}

export function isTemplated({ source }: TemplateField): boolean {
  return source.includes("{{");
}

function kindAt(field: string, spec: { apiVersion?: string; kind?: string }): Kind {
  const kind = {
    apiVersion: required(`${field}.apiVersion`, spec.apiVersion),
    kind: required(`${field}.kind`, spec.kind),
  };
  if (!isApiVersion(kind.apiVersion)) throw invalid(`${field}.apiVersion must be VERSION or GROUP/VERSION`);
  return kind;
}

export function isApiVersion(text: string): boolean {
  return /^(?:[a-z0-9][a-z0-9.-]*\/)?[a-z0-9][a-z0-9-]*$/.test(text);
}

function checkSelector(name: "labelSelector" | "annotationSelector", selector: LabelSelector = {}): void {
  const problem = selectorProblem(selector, name === "labelSelector");
  if (problem !== undefined) throw invalid(`targetObjectRef.${name}: ${problem}`);
}

function required(field: string, value: string | undefined): string {
  if (!value) throw invalid(`${field} is missing`);
  return value;
}

function notTemplated(field: string, value: string): string {
  return `targetObjectRef.${field} is not a valid ${field}${value.includes("{{") ? "; targets are not templated" : ""}`;
}

function invalid(text: string): Failure {
  return new Failure("InvalidSpec", text);
}
