/** Orders the items of a merged list as the API server does. */
import { canonicalJson, isJsonObject, type Json, ownValue } from "../../json.ts";
import { hasDirective } from "./directives.ts";
import { type Position, refuse } from "./position.ts";

/** Equal for two items exactly when a merge treats them as one: a scalar's value, or a map's merge keys. */
export function identityOf(item: Json, at: Position): string {
  const keys = at.schema?.mergeKeys ?? [];
  if (keys.length === 0) {
    if (typeof item === "object" && item !== null) refuse(at, "the list has no merge key, so can only be replaced");
    return canonicalJson(item);
  }
  if (!isJsonObject(item)) refuse(at, "each item must be a map");
  const values = keys.map((key) => {
    const given = ownValue(item, key);
    const value = at.custom ? (given ?? ownValue(at.schema?.keyDefaults ?? {}, key)) : given;
    if (value === undefined) refuse(at, `an item lacks the merge key ${key}`);
    if (typeof value === "object" && value !== null) refuse(at, `the merge key ${key} must be a scalar`);
    return value;
  });
  return canonicalJson(values);
}

/**
 * Puts the items that `wanted` names in its order, and threads the others between them: one of those goes ahead of a
 * named item only if it was ahead in `before`. So a new item follows the item named before it, or leads the list.
 */
export function arrange(
  items: readonly Json[],
  wanted: readonly Json[],
  before: readonly Json[],
  at: Position,
): Json[] {
  const wantedRanks = ranks(wanted, at);
  const ranksBefore = ranks(before, at);
  const entries = items.map((item): Entry => {
    const identity = identityOf(item, at);
    return { item, wanted: wantedRanks.get(identity), before: ranksBefore.get(identity) };
  });
  const named = sortGroup(
    entries.filter((entry) => entry.wanted !== undefined),
    inWantedOrder,
  );
  const others = sortGroup(
    entries.filter((entry) => entry.wanted === undefined),
    inFormerOrder,
  );
  const arranged: Json[] = [];
  let next = 0;
  for (const entry of named) {
    for (let other = others[next]; other !== undefined && wasAhead(other, entry); other = others[++next]) {
      arranged.push(other.item);
    }
    arranged.push(entry.item);
  }
  return [...arranged, ...others.slice(next).map((entry) => entry.item)];
}

interface Entry {
  readonly item: Json;
  readonly wanted: number | undefined;
  readonly before: number | undefined;
}

function wasAhead(left: Entry, right: Entry): boolean {
  return left.before !== undefined && right.before !== undefined && left.before < right.before;
}

/** A `$patch: delete` that came in with a new item, and so deleted nothing, goes last. */
function sortGroup(entries: readonly Entry[], sort: (entries: readonly Entry[]) => Entry[]): Entry[] {
  const isUnusedDelete = ({ item }: Entry): boolean => hasDirective(item) && item.$patch === "delete";
  return [...sort(entries.filter((entry) => !isUnusedDelete(entry))), ...entries.filter(isUnusedDelete)];
}

function inWantedOrder(entries: readonly Entry[]): Entry[] {
  return entries.toSorted((a, b) => (a.wanted ?? 0) - (b.wanted ?? 0));
}

/** Up to this length the server's sort is an insertion sort. */
const shortList = 20;

/**
 * New items get here only under an empty `$setElementOrder`. The server's sort then ranks each both before and after
 * every other item, and the outcome is followed here for short lists only.
 */
function inFormerOrder(entries: readonly Entry[]): Entry[] {
  if (entries.length > shortList) return entries.toSorted((a, b) => (a.before ?? -1) - (b.before ?? -1));
  const sorted: Entry[] = [];
  for (const entry of entries) {
    const stop = sorted.findLastIndex(
      (other) => other.before !== undefined && entry.before !== undefined && other.before <= entry.before,
    );
    sorted.splice(stop + 1, 0, entry);
  }
  return sorted;
}

/** Items that share an identity, such as one port under two protocols, share the rank of the first. */
export function ranks(items: readonly Json[], at: Position): Map<string, number> {
  const found = new Map<string, number>();
  for (const [index, item] of items.entries()) {
    const identity = identityOf(item, at);
    if (!found.has(identity)) found.set(identity, index);
  }
  return found;
}

/** The items that a patch sets must all be in its `$setElementOrder`, in the same order. */
export function checkAgainstOrder(patch: readonly Json[], order: readonly Json[], at: Position): void {
  if (order.length === 0) return;
  const identities = order.map((item) => identityOf(item, at));
  let next = 0;
  for (const item of patch) {
    if (hasDirective(item) && item.$patch === "delete") continue;
    // The server gives up once the order is used up, even if only a directive is left.
    if (hasDirective(item) && (at.custom || next < order.length)) continue;
    next = hasDirective(item) ? 0 : identities.indexOf(identityOf(item, at), next) + 1;
    if (next === 0) refuse(at, "$setElementOrder must name the items of the patch, in the same order");
  }
}
