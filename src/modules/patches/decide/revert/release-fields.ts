/** Decides which recorded fields to restore after the entries that wrote them have changed. It writes no new value. */

import { type Path, valueAt, withValueAt } from "../../../../formats/field-path.ts";
import type { Json, JsonObject } from "../../../../formats/json.ts";
import { changesBetween, sameValue } from "../../../../formats/patch/field-changes.ts";
import type { MergeSchema } from "../../../../formats/patch/schema.ts";
import type { Author, ChangedField } from "../../api/revert-record.ts";
import { holdsOurValue, type Undone, undo } from "./changed-fields.ts";

export interface CurrentEntries {
  /** The entries that select the target now. */
  readonly applying: readonly Author[];
  /** Names of the entries that are invalid or fail to render. */
  readonly failing: readonly string[];
}

export interface ReleaseInput extends CurrentEntries {
  /** The target with all our fields undone. */
  readonly original: JsonObject;
  /** `original` with the current entries applied. */
  readonly wanted: JsonObject;
  /** The live target with the current entries applied. */
  readonly next: JsonObject;
  readonly schema: MergeSchema | undefined;
}

/** Whether a field may have to be restored: an entry that wrote it has changed or gone, and none of them is failing. */
export function needsReview({ authors }: ChangedField, { applying, failing }: CurrentEntries): boolean {
  const isUnchanged = ({ name, hash }: Author): boolean =>
    applying.some((one) => one.name === name && one.hash === hash);
  return !authors.every(isUnchanged) && !authors.some(({ name }) => failing.includes(name));
}

export function releaseFields(
  object: JsonObject,
  fields: readonly ChangedField[],
  input: ReleaseInput,
): Undone & { readonly fields: readonly ChangedField[] } {
  const { original, wanted, applying } = input;
  const isDropped = (field: ChangedField): boolean =>
    needsReview(field, input) && sameValue(valueAt(wanted, field.path), valueAt(original, field.path));
  const undone = undo(object, fields.filter(isDropped));
  let current: Json | undefined = undone.object;
  const kept = fields
    .filter((field) => !isDropped(field))
    .map((field): ChangedField => {
      if (!needsReview(field, input)) return field;
      const remaining = applying.filter(({ name }) => field.authors.some((author) => author.name === name));
      const reassigned = { ...field, authors: remaining.length > 0 ? remaining : applying };
      const found = valueAt(current, field.path);
      if (found === undefined || !holdsOurValue(field, found)) return reassigned;
      const value = withoutLeftovers(found, field.path, input);
      current = withValueAt(current, field.path, value);
      return sameValue(found, value) ? reassigned : { ...reassigned, written: { value }, earlier: { value: found } };
    });
  return { object: current as JsonObject, skipped: undone.skipped, fields: kept };
}

/** A list or an item that we wrote, without the parts that no entry wants any more and that no write would remove. */
function withoutLeftovers(found: Json, path: Path, { wanted, next, schema }: ReleaseInput): Json | undefined {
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
