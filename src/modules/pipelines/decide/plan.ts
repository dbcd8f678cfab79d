/** Plans one target object, native or view, from what its rows want and what the controller wrote before. */

import { childAt, type Path, valueAt } from "../../../formats/field-path.ts";
import { covers, isJsonObject, isList, type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import { type Digest, hasOwnValue, type OwnedField, type Ownership } from "../api/ownership.ts";
import type { FieldPath } from "../engine/engine.ts";
import { Edit } from "./fields/edit.ts";
import {
  type Field,
  hasGap,
  hasOtherType,
  isEmpty,
  isItem,
  isUnder,
  type ListRules,
  pathId,
  splitFields,
} from "./fields/split.ts";
import { type UndoRules, undo } from "./fields/undo.ts";
import { mayTakeOver } from "./take-over.ts";

/** How one target writes its objects. */
export interface Rules extends ListRules, UndoRules {
  /** Only pipelines own views, so there an Updater takes over any object and replaces it whole. */
  readonly isView: boolean;
  readonly takeOver?: boolean;
  /** Fields that the pipeline copies from a source of the target's own kind. */
  readonly copied: readonly FieldPath[];
  /** Fields that `createWhen` reads. A row may carry them only for that purpose. */
  readonly conditions?: readonly FieldPath[];
}

export type Plan =
  | { readonly do: "nothing"; readonly isOrphan?: boolean }
  /** Wait for a Patcher's object to appear, or for `createWhen` to hold. */
  | { readonly do: "wait" }
  /** The object is someone else's and differs from the row, or another controller owns the field `contested`. */
  | { readonly do: "refuse"; readonly contested?: Path }
  | { readonly do: "create"; readonly object: JsonObject; readonly ownership: Ownership }
  /** `object` may be unchanged. With no `ownership`, it is no longer ours. */
  | { readonly do: "keep"; readonly object: JsonObject; readonly ownership: Ownership | undefined }
  /** `object` is without the finalizers that we put on it. */
  | { readonly do: "delete"; readonly object: JsonObject };

export interface PlanInput {
  readonly live: JsonObject | undefined;
  /** The merged rows, without `apiVersion`, `kind`, name or namespace. `undefined` if there is no row. */
  readonly wanted: JsonObject | undefined;
  readonly ownership: Ownership | undefined;
  /** False while `createWhen` does not hold. */
  readonly mayCreate?: boolean;
  /** The target as the pipeline saw it. Values copied from it never count as ours, even if it has changed since. */
  readonly seen?: JsonObject;
  /** For a view: write the whole row, though it has not changed. */
  readonly rewrite?: boolean;
  /** For a Patcher: keep, and go on owning, the fields that its rows no longer have. */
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
  const earlier = new Map(ownership?.fields.map((field) => [pathId(field.path), field]));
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
  for (const { path } of keepsStale ? [] : stale) earlier.delete(pathId(path));
  const base = edit.snapshot();

  const owned = new Map<string, OwnedField>();
  for (const [id, field] of produced) {
    const [before, found] = [earlier.get(id), valueAt(base, field.path)];
    if (!ownsAll && (before ? isFilledList(before, found, rules) : isAlreadyThere(field, found, seen, rules))) continue;
    const own = digest(field.value);
    const unchanged = before?.digest === own ? before : undefined;
    const original = ownsAll ? undefined : originalOf(field, found, before, rules);
    // `put` takes an empty map as satisfied by any map. Set it directly, to clear the keys of our earlier value.
    if (before?.original !== undefined && !unchanged && isJsonObject(field.value)) edit.set(field.path, field.value);
    else put(edit, field, unchanged, digest);
    owned.set(id, { path: field.path, digest: own, stored: unchanged?.stored, original });
  }
  orderItems(edit, produced, owned);

  // Stale fields keep their order, because `undo` relies on it to remove list items.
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
      : emptyParents(fields, base, ownership?.empties, [...earlier.values(), ...(defaults ?? [])]),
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

/** When an Updater becomes a Patcher, it gives up every field that it cannot revert, except its finalizers. */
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
  // A map that replaces a value of another type stays one field, so that the old value can be restored.
  let found: JsonObject | undefined;
  const coversOriginal = ownership?.fields.some(
    ({ path, original }) => original !== undefined && typeof valueAt(wanted, path) === "object",
  );
  const replacesOtherType = (field: Field): boolean => {
    if (!coversOriginal && !hasOtherType(live, field)) return false;
    found ??= ownership ? withoutFields(live, ownership, () => true, rules) : live;
    return hasOtherType(found, field);
  };
  // Add no owner reference to an object that we did not create: the garbage collector could then delete it.
  const isOwner = ({ path }: Field): boolean => path[0] === "metadata" && path[1] === "ownerReferences";
  const all = splitFields(wanted, rules, ownsAll ? undefined : replacesOtherType);
  const fields = rules.type === "Updater" && !ownsAll ? all.filter((field) => !isOwner(field)) : all;
  return new Map(fields.map((field) => [pathId(field.path), field]));
}

/** The fields to undo. Removing an item shifts the later ones, so a list split by position is undone as a whole. */
function staleFields(earlier: ReadonlyMap<string, OwnedField>, produced: ReadonlyMap<string, Field>): OwnedField[] {
  const listOf = ({ path }: OwnedField): string | undefined => {
    const depth = path.findIndex((step) => typeof step === "number");
    return depth < 0 ? undefined : pathId(path.slice(0, depth));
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

/** A value that the object already has is not ours. Nor is one that the pipeline copied from the object. */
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

/** Whether someone has added items to a list that we wrote empty. By position a list never shrinks, so it is theirs. */
function isFilledList(before: OwnedField, found: Json | undefined, { byPosition, digest }: Rules): boolean {
  return byPosition && Array.isArray(found) && found.length > 0 && before.digest === digest([]);
}

/** The value to restore on retraction. A manual edit does not change it. A new value from the owner's manifest does. */
function originalOf(
  field: Field,
  found: Json | undefined,
  before: OwnedField | undefined,
  rules: Rules,
): Json | undefined {
  if (isItem(field) || before === undefined) return isItem(field) ? undefined : found;
  const isOurValue = isInPlace(field.value, found, false) || hasOwnValue(before, found, rules.digest);
  // A view has no field managers, so there any other writer's value becomes the original.
  const isNew = rules.isView ? !isOurValue : rules.isNewOriginal?.(field.path, isOurValue);
  if (isNew || isOurValue || !isList(found) || !isList(field.value)) return isNew ? found : before.original;
  // Items that someone added to our list are about to be overwritten. Save them, to restore with the original.
  const known = [...field.value, ...(isList(before.original) ? before.original : [])];
  const added = found.filter((item) => !known.some((other) => covers(item, other)));
  const isOnlyAddedTo = before.digest === rules.digest(field.value) && added.length > 0;
  return isOnlyAddedTo ? [...(isList(before.original) ? before.original : []), ...added] : before.original;
}

/** Sets a field, unless it differs from our earlier write only by the server's defaults or normalisation. */
function put(edit: Edit, field: Field, unchanged: OwnedField | undefined, digest: Digest): void {
  const { path, value } = field;
  const found = valueAt(edit.object, path);
  if (isItem(field) ? found !== undefined : isInPlace(value, found, unchanged !== undefined)) return;
  if (unchanged?.stored !== undefined && unchanged.stored === digest(found)) return;
  if (value === null) edit.remove(path, path.length);
  else if (!hasGap(edit.object, path)) edit.set(path, value);
}

/** Keeps our list items in the row's order, which matters for init containers. Other items do not move. */
function orderItems(edit: Edit, produced: ReadonlyMap<string, Field>, owned: ReadonlyMap<string, OwnedField>): void {
  const following = new Map<string, Path>();
  for (const [id, { path }] of [...produced].filter(([, field]) => isItem(field)).reverse()) {
    const list = pathId(path.slice(0, -1));
    const next = following.get(list);
    if (next !== undefined && owned.has(id)) edit.moveBefore(path, next);
    following.set(list, path);
  }
}

function emptyParents(
  fields: readonly OwnedField[],
  live: JsonObject,
  empties: readonly Path[] | undefined,
  written: readonly OwnedField[],
): Path[] | undefined {
  const known = new Set(empties?.map(pathId));
  const ours = new Set(written.map(({ path }) => pathId(path)));
  const found = new Map<string, Path>();
  for (const field of fields) {
    let parent: Json | undefined = live;
    for (const [index, step] of field.path.slice(0, -1).entries()) {
      parent = childAt(parent, step);
      if (known.size === 0 && !isEmpty(parent)) continue;
      const path = field.path.slice(0, index + 1);
      if (known.has(pathId(path)) || (isEmpty(parent) && !ours.has(pathId(path)))) found.set(pathId(path), path);
    }
  }
  return found.size > 0 ? [...found.values()] : undefined;
}

function retract(live: JsonObject, ownership: Ownership, rules: UndoRules): Plan {
  const deletes = ownership.type === "Updater" && ownership.created;
  // Before a delete, remove our finalizers. From an object that is only let go, remove our owner references too.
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
