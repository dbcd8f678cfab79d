/** Tells a stored value from a default that the API server filled in, where the object's metadata shows which it is. */

import { type Step, valueAt } from "../../../formats/field-path.ts";
import { isJsonObject, type Json, type JsonObject, parseJson, sameJson } from "../../../formats/json.ts";
import { lastAppliedAnnotation, managedFieldsOf } from "../../../kube/objects/managed-fields.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import { managersOf } from "../../../runtime/target-writes/field-managers.ts";
import type { AffectedObject } from "../api/finding.ts";
import { each, ownField, type SchemaPath, type ValuePath, valuesAt } from "../api/path.ts";
import { childOf, childrenOf, empty, mapValuesOf, type Schema, schemaAt } from "../api/schema.ts";
import { defaultOf } from "../schema/prune.ts";

export interface ChangedDefault {
  readonly at: SchemaPath;
  readonly old: Json;
  readonly next: Json | undefined;
}

/** Also beneath a field that is no longer declared, as its value may be kept all the same. */
export function changedDefaultsIn(old: Schema, next: Schema, at: SchemaPath = []): ChangedDefault[] {
  const earlier = sameJson(old.default, next.default) ? undefined : defaultOf(old);
  return [
    ...(earlier === undefined ? [] : [{ at, old: earlier, next: defaultOf(next) }]),
    ...childrenOf(old).flatMap(([step, child]) => {
      const counterpart = step === each ? (next.items ?? mapValuesOf(next)) : childOf(next, step);
      return changedDefaultsIn(child, counterpart ?? empty, [...at, step]);
    }),
  ];
}

/** The values that may only come from a default that changes. `read` is the object under the new schema. */
export function possiblyUnstoredValues(
  object: JsonObject,
  read: JsonObject,
  schema: Schema,
  changed: readonly ChangedDefault[],
): { path: ValuePath; unlessStored: AffectedObject["unlessStored"] }[] {
  // A field gets a manager, or a place in the annotation, only by a write.
  const isStored = (path: ValuePath): boolean =>
    isManaged(object, schema, path, ({ apiVersion }) => apiVersion === object.apiVersion) ||
    isLastApplied(object, path);
  return changed.flatMap(({ at, old, next }) =>
    valuesAt(read, at)
      .filter(({ value, path }) => sameJson(valueAt(object, path), old) && !sameJson(value, next) && !isStored(path))
      .map(({ value, path }) => ({ path, unlessStored: lacksPartOf(next, value) ? "absent" : "changed" }) as const),
  );
}

/**
 * Whether the value equals its default, with no proof that somebody chose it. An `Update` entry of `managedFields` is
 * no proof, as it also lists the defaults that were filled in for the request.
 */
export function mayBeDefaulted(object: JsonObject, schema: Schema, path: ValuePath): boolean {
  const filled = defaultOf(schemaAt(schema, path) ?? empty);
  return (
    filled !== undefined &&
    sameJson(valueAt(object, path), filled) &&
    !isManaged(object, schema, path, ({ operation }) => operation === "Apply") &&
    !isLastApplied(object, path)
  );
}

function lacksPartOf(next: Json | undefined, value: Json): boolean {
  if (next === undefined) return true;
  if (Array.isArray(next) && Array.isArray(value)) return next.length < value.length;
  return (
    isJsonObject(next) &&
    isJsonObject(value) &&
    Object.entries(value).some(([key, child = null]) => lacksPartOf(ownField(next, key), child))
  );
}

/** A list or map that is managed as a whole says nothing about the fields inside it. */
function isManaged(
  object: JsonObject,
  schema: Schema,
  path: ValuePath,
  counts: (entry: JsonObject) => boolean,
): boolean {
  const steps = path.map((step, depth): Step => {
    const list = path.slice(0, depth);
    const keys = typeof step === "number" ? schemaAt(schema, list)?.["x-kubernetes-list-map-keys"] : undefined;
    return keys ? { keys: Object.fromEntries(keys.map((key) => [key, valueAt(object, [...list, step, key])])) } : step;
  });
  const managedFields = managedFieldsOf(object as unknown as KubeObject).filter(counts);
  return Boolean(managersOf({ metadata: { managedFields } } as unknown as KubeObject, steps)?.length);
}

function isLastApplied(object: JsonObject, path: ValuePath): boolean {
  const text = valueAt(object, ["metadata", "annotations", lastAppliedAnnotation]);
  try {
    return typeof text === "string" && (valueAt(parseJson(text), path) ?? null) !== null;
  } catch {
    // Anyone may write the annotation, and one that is no JSON proves nothing.
    return false;
  }
}
