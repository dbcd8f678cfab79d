/** Removes a controller's fields from an object, and restores the values that they overwrote. */

import { type Path, valueAt } from "../../../../formats/field-path.ts";
import { isJsonObject, type JsonObject } from "../../../../formats/json.ts";
import { type Digest, hasOwnValue, type OwnedField, type Ownership } from "../../api/ownership.ts";
import { Edit } from "./edit.ts";
import { hasGap, isItem, isUnder, pathId, prefixIds } from "./split.ts";

export interface UndoRules {
  readonly digest: Digest;
  /** How many levels of `spec` stay when they become empty. A server may demand a `spec`. */
  readonly keptDepth: number;
  /** A Secret's digests are keyed with the Operator's UID, so they stop matching if the Operator is recreated. */
  readonly isSecret: boolean;
  /** Who wrote a field according to `managedFields`. A server default has `nobody`. */
  readonly writerOf?: (path: Path) => "pipelines" | "other" | "nobody" | undefined;
  /** Whether the object's owner, such as Helm, has since applied or removed this field. */
  readonly isNewOriginal?: (path: Path, isOurValue: boolean) => boolean;
}

/** Undoes the `stale` fields, except those that someone has changed since. Returns the defaults still in use. */
export function undo(
  edit: Edit,
  ownership: Ownership,
  stale: readonly OwnedField[],
  staying: Iterable<{ readonly path: Path }>,
  rules: UndoRules,
): readonly OwnedField[] | undefined {
  if (stale.length === 0) return ownership.defaults;
  const inUse = prefixIds(staying);
  const isInUse = ({ path }: OwnedField): boolean => inUse.has(pathId(path.slice(0, -1)));
  const loose = ownership.defaults?.filter((field) => !isInUse(field)) ?? [];
  const items = stale.filter(isItem);
  const kept = items.filter((item) => !isAllOurs(item, edit.object, ownership, rules));
  const isInKeptItem = ({ path }: OwnedField): boolean => kept.some((item) => isUnder(path, item.path));
  const owned = prefixIds([...stale, ...loose]);
  // In reverse, so that removing a list item does not shift the items that are still to be removed.
  for (const field of [...stale, ...loose].toReversed()) {
    if (field.original === undefined && (isInKeptItem(field) || namesOthersItem(field, edit.object, owned))) continue;
    undoField(edit, field, ownership, rules);
  }
  return ownership.defaults?.filter(isInUse);
}

function undoField(edit: Edit, field: OwnedField, { created, empties = [] }: Ownership, rules: UndoRules): void {
  const { path, original } = field;
  const found = valueAt(edit.object, path);
  const isOurs =
    isItem(field) ||
    hasOwnValue(field, found, rules.digest) ||
    (rules.isSecret && typeof found === "string" && rules.writerOf?.(path) === "pipelines") ||
    // The server adds defaults to list items, so a list's digest cannot be compared.
    (created && Array.isArray(found) && field.digest !== rules.digest([])) ||
    (created && path[0] === "metadata" && typeof found === "string");
  if (!isOurs || (!created && rules.isNewOriginal?.(path, true))) return;
  if (original !== undefined && !hasGap(edit.object, path)) edit.set(path, original);
  if (original !== undefined) return;
  const depths = empties.filter((empty) => isUnder(path, empty)).map(({ length }) => length);
  edit.remove(path, Math.max(path[0] === "spec" ? rules.keptDepth : path[0] === "metadata" ? 1 : 0, ...depths));
}

/** Whether a list item that we added may be removed. It stays whole if someone else has changed or added to it. */
function isAllOurs(item: OwnedField, live: JsonObject, ownership: Ownership, rules: UndoRules): boolean {
  const { digest, isNewOriginal } = rules;
  const [step, found] = [item.path.at(-1), valueAt(live, item.path)];
  if (ownership.created || found === undefined) return true;
  if (isNewOriginal?.(item.path, true)) return false;
  if (typeof step !== "object" || !("keys" in step)) return true;
  const rest = new Edit(found as JsonObject);
  for (const field of [...ownership.fields, ...(ownership.defaults ?? [])].toReversed()) {
    if (field.path.length === item.path.length || !isUnder(field.path, item.path)) continue;
    const inner = field.path.slice(item.path.length);
    const value = valueAt(rest.object, inner);
    const isOurs = isItem(field) ? isAllOurs(field, live, ownership, rules) : hasOwnValue(field, value, digest);
    if (field.original === undefined && isOurs) rest.remove(inner, 0);
  }
  const isOwned = (name: string): boolean => ownership.fields.some(({ path }) => isUnder(path, [...item.path, name]));
  return Object.keys(rest.object).every(
    (name) => Object.hasOwn(step.keys, name) || (rules.writerOf?.([...item.path, name]) === "nobody" && !isOwned(name)),
  );
}

/** Whether this is the `name` of a list item, written by position, that still has someone else's fields. */
function namesOthersItem({ path }: OwnedField, live: JsonObject, owned: ReadonlySet<string>): boolean {
  const item = path.at(-1) === "name" && typeof path.at(-2) === "number" ? valueAt(live, path.slice(0, -1)) : undefined;
  return isJsonObject(item) && Object.keys(item).some((name) => !owned.has(pathId(path.with(-1, name))));
}
