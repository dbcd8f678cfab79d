/**
 * The parts of a value that something later reads. A map of demands asks for those keys and for the fact that the value
 * is a map; a value that is not one is wanted whole. Two rows that agree on a demand are interchangeable to its reader.
 */
import { isJsonObject, type Json, type JsonObject } from "../../../../formats/json.ts";
import type { FieldMask } from "../contract/types.ts";
import { getKey, type MutableMap, putKey } from "../expressions/values/access.ts";
import { deepEqual } from "../expressions/values/compare.ts";
import type { Context } from "../expressions/values/context.ts";

export const shapeOnly: FieldMask = { keys: new Map(), size: 1 };

/** Stages can multiply a demand. Asking for everything instead is always correct. */
const maxSize = 2048;

function ofKeys(keys: ReadonlyMap<string, FieldMask>): FieldMask {
  let size = 1;
  for (const demand of keys.values()) size += demand === "all" ? 1 : demand.size;
  return size > maxSize ? "all" : { keys, size };
}

export function unionMasks(demands: readonly FieldMask[]): FieldMask {
  if (demands.length === 1) return demands[0] ?? shapeOnly;
  const byKey = new Map<string, FieldMask[]>();
  for (const demand of demands) {
    if (demand === "all") return "all";
    for (const [key, inner] of demand.keys) {
      const others = byKey.get(key);
      if (others === undefined) byKey.set(key, [inner]);
      else others.push(inner);
    }
  }
  return ofKeys(new Map([...byKey].map(([key, inner]) => [key, unionMasks(inner)])));
}

/** The demand on a value whose part at `path` is demanded so. */
export function maskUnder(path: readonly string[], demand: FieldMask): FieldMask {
  return path.reduceRight((inner, key) => ofKeys(new Map([[key, inner]])), demand);
}

/** The demand on the part at `path`, if there is any. */
export function maskAt(demand: FieldMask, path: readonly string[]): FieldMask | undefined {
  return path.reduce<FieldMask | undefined>((outer, key) => (outer === "all" ? outer : outer?.keys.get(key)), demand);
}

export function maskIncludes(outer: FieldMask | undefined, inner: FieldMask): boolean {
  if (outer === inner || outer === "all") return true;
  if (outer === undefined || inner === "all") return false;
  for (const [key, part] of inner.keys) if (!maskIncludes(outer.keys.get(key), part)) return false;
  return true;
}

/** The least map that agrees with this one on the demand. It is `map` itself if that has nothing more. */
export function applyMask(map: JsonObject, demand: FieldMask): JsonObject {
  if (demand === "all") return map;
  const kept: MutableMap = {};
  let sameParts = 0;
  for (const [key, inner] of demand.keys) {
    const value = getKey(map, key);
    if (value === undefined) continue;
    const part = isJsonObject(value) ? applyMask(value, inner) : value;
    putKey(kept, key, part);
    if (part === value) sameParts += 1;
  }
  return sameParts === Object.keys(map).length ? map : kept;
}

export function equalUnderMask(
  left: Json | undefined,
  right: Json | undefined,
  demand: FieldMask,
  context: Context,
): boolean {
  if (left === right) return true;
  if (left === undefined || right === undefined) return false;
  if (demand === "all" || !isJsonObject(left) || !isJsonObject(right)) return deepEqual(left, right, context, "");
  for (const [key, inner] of demand.keys) {
    if (!equalUnderMask(getKey(left, key), getKey(right, key), inner, context)) return false;
  }
  return true;
}
