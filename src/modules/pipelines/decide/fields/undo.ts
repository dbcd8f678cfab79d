/** Takes a controller's leaves out of an object, and puts back what they replaced. */

import { type Path, valueAt } from "../../../../formats/field-path.ts";
import { isJsonObject, type JsonObject } from "../../../../formats/json.ts";
import { type Digest, holds, type OwnedField, type Ownership } from "../../api/ownership.ts";
import { Edit } from "./edit.ts";
import { hasGap, idOf, isItem, isUnder, prefixIds } from "./split.ts";

export interface UndoRules {
  readonly digest: Digest;
  /** How many levels of `spec` stay when they become empty. A server may demand a `spec`. */
  readonly keptDepth: number;
  /** Its digests have a key, which is another one once the Operator has been deleted and made again. */
  readonly isSecret: boolean;
  /** Who the server says has written a field of the live object: pipelines, someone else, or nobody, as with a default. */
  readonly writerOf?: (path: Path) => "pipelines" | "other" | "nobody" | undefined;
  /** Whether the live object's own manifest has come to account for this field, or for its absence. */
  readonly isNewOriginal?: (path: Path, isOurValue: boolean) => boolean;
}

/** Undoes `stale`, but not a leaf that someone has changed since. Returns the defaults that remain beside `staying`. */
export function undo(
  edit: Edit,
  ownership: Ownership,
  stale: readonly OwnedField[],
  staying: Iterable<{ readonly path: Path }>,
  rules: UndoRules,
): readonly OwnedField[] | undefined {
  if (stale.length === 0) return ownership.defaults;
  const inUse = prefixIds(staying);
  const isInUse = ({ path }: OwnedField): boolean => inUse.has(idOf(path.slice(0, -1)));
  const loose = ownership.defaults?.filter((field) => !isInUse(field)) ?? [];
  const items = stale.filter(isItem);
  const kept = items.filter((item) => !isAllOurs(item, edit.object, ownership, rules));
  const isInKeptItem = ({ path }: OwnedField): boolean => kept.some((item) => isUnder(path, item.path));
  const owned = prefixIds([...stale, ...loose]);
  // The last first, so that taking an item out of a list moves none that is still to go.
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
    holds(field, found, rules.digest) ||
    (rules.isSecret && typeof found === "string" && rules.writerOf?.(path) === "pipelines") ||
    // The items of a list gain defaults, so its digest proves nothing.
    (created && Array.isArray(found) && field.digest !== rules.digest([])) ||
    (created && path[0] === "metadata" && typeof found === "string");
  if (!isOurs || (!created && rules.isNewOriginal?.(path, true))) return;
  if (original !== undefined && !hasGap(edit.object, path)) edit.set(path, original);
  if (original !== undefined) return;
  const depths = empties.filter((empty) => isUnder(path, empty)).map(({ length }) => length);
  edit.remove(path, Math.max(path[0] === "spec" ? rules.keptDepth : path[0] === "metadata" ? 1 : 0, ...depths));
}

/** An item that we added to another's object stays whole once someone has made it their own. */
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
    const isOurs = isItem(field) ? isAllOurs(field, live, ownership, rules) : holds(field, value, digest);
    if (field.original === undefined && isOurs) rest.remove(inner, 0);
  }
  const isOwned = (name: string): boolean => ownership.fields.some(({ path }) => isUnder(path, [...item.path, name]));
  return Object.keys(rest.object).every(
    (name) => Object.hasOwn(step.keys, name) || (rules.writerOf?.([...item.path, name]) === "nobody" && !isOwned(name)),
  );
}

/** An item that was written by position, and keeps another's fields, needs its name. */
function namesOthersItem({ path }: OwnedField, live: JsonObject, owned: ReadonlySet<string>): boolean {
  const item = path.at(-1) === "name" && typeof path.at(-2) === "number" ? valueAt(live, path.slice(0, -1)) : undefined;
  return isJsonObject(item) && Object.keys(item).some((name) => !owned.has(idOf(path.with(-1, name))));
}
