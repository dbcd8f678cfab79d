/** Decides what to give back when the entries that wrote a target have changed. It only ever takes away. */

import { type Path, valueAt, withValueAt } from "../../../../formats/field-path.ts";
import type { Json, JsonObject } from "../../../../formats/json.ts";
import { changesBetween, sameValue } from "../../../../formats/patch/field-changes.ts";
import type { MergeSchema } from "../../../../formats/patch/schema.ts";
import { type Author, type Field, holdsOurValue, type Undone, undo } from "./changed-fields.ts";

export interface Roster {
  /** The entries that are about the target now. */
  readonly applying: readonly Author[];
  /** Names of entries that cannot say what they want. */
  readonly undecided: readonly string[];
}

export interface Outlook extends Roster {
  /** The target with all our fields undone. */
  readonly original: JsonObject;
  /** What the entries make of that, and of the target as it is. */
  readonly wanted: JsonObject;
  readonly next: JsonObject;
  readonly schema: MergeSchema | undefined;
}

/** A field stays as long as all who wrote it are unchanged, or one of them cannot be asked. */
export function isInQuestion({ authors }: Field, { applying, undecided }: Roster): boolean {
  const isUnchanged = ({ name, hash }: Author): boolean =>
    applying.some((one) => one.name === name && one.hash === hash);
  return !authors.every(isUnchanged) && !authors.some(({ name }) => undecided.includes(name));
}

export function release(
  object: JsonObject,
  fields: readonly Field[],
  health: Outlook,
): Undone & { readonly fields: readonly Field[] } {
  const { original, wanted, applying } = health;
  const isDropped = (field: Field): boolean =>
    isInQuestion(field, health) && sameValue(valueAt(wanted, field.path), valueAt(original, field.path));
  const undone = undo(object, fields.filter(isDropped));
  let current: Json | undefined = undone.object;
  const kept = fields
    .filter((field) => !isDropped(field))
    .map((field): Field => {
      if (!isInQuestion(field, health)) return field;
      const remaining = applying.filter(({ name }) => field.authors.some((author) => author.name === name));
      const taken = { ...field, authors: remaining.length > 0 ? remaining : applying };
      const found = valueAt(current, field.path);
      if (found === undefined || !holdsOurValue(field, found)) return taken;
      const value = withoutLingering(found, field.path, health);
      current = withValueAt(current, field.path, value);
      return sameValue(found, value) ? taken : { ...taken, written: { value }, earlier: { value: found } };
    });
  return { object: current as JsonObject, left: undone.left, fields: kept };
}

/** A list or an item of ours, less the parts that no entry wants any more and that their next write would leave. */
function withoutLingering(found: Json, path: Path, { wanted, next, schema }: Outlook): Json | undefined {
  const node = path.reduce((parent, step) => (typeof step === "string" ? parent?.field(step) : parent), schema);
  const coming = valueAt(next, path);
  const has = (list: readonly Json[], item: Json): boolean => list.some((other) => sameValue(other, item));
  let value: Json | undefined = found;
  for (const { path: inner, before, after } of changesBetween(found, valueAt(wanted, path) ?? found, node)) {
    const staying = valueAt(coming, inner);
    if (after === undefined && staying !== undefined) value = withValueAt(value, inner, undefined);
    if (Array.isArray(before) && Array.isArray(after) && Array.isArray(staying))
      value = withValueAt(
        value,
        inner,
        before.filter((item) => has(after, item) || !has(staying, item)),
      );
  }
  return value;
}
