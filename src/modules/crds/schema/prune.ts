/** Prunes and defaults an object under a schema, as the API server does on every read. */
import { isJsonObject, type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import { ownField, type ValuePath } from "../api/path.ts";
import {
  childOf,
  empty,
  hasDefault,
  isEmbedded,
  mapValuesOf,
  preservesUnknownFields,
  resourceFields,
  type Schema,
} from "../api/schema.ts";
import { asObjectMeta } from "./object-meta.ts";

export interface PruneResult {
  /** Shares with the input whatever has not changed, and is the input itself if nothing has. */
  readonly value: JsonObject;
  /** The topmost paths that are gone. */
  readonly pruned: readonly ValuePath[];
  /** Those that were absent or null, and now have a default. */
  readonly defaulted: readonly ValuePath[];
  /** Embedded metadata that is no object. The server keeps it, and fails every request that has to read it. */
  readonly unreadable: readonly ValuePath[];
}

interface Walk {
  readonly path: (string | number)[];
  readonly pruned: ValuePath[];
  readonly defaulted: ValuePath[];
  readonly unreadable: ValuePath[];
}

const defaultsBySchema = new WeakMap<Schema, (readonly [string, Schema])[]>();

export function pruneAndDefault(object: JsonObject, schema: Schema): PruneResult {
  const found = { pruned: [], defaulted: [], unreadable: [] };
  return { value: readObject(object, schema, preservesUnknownFields(schema), { path: [], ...found }), ...found };
}

/** The schema's default, with the defaults inside it filled in too. */
export function defaultOf(schema: Schema): Json | undefined {
  return hasDefault(schema)
    ? read(schema.default, schema, false, { path: [""], pruned: [], defaulted: [], unreadable: [] })
    : undefined;
}

/**
 * Pruning follows the value's type, not the schema's. `isItemOfKept`: the value is in a list that preserves unknown
 * fields.
 */
function read(value: Json, schema: Schema, isItemOfKept: boolean, walk: Walk): Json {
  if (typeof value !== "object" || value === null) return value;
  const keeps = isItemOfKept || preservesUnknownFields(schema);
  if (isJsonObject(value)) return readObject(value, schema, keeps, walk);
  const { items: ofItems = empty } = schema;
  const items = value.map((item, index) => {
    walk.path.push(index);
    const result = item === null ? (defaultForNull(ofItems, walk) ?? null) : read(item, ofItems, keeps, walk);
    walk.path.pop();
    return result;
  });
  return items.every((item, index) => item === value[index]) ? value : items;
}

function readObject(object: JsonObject, schema: Schema, keeps: boolean, walk: Walk): JsonObject {
  let changes: Map<string, Json | undefined> | undefined;
  const isRoot = walk.path.length === 0;
  const isExempt = (key: string): boolean => (isRoot || isEmbedded(schema)) && resourceFields.includes(key);
  for (const key of Object.keys(object)) {
    const value = object[key];
    if (value === undefined) continue;
    walk.path.push(key);
    const result = !isExempt(key)
      ? readField(value, key, schema, keeps, walk)
      : isRoot
        ? value
        : readExempt(value, key, schema, walk);
    if (result === undefined) walk.pruned.push([...walk.path]);
    walk.path.pop();
    if (result === value) continue;
    changes ??= new Map();
    changes.set(key, result);
  }
  for (const [key, field] of defaultsIn(schema)) {
    if (ownField(object, key) !== undefined) continue;
    walk.defaulted.push([...walk.path, key]);
    changes ??= new Map();
    changes.set(key, isExempt(key) ? exemptDefaultOf(key, field) : defaultOf(field));
  }
  if (changes === undefined) return object;
  return Object.fromEntries(
    [...new Map([...Object.entries(object), ...changes])].filter(([, one]) => one !== undefined),
  );
}

function readField(value: Json, key: string, parent: Schema, keeps: boolean, walk: Walk): Json | undefined {
  const schema = childOf(parent, key);
  if (schema === undefined) return keeps ? value : undefined;
  if (value !== null) return read(value, schema, false, walk);
  const hasNoSchema = schema === empty && mapValuesOf(parent) === empty;
  return schema.nullable || hasNoSchema ? null : defaultForNull(schema, walk);
}

/** What takes the place of a null, if anything does. */
function defaultForNull(schema: Schema, walk: Walk): Json | undefined {
  if (schema.nullable || !hasDefault(schema)) return undefined;
  walk.defaulted.push([...walk.path]);
  return defaultOf(schema);
}

/** An embedded resource's own fields are cut down to Go's types whatever the schema says, then get its defaults. */
function readExempt(value: Json, key: string, parent: Schema, walk: Walk): Json | undefined {
  const schema = ownField(parent.properties, key);
  if (key === "metadata" && isJsonObject(value)) {
    const reduced = asObjectMeta(value);
    const result = withDefaults(reduced, schema ?? empty, walk.path, walk.defaulted);
    if (sameJson(result, value)) return value;
    noteMissing(value, reduced, walk.path, walk.pruned);
    return result;
  }
  if (key === "metadata" && value !== null) {
    walk.unreadable.push([...walk.path]);
    return value;
  }
  if (key !== "metadata" && typeof value === "string") return value;
  if (key === "metadata" && value === null && (schema === undefined || schema.nullable)) return {};
  if (!hasDefault(schema)) return undefined;
  if (value !== null) walk.pruned.push([...walk.path]);
  walk.defaulted.push([...walk.path]);
  return exemptDefaultOf(key, schema);
}

function exemptDefaultOf(key: string, schema: Schema): Json {
  const { default: given = null } = schema;
  return key === "metadata" && isJsonObject(given) ? withDefaults(asObjectMeta(given), schema, [], []) : given;
}

/** Fills in defaults without pruning. */
function withDefaults(value: Json, schema: Schema, path: ValuePath, defaulted: ValuePath[]): Json {
  if (typeof value !== "object" || value === null) return value;
  const within = (child: Json, step: string | number): Json =>
    withDefaults(child, childOf(schema, step) ?? empty, [...path, step], defaulted);
  if (!isJsonObject(value)) return value.map(within);
  const absent = defaultsIn(schema).filter(([key]) => ownField(value, key) === undefined);
  for (const [key] of absent) defaulted.push([...path, key]);
  return Object.fromEntries([
    ...Object.entries(value).map(([key, child = null]) => [key, within(child, key)]),
    ...absent.map(([key, field]) => [key, withDefaults(field.default ?? null, field, [], [])]),
  ]);
}

function noteMissing(before: Json, after: Json, path: ValuePath, missing: ValuePath[]): void {
  if (typeof before !== "object" || before === null) return;
  for (const [key, child = null] of Object.entries(before)) {
    const here = [...path, Array.isArray(before) ? Number(key) : key];
    const kept = ownField(after as JsonObject, key);
    if (kept === undefined) missing.push(here);
    else noteMissing(child, kept, here, missing);
  }
}

function defaultsIn(schema: Schema): (readonly [string, Schema])[] {
  let found = defaultsBySchema.get(schema);
  if (found === undefined) {
    found = Object.entries(schema.properties ?? {}).filter(([, field]) => hasDefault(field));
    defaultsBySchema.set(schema, found);
  }
  return found;
}
