/** Extracts the rules of a strategic merge from OpenAPI schemas. */
import { fieldMapOf, isJsonObject, isList, type Json, type JsonObject, mapAt, maxDepth, ownValue } from "../json.ts";

export type Strategy = "merge" | "retainKeys" | "replace";

/** What a schema says about merging one node. A list shares its rule with its items. */
export interface MergeRule {
  readonly strategies?: readonly Strategy[];
  readonly keys?: readonly string[];
  readonly keyDefaults?: JsonObject;
  readonly fields?: Readonly<Record<string, MergeRule>>;
  /** For every value of a map with free keys. */
  readonly values?: MergeRule;
  /** The named rule that holds `fields` and `values` instead. */
  readonly type?: string;
}

export type NamedRules = Readonly<Record<string, MergeRule>>;

const objectMeta: MergeRule = {
  fields: { finalizers: { strategies: ["merge"] }, ownerReferences: { strategies: ["merge"], keys: ["uid"] } },
};

/** The rule for a custom resource, from its structural schema. Nodes that merge in the default way are left out. */
export function customRule(schema: Json | undefined): MergeRule {
  return withObjectMeta(structuralRule(schema, 0));
}

function structuralRule(schema: Json | undefined, depth: number): MergeRule | undefined {
  if (!isJsonObject(schema) || depth > maxDepth) return undefined;
  const item = isJsonObject(schema.items) ? schema.items : schema;
  const inner = childRules(item, (child) => structuralRule(child, depth + 1));
  const children = item["x-kubernetes-embedded-resource"] === true ? withObjectMeta(inner) : inner;
  const keys = schema["x-kubernetes-list-type"] === "map" ? strings(schema["x-kubernetes-list-map-keys"]) : [];
  if (keys.length === 0) return children;
  const defaults = keys.map((key) => [key, mapAt(mapAt(item, "properties"), key).default]);
  return { ...children, strategies: ["merge"], keys, keyDefaults: Object.fromEntries(defaults) };
}

function withObjectMeta(rule: MergeRule | undefined): MergeRule {
  return { ...rule, fields: { ...rule?.fields, metadata: objectMeta } };
}

/**
 * The rules of built-in types: those of `roots` and of the types they use, out of an OpenAPI document's `schemas`.
 * Nodes and types that merge in the default way are left out.
 */
export function builtInRules(schemas: JsonObject, roots: readonly string[]): NamedRules {
  const reached = new Set(roots);
  let rules = new Map<string, MergeRule>();
  const ruleOf = (schema: Json | undefined, depth: number): MergeRule | undefined => {
    if (!isJsonObject(schema) || depth > maxDepth) return undefined;
    const item = isJsonObject(schema.items) ? schema.items : schema;
    const type = referenceOf(item);
    if (type !== undefined) reached.add(type);
    const named = type !== undefined && rules.has(type) ? { type } : undefined;
    const rule = { ...patchTags(schema), ...(named ?? childRules(item, (child) => ruleOf(child, depth + 1))) };
    return Object.keys(rule).length > 0 ? rule : undefined;
  };
  // A type matters if one that it uses does, and types are recursive, so this repeats until no more are found.
  for (let known = -1; known < rules.size; ) {
    known = rules.size;
    const next = new Map<string, MergeRule>();
    for (const name of reached) {
      const rule = ruleOf(ownValue(schemas, name), 0);
      if (rule !== undefined) next.set(name, rule);
    }
    rules = next;
  }
  return Object.fromEntries(rules);
}

function referenceOf(schema: JsonObject): string | undefined {
  const holders = [schema, ...(isList(schema.allOf) ? schema.allOf : [])];
  const [reference] = strings(holders.map((holder) => (isJsonObject(holder) && holder.$ref) || null));
  return reference?.split("/").at(-1);
}

function patchTags(schema: JsonObject): MergeRule {
  const { "x-kubernetes-patch-strategy": listed, "x-kubernetes-patch-merge-key": key } = schema;
  const strategies = (typeof listed === "string" ? listed.split(",") : []).filter(
    (name) => name === "merge" || name === "retainKeys" || name === "replace",
  );
  return { ...(strategies.length > 0 && { strategies }), ...(typeof key === "string" && { keys: [key] }) };
}

function childRules(
  schema: JsonObject,
  ruleOf: (child: Json | undefined) => MergeRule | undefined,
): MergeRule | undefined {
  const fields = [...fieldMapOf(mapAt(schema, "properties"))].flatMap(([name, child]) => {
    const rule = ruleOf(child);
    return rule === undefined ? [] : [[name, rule] as const];
  });
  const values = ruleOf(schema.additionalProperties);
  if (fields.length === 0) return values && { values };
  return { fields: Object.fromEntries(fields), ...(values && { values }) };
}

function strings(value: Json | undefined): string[] {
  return isList(value) ? value.filter((item) => typeof item === "string") : [];
}
