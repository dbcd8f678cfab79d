/** Computes the JSON Patch or the merge patch between two objects. */
import { fieldMapOf, isJsonObject, isList, type Json, type JsonObject, ownValue, sameJson } from "../json.ts";
import { checkDepth } from "./errors.ts";
import { escapeKey, maxOperations } from "./json-patch-operations.ts";

/** The `add`, `remove` and `replace` operations that turn `from` into `to`, never more than the API server accepts. */
export function jsonPatchBetween(from: Json, to: Json): JsonObject[] {
  checkDepth(from, "the object");
  checkDepth(to, "the result");
  return operationsAt("", from, to);
}

function operationsAt(path: string, from: Json | undefined, to: Json | undefined): JsonObject[] {
  if (from === to) return [];
  if (from === undefined) return [{ op: "add", path, value: to }];
  if (to === undefined) return [{ op: "remove", path }];
  let operations: JsonObject[] | undefined;
  if (isJsonObject(from) && isJsonObject(to)) operations = betweenMaps(path, from, to);
  else if (isList(from) && isList(to)) operations = betweenLists(path, from, to);
  else if (sameJson(from, to)) operations = [];
  return operations && operations.length <= maxOperations ? operations : [{ op: "replace", path, value: to }];
}

function betweenMaps(path: string, from: JsonObject, to: JsonObject): JsonObject[] {
  const keys = new Set([...Object.keys(from), ...Object.keys(to)]);
  return [...keys].flatMap((key) => operationsAt(`${path}/${escapeKey(key)}`, ownValue(from, key), ownValue(to, key)));
}

/** Items are paired from the start, leaving out a common tail, so one insertion or removal is one operation. */
function betweenLists(path: string, from: readonly Json[], to: readonly Json[]): JsonObject[] {
  let paired = Math.min(from.length, to.length);
  const grown = to.length - from.length;
  for (let back = -1; grown !== 0 && paired > 0 && sameJson(from.at(back), to.at(back)); back -= 1) paired -= 1;
  const changes = to.slice(0, paired + Math.max(grown, 0)).flatMap((item, index) => {
    return operationsAt(`${path}/${index}`, index < paired ? from[index] : undefined, item);
  });
  const removals = Array.from({ length: -grown }, () => ({ op: "remove", path: `${path}/${paired}` }));
  return [...changes, ...removals];
}

/** The merge patch that turns `from` into `to`. The format cannot write a null, so a field that becomes null goes. */
export function mergePatchBetween(from: JsonObject, to: JsonObject): JsonObject {
  checkDepth(from, "the object");
  checkDepth(to, "the result");
  return changedFields(from, to);
}

function changedFields(from: JsonObject, to: JsonObject): JsonObject {
  const changes = new Map<string, Json>();
  for (const key of fieldMapOf(from).keys()) if (ownValue(to, key) === undefined) changes.set(key, null);
  for (const [key, after] of fieldMapOf(to)) {
    const before = ownValue(from, key);
    if (before === after) continue;
    if (isJsonObject(before) && isJsonObject(after)) {
      const inner = changedFields(before, after);
      if (Object.keys(inner).length > 0) changes.set(key, inner);
    } else if (!sameJson(before ?? null, after)) changes.set(key, after);
  }
  return Object.fromEntries(changes);
}
