/** Decides what to make of one target object, native or view, from what its rows want and what we wrote before. */

import { childAt, type Path, valueAt } from "../../../formats/field-path.ts";
import { covers, isJsonObject, isList, type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import { type Claim, type ClaimedLeaf, type Digest, holds } from "../api/ownership.ts";
import type { FieldPath } from "../engine/contract.ts";
import { Edit } from "./fields/edit.ts";
import {
  hasOtherType,
  idOf,
  isEmpty,
  isItem,
  isUnder,
  type Leaf,
  type ListRules,
  leavesGap,
  leavesOf,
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
  | { readonly do: "create"; readonly object: JsonObject; readonly claim: Claim }
  /** `object` may be unchanged. With no `claim`, it is no longer ours. */
  | { readonly do: "keep"; readonly object: JsonObject; readonly claim: Claim | undefined }
  /** `object` is without the finalizers that we put on it. */
  | { readonly do: "delete"; readonly object: JsonObject };

export interface Situation {
  readonly live: JsonObject | undefined;
  /** Its rows as one, with no `apiVersion`, `kind`, name or namespace. */
  readonly wanted: JsonObject | undefined;
  readonly claim: Claim | undefined;
  /** False while `createWhen` does not hold. */
  readonly mayCreate?: boolean;
  /** The object as the rows saw it. What they copy from it is its own, even if it has changed since. */
  readonly seen?: JsonObject;
  /** For a view: write the whole row, though it has not changed. */
  readonly rewrite?: boolean;
  /** For a Patcher: keep the leaves that its rows no longer have, and keep claiming them. */
  readonly sparesLeaves?: boolean;
}

export function planTarget(situation: Situation, rules: Rules): Plan {
  const { live, wanted, claim, mayCreate } = situation;
  const { type, digest } = rules;
  if (wanted === undefined)
    return live === undefined || claim === undefined ? { do: "nothing" } : retract(live, claim, rules);
  if (live !== undefined) return planUpdate(live, wanted, situation, rules);
  if (type === "Patcher" || mayCreate === false) return { do: "wait" };
  const leaves = leavesOf(wanted, rules).map(({ path, value }) => ({ path, digest: digest(value) }));
  return { do: "create", object: wanted, claim: { type, created: true, row: digest(wanted), leaves } };
}

function planUpdate(live: JsonObject, wanted: JsonObject, situation: Situation, rules: Rules): Plan {
  const { seen, rewrite, sparesLeaves } = situation;
  const { type, digest, isView } = rules;
  const claim = situation.claim && continued(situation.claim, type);
  const created = claim?.created === true;
  const ownsAll = type === "Updater" && (created || isView);
  const earlier = new Map(claim?.leaves.map((leaf) => [idOf(leaf.path), leaf]));
  const produced = producedLeaves(live, wanted, claim, ownsAll, rules);
  const asked = (): Leaf[] => [...produced.values()].filter(({ path }) => !isOnlyCondition(path, live, rules));
  const verdict = type === "Updater" && !ownsAll && !rules.takeOver ? mayTakeOver(live, asked(), claim) : undefined;
  if (verdict !== undefined && verdict.is !== "allowed") return { do: verdict.is === "refused" ? "refuse" : "nothing" };

  const stale = staleLeaves(earlier, produced);
  const spares = sparesLeaves === true && type === "Patcher" && stale.length > 0;
  const edit = new Edit(live);
  const defaults = claim && undo(edit, claim, spares ? [] : stale, produced.values(), rules);
  for (const { path } of spares ? [] : stale) earlier.delete(idOf(path));
  const base = edit.snapshot();

  const claimed = new Map<string, ClaimedLeaf>();
  for (const [id, leaf] of produced) {
    const [before, found] = [earlier.get(id), valueAt(base, leaf.path)];
    if (!ownsAll && (before ? isFilledList(before, found, rules) : isTheirs(leaf, found, seen, rules))) continue;
    const own = digest(leaf.value);
    const unchanged = before?.digest === own ? before : undefined;
    const original = ownsAll ? undefined : originalOf(leaf, found, before, rules);
    // An empty map lets any keys stand, but not those of an earlier value of ours.
    if (before?.original !== undefined && !unchanged && isJsonObject(leaf.value)) edit.set(leaf.path, leaf.value);
    else put(edit, leaf, unchanged, digest);
    claimed.set(id, { path: leaf.path, digest: own, stored: unchanged?.stored, original });
  }
  orderItems(edit, produced, claimed);

  // Spared leaves keep their places, since the order is that in which they can be taken out of lists.
  const leaves = [...(spares ? new Map([...earlier, ...claimed]) : claimed).values()];
  const row = digest(wanted);
  const next: Claim = {
    type,
    created,
    leaves,
    defaults,
    row: spares && claim ? claim.row : row,
    empties: ownsAll
      ? undefined
      : emptiesUnder(leaves, base, claim?.empties, [...earlier.values(), ...(defaults ?? [])]),
    letsGo: (type === "Updater" && !created && (isView || claim?.letsGo)) || undefined,
    agreed: verdict?.agreed,
    ancestors: claim?.ancestors,
  };
  const isWrittenWhole = isView && type === "Updater" && (rewrite || claim?.row !== row);
  const { apiVersion, kind, metadata } = edit.object;
  return { do: "keep", object: isWrittenWhole ? { apiVersion, kind, ...wanted, metadata } : edit.object, claim: next };
}

/** When an Updater becomes a Patcher, all that it could not give back counts as the object's own from then on. */
function continued(claim: Claim, type: Claim["type"]): Claim {
  const keepsContent = type === "Patcher" && claim.type === "Updater" && (claim.created || claim.letsGo);
  return keepsContent
    ? { ...claim, leaves: claim.leaves.filter(({ path }) => path[1] === "finalizers"), defaults: undefined }
    : claim;
}

function producedLeaves(
  live: JsonObject,
  wanted: JsonObject,
  claim: Claim | undefined,
  ownsAll: boolean,
  rules: Rules,
): Map<string, Leaf> {
  // A map that takes the place of a string, say, stays one leaf, so that the string can come back.
  let found: JsonObject | undefined;
  const coversOriginal = claim?.leaves.some(
    ({ path, original }) => original !== undefined && typeof valueAt(wanted, path) === "object",
  );
  const replacesOtherType = (leaf: Leaf): boolean => {
    if (!coversOriginal && !hasOtherType(live, leaf)) return false;
    found ??= claim ? withoutLeaves(live, claim, () => true, rules) : live;
    return hasOtherType(found, leaf);
  };
  // An owner would have the garbage collector delete an object that is to be given back.
  const isOwner = ({ path }: Leaf): boolean => path[0] === "metadata" && path[1] === "ownerReferences";
  const all = leavesOf(wanted, rules, ownsAll ? undefined : replacesOtherType);
  const leaves = rules.type === "Updater" && !ownsAll ? all.filter((leaf) => !isOwner(leaf)) : all;
  return new Map(leaves.map((leaf) => [idOf(leaf.path), leaf]));
}

/** Taking an item out of a list moves those after it, so by position all of that list is undone and written again. */
function staleLeaves(earlier: ReadonlyMap<string, ClaimedLeaf>, produced: ReadonlyMap<string, Leaf>): ClaimedLeaf[] {
  const listOf = ({ path }: ClaimedLeaf): string | undefined => {
    const depth = path.findIndex((step) => typeof step === "number");
    return depth < 0 ? undefined : idOf(path.slice(0, depth));
  };
  const lists = new Set([...earlier].flatMap(([id, leaf]) => (produced.has(id) ? [] : (listOf(leaf) ?? []))));
  return [...earlier].flatMap(([id, leaf]) => (produced.has(id) && !lists.has(listOf(leaf) ?? "") ? [] : [leaf]));
}

/** Whether the row has this field only for `createWhen`, and the object has no such field. */
export function isOnlyCondition(path: Path, live: JsonObject, { conditions = [] }: Rules): boolean {
  const isRead = (field: FieldPath): boolean =>
    field[0] === path[0] && (valueAt(live, path.slice(0, 1)) === undefined || isUnder(path, field));
  return conditions.some(isRead) && valueAt(live, path) === undefined;
}

/** What the object already says was never ours. Nor is what the pipeline copied from it, though it has changed since. */
function isTheirs(leaf: Leaf, found: Json | undefined, seen: JsonObject | undefined, rules: Rules): boolean {
  const { path, value } = leaf;
  if (isItem(leaf) ? found !== undefined : isInPlace(value, found, rules.type === "Updater")) return true;
  if (rules.byPosition && Array.isArray(value) && isEmpty(value) && Array.isArray(found)) return true;
  const copy = seen && rules.copied.some((field) => isUnder(path, field)) ? valueAt(seen, path) : undefined;
  return copy !== undefined && (isItem(leaf) || sameJson(copy, value));
}

function isInPlace(value: Json, found: Json | undefined, allowsDefaults: boolean): boolean {
  const isOpenEnded = allowsDefaults || value === null || (isJsonObject(value) && isEmpty(value));
  return isOpenEnded ? covers(found, value) : found !== undefined && sameJson(found, value);
}

/** By position a list never shrinks, so one that we wrote empty is theirs who have put items in it. */
function isFilledList(before: ClaimedLeaf, found: Json | undefined, { byPosition, digest }: Rules): boolean {
  return byPosition && Array.isArray(found) && found.length > 0 && before.digest === digest([]);
}

/** A stray edit of our field is undone and forgotten. A value from the owner's manifest is the new one to give back. */
function originalOf(
  leaf: Leaf,
  found: Json | undefined,
  before: ClaimedLeaf | undefined,
  rules: Rules,
): Json | undefined {
  if (isItem(leaf) || before === undefined) return isItem(leaf) ? undefined : found;
  const isOurValue = isInPlace(leaf.value, found, false) || holds(before, found, rules.digest);
  // A view has no manifests, so there any other writer's value counts.
  const isNew = rules.isView ? !isOurValue : rules.isNewOriginal?.(leaf.path, isOurValue);
  if (isNew || isOurValue || !isList(found) || !isList(leaf.value)) return isNew ? found : before.original;
  // Items that someone has added to our list are about to be overwritten, and come back with the original.
  const known = [...leaf.value, ...(isList(before.original) ? before.original : [])];
  const added = found.filter((item) => !known.some((other) => covers(item, other)));
  const isOnlyAddedTo = before.digest === rules.digest(leaf.value) && added.length > 0;
  return isOnlyAddedTo ? [...(isList(before.original) ? before.original : []), ...added] : before.original;
}

/** A value that we have written before may since have gained defaults, or have been spelt in the server's way. */
function put(edit: Edit, leaf: Leaf, unchanged: ClaimedLeaf | undefined, digest: Digest): void {
  const { path, value } = leaf;
  const found = valueAt(edit.object, path);
  if (isItem(leaf) ? found !== undefined : isInPlace(value, found, unchanged !== undefined)) return;
  if (unchanged?.stored !== undefined && unchanged.stored === digest(found)) return;
  if (value === null) edit.remove(path, path.length);
  else if (!leavesGap(edit.object, path)) edit.set(path, value);
}

/** Each item of ours comes before the one that follows it in the row, as init containers must. No other item moves. */
function orderItems(edit: Edit, produced: ReadonlyMap<string, Leaf>, claimed: ReadonlyMap<string, ClaimedLeaf>): void {
  const following = new Map<string, Path>();
  for (const [id, { path }] of [...produced].filter(([, leaf]) => isItem(leaf)).reverse()) {
    const list = idOf(path.slice(0, -1));
    const next = following.get(list);
    if (next !== undefined && claimed.has(id)) edit.moveBefore(path, next);
    following.set(list, path);
  }
}

function emptiesUnder(
  leaves: readonly ClaimedLeaf[],
  live: JsonObject,
  empties: readonly Path[] | undefined,
  written: readonly ClaimedLeaf[],
): Path[] | undefined {
  const known = new Set(empties?.map(idOf));
  const ours = new Set(written.map(({ path }) => idOf(path)));
  const found = new Map<string, Path>();
  for (const leaf of leaves) {
    let parent: Json | undefined = live;
    for (const [index, step] of leaf.path.slice(0, -1).entries()) {
      parent = childAt(parent, step);
      if (known.size === 0 && !isEmpty(parent)) continue;
      const path = leaf.path.slice(0, index + 1);
      if (known.has(idOf(path)) || (isEmpty(parent) && !ours.has(idOf(path)))) found.set(idOf(path), path);
    }
  }
  return found.size > 0 ? [...found.values()] : undefined;
}

function retract(live: JsonObject, claim: Claim, rules: UndoRules): Plan {
  const deletes = claim.type === "Updater" && claim.created;
  // Of an object that stays as it is, only what would block its deletion, or cause it, is taken away.
  const fields = deletes ? ["finalizers"] : claim.letsGo ? ["finalizers", "ownerReferences"] : undefined;
  const goes = ({ path }: ClaimedLeaf): boolean =>
    !fields || (path[0] === "metadata" && fields.includes(path[1] as string));
  const object = withoutLeaves(live, claim, goes, rules);
  return deletes ? { do: "delete", object } : { do: "keep", object, claim: undefined };
}

function withoutLeaves(
  live: JsonObject,
  claim: Claim,
  goes: (leaf: ClaimedLeaf) => boolean,
  rules: UndoRules,
): JsonObject {
  const [edit, staying] = [new Edit(live), claim.leaves.filter((leaf) => !goes(leaf))];
  undo(edit, claim, claim.leaves.filter(goes), staying, rules);
  return edit.object;
}
