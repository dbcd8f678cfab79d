import { fieldMapOf, isJsonObject, isList, type Json, type JsonObject, withoutNulls } from "../../json.ts";
import { directiveOf, hasDirective, parseMapPatch, withoutDirectiveMaps } from "./directives.ts";
import { arrange, checkAgainstOrder } from "./list-order.ts";
import { itemType, type MergedList, mergeList, typeOf, withoutScalars } from "./merge-list.ts";
import { descend, type Position, refuse } from "./position.ts";

/**
 * The API server's merge, oddities included, up to the point where it decodes the result. What it takes from the patch
 * unmerged (a new list item, a replaced list or map) keeps its nulls and directives until then.
 */
export function mergeBuiltIn(current: JsonObject | undefined, patch: JsonObject, at: Position): JsonObject {
  if (current === undefined) return patch;
  const directive = directiveOf(patch, at);
  if (directive === "delete") return {};
  if (directive === "replace") return Object.fromEntries([...fieldMapOf(patch)].filter(([key]) => key !== "$patch"));

  const { values, retained, orders, deletions } = parseMapPatch(patch, at);
  const fields = new Map([...fieldMapOf(current)].filter(([key]) => retained?.has(key) ?? true));
  const put = (key: string, value: Json | undefined): void => {
    if (value === undefined) fields.delete(key);
    else fields.set(key, value);
  };
  for (const [key, order] of orders) put(key, mergeInOrder(fields.get(key), values.get(key), order, descend(at, key)));
  for (const [key, value] of values) {
    if (!orders.has(key)) put(key, mergeValue(fields.get(key), value, descend(at, key)));
  }
  for (const [key, value] of deletions) put(key, deleteFrom(fields.get(key), value, descend(at, key)));
  return Object.fromEntries(fields);
}

function mergeValue(current: Json | undefined, patch: Json, at: Position): Json | undefined {
  if (patch === null) return undefined;
  if (isJsonObject(current) && isJsonObject(patch)) {
    return at.schema?.strategies.includes("replace") ? patch : mergeBuiltIn(current, patch, at);
  }
  if (isList(current) && isList(patch)) return mergeOrReplace(current, patch, at).items;
  const fresh = withoutNulls(patch);
  return hasDirective(fresh) ? undefined : withoutDirectiveMaps(fresh);
}

function mergeOrReplace(current: readonly Json[], patch: readonly Json[], at: Position): MergedList {
  if (!at.schema?.strategies.includes("merge")) return { items: patch, unarranged: current };
  return mergeList(current, patch, at, mergeBuiltIn);
}

function mergeInOrder(
  current: Json | undefined,
  patch: Json | undefined,
  order: readonly Json[],
  at: Position,
): Json | undefined {
  if (patch !== undefined && !isList(patch)) refuse(at, "$setElementOrder applies only to a list");
  if (current !== undefined && !isList(current)) refuse(at, "$setElementOrder applies only to a list", "conflict");
  if (patch !== undefined && patch.length > 0) checkAgainstOrder(patch, order, at);
  if (current === undefined && patch === undefined) return undefined;
  if (itemType([...(current ?? []), ...(patch ?? [])], at) === undefined) {
    refuse(at, "$setElementOrder has no items to order", "conflict");
  }
  if (current === undefined) return arrange(withoutDirectiveMaps(patch ?? []) as readonly Json[], order, [], at);
  if (patch === undefined) return arrange(current, order, current, at);
  const { items, unarranged } = mergeOrReplace(current, patch, at);
  // The server merges in place, so new items fill the room that deleted ones left and count as having been there.
  const keyed = (at.schema?.mergeKeys.length ?? 0) > 0;
  return arrange(items, order, keyed ? unarranged.slice(0, current.length) : current, at);
}

/** On anything but scalars the server reads `$deleteFromPrimitiveList` as a plain patch that cannot add the field. */
function deleteFrom(current: Json | undefined, unwanted: Json, at: Position): Json | undefined {
  if (unwanted === null || current === undefined) return undefined;
  if (typeOf(current) !== typeOf(unwanted)) return current;
  if (!isList(current) || !isList(unwanted)) return mergeValue(current, unwanted, at);
  if (itemType([...current, ...unwanted], at) !== "object") return withoutScalars(current, unwanted);
  return mergeList(current, unwanted, at, mergeBuiltIn).items;
}
