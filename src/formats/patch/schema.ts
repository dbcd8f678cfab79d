/** How the fields of a kind merge, read from OpenAPI or from a CRD. */
import { fieldMapOf, isJsonObject, isList, type Json, type JsonObject, mapAt, ownValue } from "../json.ts";
import { type FieldNames, fieldNamesOf } from "./field-names.ts";
import { builtInRules, customRule, type MergeRule, type NamedRules, type Strategy } from "./merge-rules.ts";

/** How one node of an object merges. */
export interface MergeSchema {
  /**
   * A child of a map, or of each item if this node is a list. `undefined` means the default from there down, whether
   * or not the field exists: maps merge and lists are replaced.
   */
  field(name: string): MergeSchema | undefined;
  /** The fields that identify an item of this list; empty if there are none. */
  readonly mergeKeys: readonly string[];
  /** What the server fills in for a merge key that an item omits. */
  readonly keyDefaults?: JsonObject;
  readonly strategies: readonly Strategy[];
}

export interface KindSchema {
  readonly root: MergeSchema;
  /** The server refuses a strategic merge patch for this kind, so it has to be merged locally. */
  readonly custom: boolean;
  readonly fieldNames?: FieldNames;
}

export interface KindName {
  readonly apiVersion: string;
  readonly kind: string;
}

/** From the answer to `GET /openapi/v3/apis/GROUP/VERSION`. The result does not refer to the document, so that can be freed. */
export function schemaFromOpenApi(document: Json, kind: KindName): KindSchema | undefined {
  const type = publishedKinds(document).find((published) => sameKind(published, kind))?.type;
  if (type === undefined) return undefined;
  const schemas = mapAt(mapAt(document, "components"), "schemas");
  const fieldNames = fieldNamesOf(ownValue(schemas, type), kind.kind, schemas);
  if (refusesStrategicMerge(document, kind)) return { ...customKind(ownValue(schemas, type)), fieldNames };
  return { root: mergeSchema({ type }, builtInRules(schemas, [type])), custom: false, fieldNames };
}

/** From a CustomResourceDefinition; `undefined` if it has no such version. */
export function schemaFromCrd(crd: Json, version: string): KindSchema | undefined {
  const { versions } = mapAt(crd, "spec");
  const found = isList(versions) ? versions.find((item) => isJsonObject(item) && item.name === version) : undefined;
  return found === undefined ? undefined : customKind(mapAt(found, "schema").openAPIV3Schema);
}

/** A custom resource about which nothing is known: only the lists in `metadata` merge. */
export function schemalessCustomKind(): KindSchema {
  return customKind(undefined);
}

function customKind(schema: Json | undefined): KindSchema {
  return { root: mergeSchema(customRule(schema), {}), custom: true };
}

/** Resolves named rules as fields are asked for, since they may be recursive. */
export function mergeSchema(rule: MergeRule, named: NamedRules): MergeSchema {
  return {
    mergeKeys: rule.keys ?? [],
    keyDefaults: rule.keyDefaults,
    strategies: rule.strategies ?? [],
    field(name): MergeSchema | undefined {
      const holder = rule.type === undefined ? rule : ownValue(named, rule.type);
      const child = ownValue(holder?.fields ?? {}, name) ?? holder?.values;
      return child && mergeSchema(child, named);
    },
  };
}

/** Every kind that an OpenAPI document defines, with the name of its schema. */
export function publishedKinds(document: Json): (KindName & { readonly type: string })[] {
  return [...fieldMapOf(mapAt(mapAt(document, "components"), "schemas"))].flatMap(([type, schema]) =>
    kindsOf(schema).map((kind) => ({ ...kind, type })),
  );
}

/** A kind's PATCH operation lists the content types it accepts. Aggregated APIs differ, so the group is no guide. */
export function refusesStrategicMerge(document: Json, kind: KindName): boolean {
  const accepted = Object.values(mapAt(document, "paths"))
    .map((path) => mapAt(path, "patch"))
    .filter((operation) => kindsOf(operation).some((served) => sameKind(served, kind)))
    .flatMap((operation) => Object.keys(mapAt(mapAt(operation, "requestBody"), "content")));
  return accepted.includes("application/merge-patch+json") && !accepted.includes(strategicType);
}

const strategicType = "application/strategic-merge-patch+json";

/** Schemas carry a list of kinds, operations a single one. */
function kindsOf(node: Json): KindName[] {
  const tag = isJsonObject(node) ? node["x-kubernetes-group-version-kind"] : undefined;
  return (isList(tag) ? tag : [tag]).flatMap((item) => {
    if (!isJsonObject(item) || typeof item.version !== "string" || typeof item.kind !== "string") return [];
    const group = typeof item.group === "string" && item.group !== "" ? `${item.group}/` : "";
    return [{ apiVersion: group + item.version, kind: item.kind }];
  });
}

function sameKind(left: KindName, right: KindName): boolean {
  return left.apiVersion === right.apiVersion && left.kind === right.kind;
}
