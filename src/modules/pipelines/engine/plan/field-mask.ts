/** Operations on field masks, which say what a later stage reads of a row. */
import { isJsonObject, type Json, type JsonObject, ownValue } from "../../../../formats/json.ts";
import type { FieldMask } from "../api/types.ts";
import { type MutableMap, putKey } from "../expressions/values/access.ts";
import { deepEqual } from "../expressions/values/compare.ts";
import type { EvalContext } from "../expressions/values/context.ts";

export const shapeOnly: FieldMask = { keys: new Map(), size: 1 };

/** Each stage can multiply a mask's size. A mask larger than this becomes `all`, which is always correct. */
const maxSize = 2048;

function ofKeys(keys: ReadonlyMap<string, FieldMask>): FieldMask {
  let size = 1;
  for (const mask of keys.values()) size += mask === "all" ? 1 : mask.size;
  return size > maxSize ? "all" : { keys, size };
}

export function unionMasks(masks: readonly FieldMask[]): FieldMask {
  if (masks.length === 1) return masks[0] ?? shapeOnly;
  const byKey = new Map<string, FieldMask[]>();
  for (const mask of masks) {
    if (mask === "all") return "all";
    for (const [key, inner] of mask.keys) {
      const others = byKey.get(key);
      if (others === undefined) byKey.set(key, [inner]);
      else others.push(inner);
    }
  }
  return ofKeys(new Map([...byKey].map(([key, inner]) => [key, unionMasks(inner)])));
}

/** The mask of a value whose part at `path` has the given mask. */
export function maskUnder(path: readonly string[], mask: FieldMask): FieldMask {
  return path.reduceRight((inner, key) => ofKeys(new Map([[key, inner]])), mask);
}

/** The mask of the part at `path`, or `undefined` if that part is not read. */
export function maskAt(mask: FieldMask, path: readonly string[]): FieldMask | undefined {
  return path.reduce<FieldMask | undefined>((outer, key) => (outer === "all" ? outer : outer?.keys.get(key)), mask);
}

export function maskIncludes(outer: FieldMask | undefined, inner: FieldMask): boolean {
  if (outer === inner || outer === "all") return true;
  if (outer === undefined || inner === "all") return false;
  for (const [key, part] of inner.keys) if (!maskIncludes(outer.keys.get(key), part)) return false;
  return true;
}

/** Drops the fields that are outside the mask. Returns `map` itself if there are none. */
export function applyMask(map: JsonObject, mask: FieldMask): JsonObject {
  if (mask === "all") return map;
  const kept: MutableMap = {};
  let sameParts = 0;
  for (const [key, inner] of mask.keys) {
    const value = ownValue(map, key);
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
  mask: FieldMask,
  context: EvalContext,
): boolean {
  if (left === right) return true;
  if (left === undefined || right === undefined) return false;
  if (mask === "all" || !isJsonObject(left) || !isJsonObject(right)) return deepEqual(left, right, context, "");
  for (const [key, inner] of mask.keys) {
    if (!equalUnderMask(ownValue(left, key), ownValue(right, key), inner, context)) return false;
  }
  return true;
}
