/** The fields that a Patch has changed on one target: how a write adds to them, and how they are given back. */

import { describePath, isOrder, type Path, valueAt, withValueAt } from "../../../../formats/field-path.ts";
import { canonicalJson, isJsonObject, type Json, type JsonObject } from "../../../../formats/json.ts";
import { type Change, sameValue } from "../../../../formats/patch/field-changes.ts";
import type { KubeObject } from "../../../../kube/objects/object.ts";
import { isNewOriginal } from "../../../../runtime/targets/field-managers.ts";
import { isEmpty } from "../apply-in-memory.ts";

/** A value that may be absent. */
export interface Held {
  readonly value?: Json;
}

/** An entry, as its spec was. */
export interface Author {
  readonly name: string;
  readonly hash: string;
}

export interface Field {
  /** Who has written it, or a part of it. */
  readonly authors: readonly Author[];
  readonly path: Path;
  /** The path for a report, with the keys that came from data left out. */
  readonly shown: string;
  /** As it was first seen. */
  readonly original: Held;
  readonly written: Held;
  /** What we had written before. It is noted ahead of each write, which may then never land. */
  readonly earlier?: Held;
  /** As in a `Change`. */
  readonly existed?: number;
  readonly index?: number;
}

export interface Write {
  readonly author: Author;
  /** The text of the entry's template. */
  readonly template: string;
  readonly before: JsonObject;
  readonly after: JsonObject;
  readonly changes: readonly Change[];
}

/** `fields` once the write has been made. They are kept in the order in which they were first written. */
export function withWrite(fields: readonly Field[], write: Write): Field[] {
  const { author, template } = write;
  const added: Field[] = [];
  const within = new Map<Field, Change[]>();
  const latestByPath = new Map(fields.map((field, at) => [canonicalJson(field.path), at]));
  for (const change of write.changes) {
    const { path, before, after, existed, index } = change;
    const field =
      fields[Math.max(...path.map((_, depth) => latestByPath.get(canonicalJson(path.slice(0, depth + 1))) ?? -1))];
    if (field === undefined) {
      const shown = describePath(path, (key) => key === path[0] || template.includes(key));
      added.push({
        authors: [author],
        path,
        shown,
        original: { value: before },
        written: { value: after },
        existed,
        index,
      });
    } else {
      within.set(field, [...(within.get(field) ?? []), change]);
    }
  }
  // A change within a field of ours is a new value of that field. What others have done to it does not become ours.
  const updated = (field: Field, changes: readonly Change[]): Field => {
    const found = valueAt(write.before, field.path);
    const written = { value: valueAt(write.after, field.path) };
    const authors = [...field.authors.filter(({ name }) => name !== author.name), author];
    if (isDeclaredAnew(field, write.before))
      return { ...field, authors, written, original: { value: found }, earlier: undefined };
    if (holdsOurValue(field, found)) return { ...field, authors, written, earlier: { value: found } };
    // We are adding to a list that someone has rewritten. Going back to the first one would take their items away.
    if (Array.isArray(found) && Array.isArray(written.value) && !sameValue(written.value, field.written.value))
      return { ...field, authors, written, original: { value: found }, earlier: undefined };
    const value = changes.reduce(
      (ours, { path, after }) => withValueAt(ours, path.slice(field.path.length), after),
      field.written.value,
    );
    return { ...field, authors, written: { value }, earlier: field.written };
  };
  return [...fields.map((field) => (within.has(field) ? updated(field, within.get(field) ?? []) : field)), ...added];
}

/** Whether the target's own manifest has come to say what the field holds now. A stray edit has no such standing. */
function isDeclaredAnew(field: Field, target: JsonObject): boolean {
  const isOurValue = holdsOurValue(field, valueAt(target, field.path));
  return isJsonObject(target.metadata) && isNewOriginal(target as unknown as KubeObject, field.path, isOurValue);
}

/** `fields`, with nothing left to undo in those whose value the target's own manifest has taken up. */
export function withAdoptions(fields: readonly Field[], target: JsonObject): Field[] {
  return fields.map((field) => {
    const value = valueAt(target, field.path);
    return holdsOurValue(field, value) && isDeclaredAnew(field, target) ? { ...field, original: { value } } : field;
  });
}

export function holdsOurValue({ path, written, earlier }: Field, value: Json | undefined): boolean {
  return isAt(path, value, written) || (earlier !== undefined && isAt(path, value, earlier));
}

/** An order still holds among the items that are left. */
function isAt(path: Path, found: Json | undefined, { value }: Held): boolean {
  const isOfOrder = isOrder(path.at(-1) ?? "") && Array.isArray(found) && Array.isArray(value);
  return sameValue(found, isOfOrder ? value.filter((name) => found.includes(name)) : value);
}

export interface Undone {
  readonly object: JsonObject;
  /** Those that someone else has changed since, and that stay as they are. */
  readonly left: readonly Field[];
}

export function undo(object: JsonObject, fields: readonly Field[]): Undone {
  let current: Json | undefined = object;
  const left: Field[] = [];
  for (const field of fields.toReversed()) {
    const { path, original, index, existed = path.length } = field;
    if (holdsOurValue(field, valueAt(current, path))) current = withValueAt(current, path, original.value, index);
    if (!isAt(path, valueAt(current, path), original)) left.push(field);
    // The maps and lists that were made for it go too, unless something else has moved in.
    for (let depth = path.length - 1; depth > existed; depth -= 1) {
      const parent = valueAt(current, path.slice(0, depth));
      if (parent !== undefined && isEmpty(parent)) current = withValueAt(current, path.slice(0, depth), undefined);
    }
  }
  return { object: current as JsonObject, left };
}

/** `fields` with the values that the server made of them, by defaults or by webhooks. */
export function asStored(fields: readonly Field[], sent: JsonObject, stored: JsonObject): Field[] {
  return fields.map((field) =>
    sameValue(valueAt(sent, field.path), field.written.value)
      ? { ...field, written: { value: valueAt(stored, field.path) } }
      : field,
  );
}
