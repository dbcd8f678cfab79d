/** The fields that a Patch has changed on one target: how a write adds to them, and how they are undone. */

import { describePath, isOrder, type Path, valueAt, withValueAt } from "../../../../formats/field-path.ts";
import { canonicalJson, isJsonObject, type Json, type JsonObject } from "../../../../formats/json.ts";
import { type Change, sameValue } from "../../../../formats/patch/field-changes.ts";
import type { KubeObject } from "../../../../kube/objects/object.ts";
import { isNewOriginal } from "../../../../runtime/target-writes/field-managers.ts";
import type { Author, ChangedField, OptionalValue } from "../../api/revert-record.ts";
import { isEmpty } from "../content.ts";

export interface Write {
  readonly author: Author;
  /** The text of the entry's template. */
  readonly template: string;
  readonly before: JsonObject;
  readonly after: JsonObject;
  readonly changes: readonly Change[];
}

/** `fields` once the write has been made. They are kept in the order in which they were first written. */
export function withWrite(fields: readonly ChangedField[], write: Write): ChangedField[] {
  const { author, template } = write;
  const added: ChangedField[] = [];
  const within = new Map<ChangedField, Change[]>();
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
  // A change inside a recorded field updates that field's record, without taking in what others have changed there.
  const updated = (field: ChangedField, changes: readonly Change[]): ChangedField => {
    const found = valueAt(write.before, field.path);
    const written = { value: valueAt(write.after, field.path) };
    const authors = [...field.authors.filter(({ name }) => name !== author.name), author];
    if (isRedeclared(field, write.before))
      return { ...field, authors, written, original: { value: found }, earlier: undefined };
    if (holdsOurValue(field, found)) return { ...field, authors, written, earlier: { value: found } };
    // We are adding to a list that someone has rewritten. Restoring the first list would remove their items.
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

/** Whether the target's own manifest now declares what the field holds. An edit by hand does not count. */
function isRedeclared(field: ChangedField, target: JsonObject): boolean {
  const isOurValue = holdsOurValue(field, valueAt(target, field.path));
  return isJsonObject(target.metadata) && isNewOriginal(target as unknown as KubeObject, field.path, isOurValue);
}

/** `fields`, with nothing to undo in those whose patched value the target's own manifest now declares. */
export function withRedeclaredOriginals(fields: readonly ChangedField[], target: JsonObject): ChangedField[] {
  return fields.map((field) => {
    const value = valueAt(target, field.path);
    return holdsOurValue(field, value) && isRedeclared(field, target) ? { ...field, original: { value } } : field;
  });
}

export function holdsOurValue({ path, written, earlier }: ChangedField, value: Json | undefined): boolean {
  return hasValue(path, value, written) || (earlier !== undefined && hasValue(path, value, earlier));
}

/** A list's order is compared only among the items that remain. */
function hasValue(path: Path, found: Json | undefined, { value }: OptionalValue): boolean {
  const isOfOrder = isOrder(path.at(-1) ?? "") && Array.isArray(found) && Array.isArray(value);
  return sameValue(found, isOfOrder ? value.filter((name) => found.includes(name)) : value);
}

export interface Undone {
  readonly object: JsonObject;
  /** Those that someone else has changed since, and that stay as they are. */
  readonly skipped: readonly ChangedField[];
}

export function undo(object: JsonObject, fields: readonly ChangedField[]): Undone {
  let current: Json | undefined = object;
  const skipped: ChangedField[] = [];
  for (const field of fields.toReversed()) {
    const { path, original, index, existed = path.length } = field;
    if (holdsOurValue(field, valueAt(current, path))) current = withValueAt(current, path, original.value, index);
    if (!hasValue(path, valueAt(current, path), original)) skipped.push(field);
    // The maps and lists that were created for the field go too, if they are now empty.
    for (let depth = path.length - 1; depth > existed; depth -= 1) {
      const parent = valueAt(current, path.slice(0, depth));
      if (parent !== undefined && isEmpty(parent)) current = withValueAt(current, path.slice(0, depth), undefined);
    }
  }
  return { object: current as JsonObject, skipped };
}

/** `fields` with the values that the server stored, after its defaults and webhooks. */
export function withStoredValues(
  fields: readonly ChangedField[],
  sent: JsonObject,
  stored: JsonObject,
): ChangedField[] {
  return fields.map((field) =>
    sameValue(valueAt(sent, field.path), field.written.value)
      ? { ...field, written: { value: valueAt(stored, field.path) } }
      : field,
  );
}
