/** Decides what to make of one target object, native or view, from what its rows want and what we wrote before. */

import { childAt, type Path, valueAt } from "../../../formats/field-path.ts";
import { covers, isJsonObject, isList, type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import { type Digest, holds, type OwnedField, type Ownership } from "../api/ownership.ts";
import type { FieldPath } from "../engine/engine.ts";
import { Edit } from "./fields/edit.ts";
import {
  type Field,
  hasGap,
  hasOtherType,
  idOf,
  isEmpty,
  isItem,
  isUnder,
  type ListRules,
  splitFields,
} from "./fields/split.ts";
import { type UndoRules, undo } from "./fields/undo.ts";
import { mayTakeOver } from "./take-over.ts";

export interface Rules extends ListRules, UndoRules {
  /** A view is the pipelines' own, so there an Updater takes any object and writes it whole. */
  readonly isView: boolean;
  readonly takeOver?: boolean;
  /** Fields that the pipeline copies from the very kind that it writes. */
  readonly copied: readonly FieldPath[];
  /** Fields that `createWhen` reads. A row may have them for that alone. */
  readonly conditions?: readonly FieldPath[];
}

export type Plan =
  | { readonly do: "nothing"; readonly isOrphan?: boolean }
  /** For a Patcher's object to appear, or for `createWhen` to hold. */
  | { readonly do: "wait" }
  /** The object is someone else's and differs from the row, or another controller holds its `contested` field. */
  | { readonly do: "refuse"; readonly contested?: Path }
  | { readonly do: "create"; readonly object: JsonObject; readonly ownership: Ownership }
  /** `object` may be unchanged. With no `ownership`, it is no longer ours. */
  | { readonly do: "keep"; readonly object: JsonObject; readonly ownership: Ownership | undefined }
  /** `object` is without the finalizers that we put on it. */
  | { readonly do: "delete"; readonly object: JsonObject };

export interface PlanInput {
  readonly live: JsonObject | undefined;
  /** Its rows as one, with no `apiVersion`, `kind`, name or namespace. */
  readonly wanted: JsonObject | undefined;
  readonly ownership: Ownership | undefined;
  /** False while `createWhen` does not hold. */
  readonly mayCreate?: boolean;
  /** The object as the rows saw it. What they copy from it is its own, even if it has changed since. */
  readonly seen?: JsonObject;
  /** For a view: write the whole row, though it has not changed. */
  readonly rewrite?: boolean;
  /** For a Patcher: keep the leaves that its rows no longer have, and keep claiming them. */
  readonly keepsStaleFields?: boolean;
}

export function planTarget(input: PlanInput, rules: Rules): Plan {
  const { live, wanted, ownership, mayCreate } = input;
  const { type, digest } = rules;
  if (wanted === undefined)
    return live === undefined || ownership === undefined ? { do: "nothing" } : retract(live, ownership, rules);
  if (live !== undefined) return planUpdate(live, wanted, input, rules);
  if (type === "Patcher" || mayCreate === false) return { do: "wait" };
  const fields = splitFields(wanted, rules).map(({ path, value }) => ({ path, digest: digest(value) }));
  return { do: "create", object: wanted, ownership: { type, created: true, row: digest(wanted), fields } };
}

function planUpdate(live: JsonObject, wanted: JsonObject, input: PlanInput, rules: Rules): Plan {
  const { seen, rewrite, keepsStaleFields } = input;
  const { type, digest, isView } = rules;
  const ownership = input.ownership && afterTypeChange(input.ownership, type);
  const created = ownership?.created === true;
  const ownsAll = type === "Updater" && (created || isView);
  const earlier = new Map(ownership?.fields.map((field) => [idOf(field.path), field]));
  const produced = producedFields(live, wanted, ownership, ownsAll, rules);
  const asked = (): Field[] => [...produced.values()].filter(({ path }) => !isOnlyCondition(path, live, rules));
  const takeOver =
    type === "Updater" && !ownsAll && !rules.takeOver ? mayTakeOver(live, asked(), ownership) : undefined;
  if (takeOver !== undefined && takeOver.is !== "allowed")
    return { do: takeOver.is === "refused" ? "refuse" : "nothing" };

  const stale = staleFields(earlier, produced);
  const keepsStale = keepsStaleFields === true && type === "Patcher" && stale.length > 0;
  const edit = new Edit(live);
  const defaults = ownership && undo(edit, ownership, keepsStale ? [] : stale, produced.values(), rules);
  for (const { path } of keepsStale ? [] : stale) earlier.delete(idOf(path));
  const base = edit.snapshot();

  const owned = new Map<string, OwnedField>();
  for (const [id, field] of produced) {
    const [before, found] = [earlier.get(id), valueAt(base, field.path)];
    if (!ownsAll && (before ? isFilledList(before, found, rules) : isAlreadyThere(field, found, seen, rules))) continue;
    const own = digest(field.value);
    const unchanged = before?.digest === own ? before : undefined;
    const original = ownsAll ? undefined : originalOf(field, found, before, rules);
    // An empty map lets any keys stand, but not those of an earlier value of ours.
    if (before?.original !== undefined && !unchanged && isJsonObject(field.value)) edit.set(field.path, field.value);
    else put(edit, field, unchanged, digest);
    owned.set(id, { path: field.path, digest: own, stored: unchanged?.stored, original });
  }
  orderItems(edit, produced, owned);

  // Spared leaves keep their places, since the order is that in which they can be taken out of lists.
  const fields = [...(keepsStale ? new Map([...earlier, ...owned]) : owned).values()];
  const row = digest(wanted);
  const next: Ownership = {
    type,
    created,
    fields,
    defaults,
    row: keepsStale && ownership ? ownership.row : row,
    empties: ownsAll
      ? undefined
      : emptiesUnder(fields, base, ownership?.empties, [...earlier.values(), ...(defaults ?? [])]),
    letsGo: (type === "Updater" && !created && (isView || ownership?.letsGo)) || undefined,
    agreed: takeOver?.agreed,
    ancestors: ownership?.ancestors,
  };
  const isWrittenWhole = isView && type === "Updater" && (rewrite || ownership?.row !== row);
  const { apiVersion, kind, metadata } = edit.object;
  return {
    do: "keep",
    object: isWrittenWhole ? { apiVersion, kind, ...wanted, metadata } : edit.object,
    ownership: next,
  };
}

/** When an Updater becomes a Patcher, all that it could not give back counts as the object's own from then on. */
function afterTypeChange(ownership: Ownership, type: Ownership["type"]): Ownership {
  const keepsContent = type === "Patcher" && ownership.type === "Updater" && (ownership.created || ownership.letsGo);
  return keepsContent
    ? { ...ownership, fields: ownership.fields.filter(({ path }) => path[1] === "finalizers"), defaults: undefined }
    : ownership;
}

function producedFields(
  live: JsonObject,
  wanted: JsonObject,
  ownership: Ownership | undefined,
  ownsAll: boolean,
  rules: Rules,
): Map<string, Field> {
  // A map that takes the place of a string, say, stays one leaf, so that the string can come back.
  let found: JsonObject | undefined;
  const coversOriginal = ownership?.fields.some(
    ({ path, original }) => original !== undefined && typeof valueAt(wanted, path) === "object",
  );
  const replacesOtherType = (field: Field): boolean => {
    if (!coversOriginal && !hasOtherType(live, field)) return false;
    found ??= ownership ? withoutFields(live, ownership, () => true, rules) : live;
    return hasOtherType(found, field);
  };
  // An owner would have the garbage collector delete an object that is to be given back.
  const isOwner = ({ path }: Field): boolean => path[0] === "metadata" && path[1] === "ownerReferences";
  const all = splitFields(wanted, rules, ownsAll ? undefined : replacesOtherType);
  const fields = rules.type === "Updater" && !ownsAll ? all.filter((field) => !isOwner(field)) : all;
  return new Map(fields.map((field) => [idOf(field.path), field]));
}

/** Taking an item out of a list moves those after it, so by position all of that list is undone and written again. */
function staleFields(earlier: ReadonlyMap<string, OwnedField>, produced: ReadonlyMap<string, Field>): OwnedField[] {
  const listOf = ({ path }: OwnedField): string | undefined => {
    const depth = path.findIndex((step) => typeof step === "number");
    return depth < 0 ? undefined : idOf(path.slice(0, depth));
  };
  const lists = new Set([...earlier].flatMap(([id, field]) => (produced.has(id) ? [] : (listOf(field) ?? []))));
  return [...earlier].flatMap(([id, field]) => (produced.has(id) && !lists.has(listOf(field) ?? "") ? [] : [field]));
}

/** Whether the row has this field only for `createWhen`, and the object has no such field. */
export function isOnlyCondition(path: Path, live: JsonObject, { conditions = [] }: Rules): boolean {
  const isRead = (pattern: FieldPath): boolean =>
    pattern[0] === path[0] && (valueAt(live, path.slice(0, 1)) === undefined || isUnder(path, pattern));
  return conditions.some(isRead) && valueAt(live, path) === undefined;
}

/** What the object already says was never ours. Nor is what the pipeline copied from it, though it has changed since. */
function isAlreadyThere(field: Field, found: Json | undefined, seen: JsonObject | undefined, rules: Rules): boolean {
  const { path, value } = field;
  if (isItem(field) ? found !== undefined : isInPlace(value, found, rules.type === "Updater")) return true;
  if (rules.byPosition && Array.isArray(value) && isEmpty(value) && Array.isArray(found)) return true;
  const copy = seen && rules.copied.some((pattern) => isUnder(path, pattern)) ? valueAt(seen, path) : undefined;
  return copy !== undefined && (isItem(field) || sameJson(copy, value));
}

function isInPlace(value: Json, found: Json | undefined, allowsDefaults: boolean): boolean {
  const isOpenEnded = allowsDefaults || value === null || (isJsonObject(value) && isEmpty(value));
  return isOpenEnded ? covers(found, value) : found !== undefined && sameJson(found, value);
}

/** By position a list never shrinks, so one that we wrote empty is theirs who have put items in it. */
function isFilledList(before: OwnedField, found: Json | undefined, { byPosition, digest }: Rules): boolean {
  return byPosition && Array.isArray(found) && found.length > 0 && before.digest === digest([]);
}

/** A stray edit of our field is undone and forgotten. A value from the owner's manifest is the new one to give back. */
function originalOf(
  field: Field,
  found: Json | undefined,
  before: OwnedField | undefined,
  rules: Rules,
): Json | undefined {
  if (isItem(field) || before === undefined) return isItem(field) ? undefined : found;
  const isOurValue = isInPlace(field.value, found, false) || holds(before, found, rules.digest);
  // A view has no manifests, so there any other writer's value counts.
  const isNew = rules.isView ? !isOurValue : rules.isNewOriginal?.(field.path, isOurValue);
  if (isNew || isOurValue || !isList(found) || !isList(field.value)) return isNew ? found : before.original;
  // Items that someone has added to our list are about to be overwritten, and come back with the original.
  const known = [...field.value, ...(isList(before.original) ? before.original : [])];
  const added = found.filter((item) => !known.some((other) => covers(item, other)));
  const isOnlyAddedTo = before.digest === rules.digest(field.value) && added.length > 0;
  return isOnlyAddedTo ? [...(isList(before.original) ? before.original : []), ...added] : before.original;
}

/** A value that we have written before may since have gained defaults, or have been spelt in the server's way. */
function put(edit: Edit, field: Field, unchanged: OwnedField | undefined, digest: Digest): void {
  const { path, value } = field;
  const found = valueAt(edit.object, path);
  if (isItem(field) ? found !== undefined : isInPlace(value, found, unchanged !== undefined)) return;
  if (unchanged?.stored !== undefined && unchanged.stored === digest(found)) return;
  if (value === null) edit.remove(path, path.length);
  else if (!hasGap(edit.object, path)) edit.set(path, value);
}

/** Each item of ours comes before the one that follows it in the row, as init containers must. No other item moves. */
function orderItems(edit: Edit, produced: ReadonlyMap<string, Field>, owned: ReadonlyMap<string, OwnedField>): void {
  const following = new Map<string, Path>();
  for (const [id, { path }] of [...produced].filter(([, field]) => isItem(field)).reverse()) {
    const list = idOf(path.slice(0, -1));
    const next = following.get(list);
    if (next !== undefined && owned.has(id)) edit.moveBefore(path, next);
    following.set(list, path);
  }
}

function emptiesUnder(
  fields: readonly OwnedField[],
  live: JsonObject,
  empties: readonly Path[] | undefined,
  written: readonly OwnedField[],
): Path[] | undefined {
  const known = new Set(empties?.map(idOf));
  const ours = new Set(written.map(({ path }) => idOf(path)));
  const found = new Map<string, Path>();
  for (const field of fields) {
    let parent: Json | undefined = live;
    for (const [index, step] of field.path.slice(0, -1).entries()) {
      parent = childAt(parent, step);
      if (known.size === 0 && !isEmpty(parent)) continue;
      const path = field.path.slice(0, index + 1);
      if (known.has(idOf(path)) || (isEmpty(parent) && !ours.has(idOf(path)))) found.set(idOf(path), path);
    }
  }
  return found.size > 0 ? [...found.values()] : undefined;
}

function retract(live: JsonObject, ownership: Ownership, rules: UndoRules): Plan {
  const deletes = ownership.type === "Updater" && ownership.created;
  // Of an object that stays as it is, only what would block its deletion, or cause it, is taken away.
  const removedLists = deletes ? ["finalizers"] : ownership.letsGo ? ["finalizers", "ownerReferences"] : undefined;
  const isRemoved = ({ path }: OwnedField): boolean =>
    !removedLists || (path[0] === "metadata" && removedLists.includes(path[1] as string));
  const object = withoutFields(live, ownership, isRemoved, rules);
  return deletes ? { do: "delete", object } : { do: "keep", object, ownership: undefined };
}

function withoutFields(
  live: JsonObject,
  ownership: Ownership,
  isRemoved: (field: OwnedField) => boolean,
  rules: UndoRules,
): JsonObject {
  const [edit, staying] = [new Edit(live), ownership.fields.filter((field) => !isRemoved(field))];
  undo(edit, ownership, ownership.fields.filter(isRemoved), staying, rules);
  return edit.object;
}
