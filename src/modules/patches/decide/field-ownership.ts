/**
 * The server removes the fields that an apply stops naming, going by that apply's entry in `managedFields`. On an object
 * that Helm manages, the entry would make upgrades conflict. So its fields are parked under a key that the server
 * ignores, and put back just before an apply that removes something.
 */

import { isJsonObject, isList, type Json, type JsonObject, parseJson, sameJson } from "../../../formats/json.ts";
import { fieldSetOf, managedFieldsOf, mergeEntries } from "../../../kube/objects/managed-fields.ts";
import {
  isManagedBy,
  managedFieldsAfterHandBack,
  parkedKey,
  storedFields,
  withoutFields,
} from "../../../runtime/target-writes/field-managers.ts";
import { fieldManager } from "../api/kind.ts";
import type { Unstructured } from "../api/object.ts";

/** The `managedFields` in which no Patch owns a field of `object`, or `undefined` if they need no change. */
export function managedFieldsToHandBack(object: Unstructured, before?: Unstructured): JsonObject[] | undefined {
  const others = managedFieldsAfterHandBack(object, fieldManager, before);
  if (others === undefined) return undefined;
  const ours = managedFieldsOf(object).filter((entry) => isManagedBy(entry, fieldManager));
  // As on the server, an apply loses the fields that a later write has changed, such as one that a revert restored.
  const rewritten = fieldSetOf(mergeEntries(ours.filter(({ operation }) => operation !== "Apply")));
  const theirs = fieldsOwnedBy(
    object,
    others.filter(({ manager }) => !String(manager).startsWith("keelson")),
  );
  const parked = ours
    .filter(({ operation }) => operation === "Apply")
    .flatMap((entry) => {
      const fields = withoutFields(appliedFields(object, entry), rewritten);
      const hasFieldsToRemove = pruned(object, fields, undefined, theirs) !== object;
      return hasFieldsToRemove ? [{ ...entry, fieldsV1: { [parkedKey]: fields } }] : [];
    });
  return [...others, ...parked];
}

export interface Removal {
  /** The target without the fields that the body no longer names. */
  readonly remaining: Unstructured;
  /** The `managedFields` with which the server would remove them too. */
  readonly managedFields: readonly JsonObject[];
}

/** The fields that `body` has stopped naming but the server would keep, as their entry is parked or names `stringData`. */
export function untrackedRemoval(target: Unstructured, manager: string, body: Json): Removal | undefined {
  const own = managedFieldsOf(target).find((entry) => entry.manager === manager && entry.operation === "Apply");
  if (own === undefined) return undefined;
  const fields = appliedFields(target, own);
  if (fields === own.fieldsV1) return undefined;
  const others = managedFieldsOf(target).filter((entry) => entry !== own);
  const theirs = fieldsOwnedBy(target, others);
  const remaining = pruned(target, fields, body, theirs) as Unstructured;
  if (remaining === target) return undefined;
  // The server does not see that another manager's `stringData` owns a key of `data`.
  const texts = storedFields(target, { "f:stringData": fieldSetOf(mergeEntries(others))["f:stringData"] });
  return { remaining, managedFields: [...others, { ...own, fieldsV1: withoutFields(fields, texts) }] };
}

function appliedFields(object: Unstructured, entry: JsonObject): JsonObject {
  const parked = fieldSetOf(entry)[parkedKey];
  return isJsonObject(parked) ? parked : storedFields(object, fieldSetOf(entry));
}

function fieldsOwnedBy(object: Unstructured, entries: readonly JsonObject[]): JsonObject {
  return fieldSetOf(mergeEntries(entries.map((entry) => ({ fieldsV1: appliedFields(object, entry) }))));
}

/** `value` without those of `fields` that are neither in `body` nor `theirs`. It is the same object if there are none. */
function pruned(value: Json, fields: JsonObject, body: Json | undefined, theirs: Json | undefined): Json {
  const changed = new Map<string | number, Json | undefined>();
  for (const [key, inner] of Object.entries(fields)) {
    const [place, child] = childAt(value, key) ?? [];
    if (place === undefined || child === undefined || !isJsonObject(inner)) continue;
    const named = childAt(body, key)?.[1];
    const shared = isJsonObject(theirs) ? theirs[key] : undefined;
    const isWhole = "." in inner || Object.keys(inner).length === 0;
    // An item that is no longer named keeps its keys for as long as another manager has a part in it.
    const keys = named === undefined && key.startsWith("k:") ? parseJson(key.slice(2)) : undefined;
    const next =
      isWhole && named === undefined && shared === undefined ? undefined : pruned(child, inner, named ?? keys, shared);
    if (next !== child) changed.set(place, next);
  }
  if (changed.size === 0) return value;
  const after = (child: Json | undefined, place: string | number): Json | undefined =>
    changed.has(place) ? changed.get(place) : child;
  if (isList(value)) return value.map(after).filter((item) => item !== undefined);
  const entries = Object.entries(value as JsonObject).map(([name, child]) => [name, after(child, name)]);
  return Object.fromEntries(entries.filter(([, child]) => child !== undefined));
}

/** The part of `parent` that a key of a field set names. A body may leave out a merge key that has a default. */
function childAt(parent: Json | undefined, key: string): [place: string | number, child: Json | undefined] | undefined {
  const name = key.slice(2);
  if (key.startsWith("f:"))
    return isJsonObject(parent) && Object.hasOwn(parent, name) ? [name, parent[name]] : undefined;
  if (!isList(parent) || !/^[kv]:/.test(key)) return undefined;
  const id = parseJson(name);
  const index = parent.findIndex((item) =>
    isJsonObject(id) && isJsonObject(item)
      ? Object.entries(id).every(([field, value]) => item[field] === undefined || item[field] === value)
      : sameJson(item, id),
  );
  return index < 0 ? undefined : [index, parent[index]];
}
