/** Decides what to make of one target object, native or view, from what its rows want and what we wrote before. */
import { covers, isJsonObject, type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import type { FieldPath } from "../engine/contract.ts";
import { Edit } from "./edit.ts";
import { childAt, isEmpty, isUnder, type Leaf, leavesGap, leavesOf, type Path, valueAt } from "./leaves.ts";
import { keyed, unkeyed } from "./metadata-lists.ts";

export type Digest = (value: Json | undefined) => string;

export interface ClaimedLeaf {
  readonly path: Path;
  readonly digest: string;
  /** Of what the server made of the value, if that differs. */
  readonly stored?: string;
}

/** What a controller has written to an object. */
export interface Claim {
  readonly type: "Updater" | "Patcher";
  readonly created: boolean;
  /** The digest of the whole row. */
  readonly row: string;
  readonly leaves: readonly ClaimedLeaf[];
  /** Maps and lists that were there, empty, before a Patcher wrote in them. An empty selector is not an absent one. */
  readonly empties?: readonly Path[];
}

export interface Rules {
  readonly type: Claim["type"];
  readonly byPosition: boolean;
  readonly digest: Digest;
  /** Its status is someone else's, unless the row has one. */
  readonly hasStatus: boolean;
  /** How many levels of maps stay when they become empty. A server may demand a `spec`. */
  readonly keptDepth: number;
  /** Fields that the pipeline copies from the very kind that it writes. */
  readonly copied: readonly FieldPath[];
}

export type Plan =
  | { readonly do: "nothing" }
  /** A Patcher never creates its object. */
  | { readonly do: "wait" }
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
  /** The object as the rows saw it. What they copy from it is its own, even if it has changed since. */
  readonly seen?: JsonObject;
  /** Write the whole row, though it has not changed. */
  readonly rewrite?: boolean;
  /** For a Patcher: keep the leaves that its rows no longer have, and keep claiming them. */
  readonly sparesLeaves?: boolean;
}

export function planTarget(situation: Situation, rules: Rules): Plan {
  const { live, wanted, claim, seen, rewrite, sparesLeaves } = situation;
  if (wanted === undefined)
    return live === undefined || claim === undefined ? { do: "nothing" } : retract(live, claim, rules);
  const { type, digest } = rules;
  if (live === undefined && type === "Patcher") return { do: "wait" };
  const row = digest(wanted);
  const produced = new Map(leavesOf(view(wanted, type), rules.byPosition).map((leaf) => [keyOf(leaf), leaf]));
  const earlier = new Map(claim?.leaves.map((leaf) => [keyOf(leaf), leaf]));
  const stale = claim?.leaves.filter((leaf) => !produced.has(keyOf(leaf))) ?? [];
  const spares = sparesLeaves === true && type === "Patcher" && stale.length > 0;

  const rewrites = type === "Updater" && (rewrite || claim?.row !== row);
  const isInPlace = ({ path }: { path: Path }): boolean => !rewrites || path[0] === "metadata";
  const current = view(live ?? {}, type);
  const edit = new Edit(rewrites ? rewritten(current, wanted, rules) : current);
  if (!spares) takeAway(edit, { ...claim, type, leaves: stale.filter(isInPlace) }, rules);
  const ours = [...produced].filter(
    ([key, leaf]) =>
      type === "Updater" ||
      (earlier.has(key) ? !isFilledList(leaf, edit.object, rules) : !isTheirs(leaf, edit.object, seen, rules)),
  );
  const leaves = ours.map(([key, leaf]): ClaimedLeaf => {
    const [before, own] = [earlier.get(key), digest(leaf.value)];
    const unchanged = before?.digest === own ? before : undefined;
    if (isInPlace(leaf)) put(edit, leaf, unchanged, digest);
    return unchanged ?? { path: leaf.path, digest: own };
  });

  // Spared leaves keep their places, since the order is that in which they can be taken out of lists.
  const all = spares
    ? [...new Map([...earlier, ...leaves.map((leaf) => [keyOf(leaf), leaf] as const)]).values()]
    : leaves;
  const next = {
    type,
    leaves: all,
    empties: type === "Patcher" ? emptiesUnder(all, current, claim) : undefined,
    row: spares && claim ? claim.row : row,
    created: live === undefined || claim?.created === true,
  };
  if (live === undefined) return { do: "create", object: wanted, claim: next };
  return { do: "keep", object: type === "Updater" ? unkeyed(edit.object) : edit.object, claim: next };
}

function emptiesUnder(leaves: readonly ClaimedLeaf[], live: JsonObject, claim: Claim | undefined): Path[] | undefined {
  const known = new Set(claim?.empties?.map((path) => keyOf({ path })));
  const ours = new Set(claim?.leaves.map(keyOf));
  const found = new Map<string, Path>();
  for (const leaf of leaves) {
    let parent: Json | undefined = live;
    for (const [index, step] of leaf.path.slice(0, -1).entries()) {
      parent = childAt(parent, step);
      if (known.size === 0 && !isEmpty(parent)) continue;
      const path = leaf.path.slice(0, index + 1);
      const key = keyOf({ path });
      if (known.has(key) || (isEmpty(parent) && !ours.has(key))) found.set(key, path);
    }
  }
  return found.size > 0 ? [...found.values()] : undefined;
}

function keyOf({ path }: { readonly path: Path }): string {
  return JSON.stringify(path);
}

function rewritten(
  { apiVersion, kind, metadata, status }: JsonObject,
  wanted: JsonObject,
  { hasStatus }: Rules,
): JsonObject {
  return { apiVersion, kind, ...(hasStatus && status !== undefined && { status }), ...wanted, metadata };
}

/** A value that we have written before may since have gained defaults, or have been spelt in the server's way. */
function put(edit: Edit, { path, value }: Leaf, unchanged: ClaimedLeaf | undefined, digest: Digest): void {
  const found = valueAt(edit.object, path);
  const isOpenEnded = unchanged !== undefined || value === null || (isJsonObject(value) && isEmpty(value));
  if (isOpenEnded ? covers(found, value) : found !== undefined && sameJson(found, value)) return;
  if (unchanged?.stored !== undefined && unchanged.stored === digest(found)) return;
  if (value === null) edit.remove(path, path.length);
  else if (!leavesGap(edit.object, path)) edit.set(path, value);
}

function view(object: JsonObject, type: Claim["type"]): JsonObject {
  return type === "Updater" ? keyed(object) : object;
}

/**
 * A Patcher repeats some of what its object already says: the name of a list item that it adds to, or all of it when
 * it copies the object. That was never ours, and taking it away would break the object.
 */
function isTheirs(
  { path, value }: Leaf,
  live: JsonObject,
  seen: JsonObject | undefined,
  { copied, byPosition }: Rules,
): boolean {
  const found = valueAt(live, path);
  const says = (object: JsonObject): boolean =>
    valueAt(object, path) !== undefined && sameJson(valueAt(object, path), value);
  if (isEmpty(value) && (isJsonObject(value) ? isJsonObject(found) : byPosition && Array.isArray(found))) return true;
  if (copied.some((field) => isUnder(path, field)) && says(seen ?? live)) return true;
  return path.some((step) => typeof step === "number") && says(live);
}

/** By position a list never shrinks, so one that we wrote empty is theirs who have put items in it. */
function isFilledList({ path, value }: Leaf, live: JsonObject, { byPosition }: Rules): boolean {
  const found = byPosition && Array.isArray(value) ? valueAt(live, path) : undefined;
  return Array.isArray(found) && found.length > 0;
}

function retract(live: JsonObject, claim: Claim, rules: Rules): Plan {
  const edit = new Edit(view(live, claim.type));
  if (claim.type === "Patcher") {
    takeAway(edit, claim, rules);
    return { do: "keep", object: edit.object, claim: undefined };
  }
  const leaves = claim.leaves.filter(({ path }) => path[0] === "metadata" && path[1] === "finalizers");
  takeAway(edit, { ...claim, leaves }, rules);
  const object = unkeyed(edit.object);
  return claim.created ? { do: "delete", object } : { do: "keep", object, claim: undefined };
}

/** The last first, so that taking an item out of a list moves none that is still to go. */
function takeAway(
  edit: Edit,
  { type, leaves, empties = [] }: Pick<Claim, "type" | "leaves" | "empties">,
  { digest, keptDepth }: Rules,
): void {
  const claimed = new Set(
    leaves.flatMap(({ path }) => path.map((_, depth) => keyOf({ path: path.slice(0, depth + 1) }))),
  );
  for (const { path, digest: written, stored } of leaves.toReversed()) {
    // An item that keeps another's fields needs its name.
    const item =
      path.at(-1) === "name" && typeof path.at(-2) === "number" ? valueAt(edit.object, path.slice(0, -1)) : undefined;
    if (isJsonObject(item) && Object.keys(item).some((key) => !claimed.has(keyOf({ path: path.with(-1, key) }))))
      continue;
    const found = digest(valueAt(edit.object, path));
    const isOurKey = type === "Updater" && path[0] === "metadata" && path.length === 3;
    if (!isOurKey && found !== written && found !== stored) continue;
    const depths = empties.filter((empty) => isUnder(path, empty)).map(({ length }) => length);
    edit.remove(path, Math.max(path[0] === "spec" ? keptDepth : path[0] === "metadata" ? 1 : 0, ...depths));
  }
}

/** `claim` with what the server made of our values, so that its defaults and spellings are not taken for drift. */
export function asStored(claim: Claim, wanted: JsonObject, reply: JsonObject, digest: Digest): Claim {
  const [ours, theirs] = [view(wanted, claim.type), view(reply, claim.type)];
  const leaves = claim.leaves.map((leaf) => {
    const { path, digest: written } = leaf;
    const [value, found] = [valueAt(ours, path), valueAt(theirs, path)];
    if (value === undefined) return leaf;
    // It was never sent, so its absence is not the server's doing.
    if (leavesGap(theirs, path)) return { path, digest: written };
    // A map may hold others' keys, which must never come to count as ours.
    const isLoose = claim.type === "Updater" || value === null || isJsonObject(found);
    const agrees = isLoose ? covers(found, value) : found !== undefined && sameJson(found, value);
    return { path, digest: written, stored: agrees ? undefined : digest(found) };
  });
  return { ...claim, leaves };
}

/** `claim` with fewer, shorter paths: each stands for all that the row has under it. */
export function coarsened(claim: Claim, wanted: JsonObject, maxDepth: number, digest: Digest): Claim {
  const row = view(wanted, claim.type);
  const leaves = new Map<string, ClaimedLeaf>();
  for (const leaf of claim.leaves) {
    const path = leaf.path.slice(0, maxDepth);
    const key = JSON.stringify(path);
    if (path.length > 0 && !leaves.has(key))
      leaves.set(key, leaf.path.length <= maxDepth ? leaf : { path, digest: digest(valueAt(row, path)) });
  }
  return { ...claim, leaves: [...leaves.values()], empties: claim.empties?.filter(({ length }) => length < maxDepth) };
}
