/** Splits a row into fields, the units that a controller owns, writes and retracts. */

import { childAt, type ItemStep, type Path, type Step, valueAt } from "../../../../formats/field-path.ts";
import { isJsonObject, isList, type Json, type JsonObject } from "../../../../formats/json.ts";
import { type MergeSchema, mergeSchema } from "../../../../formats/patch/schema.ts";

/** An item of a list with merge keys is one field, whose value is its keys. Its other values are separate fields. */
export interface Field {
  readonly path: Path;
  readonly value: Json;
}

/** How lists are split into fields. A list that is not split is a single field. */
export interface ListRules {
  readonly type: "Updater" | "Patcher";
  /** Split by index a list that has no merge keys, or whose items lack them. */
  readonly byPosition: boolean;
  readonly schema: MergeSchema | undefined;
}

/** A pod's pull secrets merge by name. A ServiceAccount's are the same list, though its schema has no merge key. */
const byName = mergeSchema({ keys: ["name"] }, {});

/** `isWhole` selects maps and lists to keep as single fields. */
export function splitFields(row: JsonObject, rules: ListRules, isWhole?: (field: Field) => boolean): Field[] {
  const fields: Field[] = [];
  const visitFields = (map: JsonObject, path: Path, schema: MergeSchema | undefined, keys?: JsonObject): void => {
    for (const [name, child] of Object.entries(map))
      if (child !== undefined && !(keys && Object.hasOwn(keys, name)))
        visit(child, [...path, name], schema?.field(name) ?? (name === "imagePullSecrets" ? byName : undefined));
  };
  const visitItem = (item: Json, path: Path, step: ItemStep, schema: MergeSchema | undefined): void => {
    if (!("keys" in step) || !isJsonObject(item)) {
      fields.push({ path, value: item });
      return;
    }
    const keys = Object.fromEntries(Object.entries(item).filter(([name]) => Object.hasOwn(step.keys, name)));
    fields.push({ path, value: keys });
    visitFields(item, path, schema, keys);
  };
  const visit = (value: Json, path: Path, schema: MergeSchema | undefined): void => {
    const mayBeSplit = typeof value === "object" && value !== null && !isWhole?.({ path, value });
    const items = mayBeSplit && isList(value) ? value : undefined;
    const steps = items && itemSteps(items, schema, rules);
    if (steps !== undefined) {
      for (const [index, step] of steps.entries()) visitItem(items?.[index] ?? null, [...path, step], step, schema);
    } else if (items?.length && rules.byPosition) {
      // Null deletes a key, but in a list it only holds a place.
      for (const [index, item] of items.entries()) if (item !== null) visit(item, [...path, index], schema);
    } else if (mayBeSplit && isJsonObject(value) && !isEmpty(value)) visitFields(value, path, schema);
    else fields.push({ path, value });
  };
  visitFields(row, [], rules.schema);
  return fields;
}

/** Built-in kinds publish one merge key for these lists, but items are unique only with a second key. */
const secondKeys: Readonly<Record<string, JsonObject>> = {
  port: { protocol: "TCP" },
  containerPort: { protocol: "TCP" },
  topologyKey: { whenUnsatisfiable: null },
};

/** `undefined` unless the list merges and each item carries its keys. */
function itemSteps(list: readonly Json[], schema: MergeSchema | undefined, rules: ListRules): ItemStep[] | undefined {
  if (schema === undefined || (schema.mergeKeys.length === 0 && !schema.strategies.includes("merge"))) return undefined;
  const steps = list.map((item) => itemStep(item, schema));
  if (!steps.every((step) => step !== undefined)) return undefined;
  // An Updater may repeat a key on purpose, as with two host aliases for one address.
  return rules.type === "Patcher" || new Set(steps.map((step) => pathId([step]))).size === steps.length
    ? steps
    : undefined;
}

export function itemStep(item: Json | undefined, { mergeKeys, keyDefaults }: MergeSchema): ItemStep | undefined {
  if (mergeKeys.length === 0) return isKey(item) ? { value: item } : undefined;
  if (!isJsonObject(item)) return undefined;
  const second = Object.entries((keyDefaults === undefined && secondKeys[mergeKeys[0] ?? ""]) || {});
  const keys = [
    ...mergeKeys.map((name) => [name, item[name] ?? keyDefaults?.[name]] as const),
    ...second.map(([name, fallback]) => [name, item[name] ?? fallback] as const).filter(([, value]) => value !== null),
  ];
  return keys.every(([, value]) => isKey(value)) ? { keys: Object.fromEntries(keys) } : undefined;
}

function isKey(value: Json | undefined): value is string | number | boolean {
  return typeof value === "string" || typeof value === "number" || typeof value === "boolean";
}

export function isItem({ path }: { readonly path: Path }): boolean {
  return typeof path.at(-1) === "object";
}

/** Whether the field is in metadata or data, which the server stores as sent, without defaults. */
export function isStoredAsSent({ path }: { readonly path: Path }): boolean {
  return path.includes("metadata") || path[0] === "data" || path[0] === "binaryData";
}

export function pathId(path: Path): string {
  return JSON.stringify(path);
}

/** The ids of these paths and of all their prefixes. */
export function prefixIds(fields: Iterable<{ readonly path: Path }>): Set<string> {
  const ids = new Set<string>();
  for (const { path } of fields)
    for (let depth = path.length; depth > 0 && !ids.has(pathId(path.slice(0, depth))); depth -= 1)
      ids.add(pathId(path.slice(0, depth)));
  return ids;
}

/** Whether `path` goes through a list item that is missing, and that appending one item would not supply. */
export function hasGap(root: JsonObject, path: Path): boolean {
  let parent: Json | undefined = root;
  for (const [depth, step] of path.entries()) {
    if (typeof step === "number" && step > (Array.isArray(parent) ? parent.length : 0)) return true;
    parent = childAt(parent, step);
    if (typeof step === "object" && parent === undefined && depth < path.length - 1) return true;
  }
  return false;
}

/** Whether `path` starts with `pattern`, in which null matches any step. */
export function isUnder(path: Path, pattern: readonly (Step | null)[]): boolean {
  const matches = (step: Step | null, other: Step): boolean =>
    step === null || step === other || (typeof step === "object" && pathId([step]) === pathId([other]));
  return pattern.length <= path.length && pattern.every((step, index) => matches(step, path[index] ?? ""));
}

export function isEmpty(value: Json | undefined): boolean {
  if (typeof value !== "object" || value === null) return false;
  for (const _ in value) return false;
  return true;
}

/** A server leaves such a value out of a built-in object. */
export function isZero(value: Json): boolean {
  return !value || isEmpty(value);
}

/** Whether `live` has a value at this path whose type differs from the field's map or list. */
export function hasOtherType(live: JsonObject, { path, value }: Field): boolean {
  const found = valueAt(live, path);
  return found !== undefined && found !== null && (Array.isArray(value) ? !Array.isArray(found) : !isJsonObject(found));
}

/** Of fields with one path, the last takes the place of the first. */
export function uniqueByPath<T extends { readonly path: Path }>(fields: readonly T[]): T[] {
  return [...new Map(fields.map((field) => [pathId(field.path), field])).values()];
}
