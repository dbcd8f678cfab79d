import { canonicalJson, isJsonObject, isList, type Json, type JsonObject } from "../../json.ts";
import { directiveOf } from "./directives.ts";
import { arrange, identityOf, ranks } from "./list-order.ts";
import { type Position, refuse } from "./position.ts";

/** Merges one item of a patch into the item with the same merge key, if the object has one. */
export type MergeItem = (current: JsonObject | undefined, patch: JsonObject, at: Position) => JsonObject;

export interface MergedList {
  readonly items: readonly Json[];
  /** The surviving items and then the new ones, as they stood before being arranged. */
  readonly unarranged: readonly Json[];
}

/** Merges maps by their merge keys, and scalars as a set. */
export function mergeList(
  current: readonly Json[],
  patch: readonly Json[],
  at: Position,
  mergeItem: MergeItem,
): MergedList {
  // The server reads directives only in lists that have a merge key.
  const keyed = (at.schema?.mergeKeys.length ?? 0) > 0;
  const directives = patch.map((item) => (keyed || at.custom ? directiveOf(item, at) : undefined));
  const given = patch.filter((_, index) => directives[index] === undefined);
  const deletions = patch.filter((_, index) => directives[index] === "delete");
  const deleted = ranks(deletions, at);
  // Two patches to one item could undo each other's order on every application.
  if (at.custom && keyed && ranks(given, at).size < given.length) refuse(at, "two items have the same merge keys");
  if (directives.includes("replace")) {
    const items = given.map((item) => (isJsonObject(item) ? mergeItem(undefined, item, at) : item));
    return { items: arrange(items, [], items, at), unarranged: current };
  }
  itemType([...current, ...given], at);
  const kept = current.filter((item) => !deleted.has(identityOf(item, at)));
  const merged = keyed ? [...kept] : [...new Map(kept.map((item) => [identityOf(item, at), item])).values()];
  const indexes = ranks(merged, at);
  for (const item of given) {
    const identity = identityOf(item, at);
    const index = indexes.get(identity) ?? merged.length;
    const existing = merged[index];
    indexes.set(identity, index);
    merged[index] = isJsonObject(item) ? mergeItem(isJsonObject(existing) ? existing : undefined, item, at) : item;
  }
  return { items: arrange(merged, given, kept, at), unarranged: merged };
}

export function withoutScalars(current: readonly Json[], unwanted: readonly Json[]): Json[] {
  const unwantedTexts = new Set(unwanted.map(canonicalJson));
  return current.filter((item) => !unwantedTexts.has(canonicalJson(item)));
}

/** The one type that all items of a merging list must have; `undefined` if there are none. */
export function itemType(items: readonly Json[], at: Position): string | undefined {
  const types = new Set(items.map(typeOf));
  if (types.size > 1 || types.has("null") || types.has("list")) {
    refuse(at, "to merge, the items must be all maps or all scalars of one type", "conflict");
  }
  return [...types][0];
}

export function typeOf(value: Json): string {
  if (value === null) return "null";
  if (isList(value)) return "list";
  return typeof value === "bigint" ? "number" : typeof value;
}
