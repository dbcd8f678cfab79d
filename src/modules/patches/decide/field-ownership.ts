/**
 * The server removes what an apply stops naming, going by the entry of that apply in `managedFields`. That entry cannot
 * stay as it is on an object of Helm's, so it is parked, and put back just before an apply that withdraws something.
 */
import { isJsonObject, isList, type Json, type JsonObject, parseJson, sameJson } from "../../../formats/json.ts";
import { entriesOf, fieldsOf, merged } from "../../../kube/objects/managed-fields.ts";
import {
  isManagedBy,
  managedFieldsAfterHandBack,
  parkedKey,
  storedFields,
  withoutFields,
} from "../../../runtime/targets/field-managers.ts";
import type { Subject } from "../observe/object-reader.ts";

export const fieldManager = "keelson-patch";

/** The entries with which no Patch holds a field of `object`; `undefined` if they can stay as they are. */
export function entriesToHandBack(object: Subject, before?: Subject): JsonObject[] | undefined {
  const others = managedFieldsAfterHandBack(object, fieldManager, before);
  if (others === undefined) return undefined;
  const ours = entriesOf(object).filter((entry) => isManagedBy(entry, fieldManager));
  // As the server would, take from an apply what a later write has changed. That may be an original, just restored.
  const rewritten = fieldsOf(merged(ours.filter(({ operation }) => operation !== "Apply")));
  const theirs = heldBy(
    object,
    others.filter(({ manager }) => !String(manager).startsWith("keelson")),
  );
  const parked = ours
    .filter(({ operation }) => operation === "Apply")
    .flatMap((entry) => {
      const fields = withoutFields(appliedFields(object, entry), rewritten);
      const canWithdraw = pruned(object, fields, undefined, theirs) !== object;
      return canWithdraw ? [{ ...entry, fieldsV1: { [parkedKey]: fields } }] : [];
    });
  return [...others, ...parked];
}

export interface Withdrawal {
  /** The target without the fields that the body no longer names. */
  readonly remaining: Subject;
  /** With these, the server would remove them too. */
  readonly entries: readonly JsonObject[];
}

/** What `body` withdraws that the server does not know to remove: its entry is parked, or names `stringData`. */
export function hiddenWithdrawal(target: Subject, manager: string, body: Json): Withdrawal | undefined {
  const own = entriesOf(target).find((entry) => entry.manager === manager && entry.operation === "Apply");
  if (own === undefined) return undefined;
  const fields = appliedFields(target, own);
  if (fields === own.fieldsV1) return undefined;
  const others = entriesOf(target).filter((entry) => entry !== own);
  const theirs = heldBy(target, others);
  const remaining = pruned(target, fields, body, theirs) as Subject;
  if (remaining === target) return undefined;
  // The server does not see that another's `stringData` holds a key of `data`.
  const texts = storedFields(target, { "f:stringData": fieldsOf(merged(others))["f:stringData"] });
  return { remaining, entries: [...others, { ...own, fieldsV1: withoutFields(fields, texts) }] };
}

function appliedFields(object: Subject, entry: JsonObject): JsonObject {
  const parked = fieldsOf(entry)[parkedKey];
  return isJsonObject(parked) ? parked : storedFields(object, fieldsOf(entry));
}

function heldBy(object: Subject, entries: readonly JsonObject[]): JsonObject {
  return fieldsOf(merged(entries.map((entry) => ({ fieldsV1: appliedFields(object, entry) }))));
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
