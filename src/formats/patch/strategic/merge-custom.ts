import { fieldMapOf, isJsonObject, isList, type Json, type JsonObject } from "../../json.ts";
import { directiveOf, parseMapPatch } from "./directives.ts";
import { arrange, checkAgainstOrder } from "./list-order.ts";
import { mergeList, withoutScalars } from "./merge-list.ts";
import { descend, type Position, refuse } from "./position.ts";

/**
 * The merge for kinds that have none on the server. Whatever the patch adds is itself merged into nothing, so its
 * directives are obeyed at every depth, none reaches the result, and a second application changes nothing.
 */
export function mergeCustom(current: JsonObject | undefined, patch: JsonObject, at: Position): JsonObject {
  const directive = directiveOf(patch, at);
  if (directive === "delete") return {};
  if (directive === "replace") return mergeCustom(undefined, { ...patch, $patch: undefined }, at);

  const { values, retained, orders, deletions } = parseMapPatch(patch, at);
  const fields = new Map([...fieldMapOf(current ?? {})].filter(([key]) => retained?.has(key) ?? true));
  for (const key of new Set([...values.keys(), ...orders.keys(), ...deletions.keys()])) {
    const inner = descend(at, key);
    const [before, value, order, unwanted] = [fields.get(key), values.get(key), orders.get(key), deletions.get(key)];
    let after = value === undefined ? before : mergeValue(before, value, inner);
    if (order !== undefined) after = reorder(after, { before, patch: value, order }, inner);
    if (unwanted !== undefined) after = deleteFrom(after, unwanted, inner);
    if (after === undefined) fields.delete(key);
    else fields.set(key, after);
  }
  return Object.fromEntries(fields);
}

function mergeValue(current: Json | undefined, patch: Json, at: Position): Json | undefined {
  if (isJsonObject(patch)) {
    if (isJsonObject(current)) return mergeCustom(current, patch, at);
    return directiveOf(patch, at) === "delete" ? undefined : mergeCustom(undefined, patch, at);
  }
  if (!isList(patch)) return patch ?? undefined;
  if (!at.schema?.strategies.includes("merge")) return replacement(patch, at);
  const { items } = mergeList(isList(current) ? current : [], patch, at, mergeCustom);
  const onlyDeletes = patch.length > 0 && patch.every((item) => directiveOf(item, at) === "delete");
  return onlyDeletes && !isList(current) ? current : items;
}

function replacement(patch: readonly Json[], at: Position): Json[] {
  return patch.flatMap((item): Json[] => {
    const directive = directiveOf(item, at);
    // Carrying on would replace the list with the rest of the patch, and so delete every item.
    if (directive === "delete") refuse(at, "the list has no merge key, so $patch: delete cannot pick an item");
    if (directive === "replace") return [];
    if (isJsonObject(item)) return [mergeCustom(undefined, item, at)];
    return [isList(item) ? replacement(item, at) : item];
  });
}

interface Reordering {
  readonly before: Json | undefined;
  readonly patch: Json | undefined;
  readonly order: readonly Json[];
}

function reorder(list: Json | undefined, { before, patch, order }: Reordering, at: Position): Json | undefined {
  if (isList(patch)) checkAgainstOrder(patch, order, at);
  if (list === undefined || list === null || order.length === 0) return list;
  if (!isList(list)) refuse(at, "$setElementOrder applies only to a list", "conflict");
  return arrange(list, order, isList(before) ? before : [], at);
}

function deleteFrom(list: Json | undefined, unwanted: Json, at: Position): Json | undefined {
  if (!isList(unwanted) || unwanted.some((item) => typeof item === "object")) {
    refuse(at, "$deleteFromPrimitiveList needs a list of scalars");
  }
  return isList(list) ? withoutScalars(list, unwanted) : list;
}
