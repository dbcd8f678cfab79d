/** How much memory a value takes, and how long it is as JSON. */
import { isJsonObject, isList, type Json, ownValue, stringifyJson } from "../../../../../formats/json.ts";
import { charge, checkDepth, type EvalContext } from "../../expressions/values/context.ts";

/** Estimates the memory of `value`, except the parts that it shares with the same place in `base`. */
export function unsharedBytes(
  value: Json,
  base: Json | undefined,
  context: EvalContext,
  location: string,
  depth = 0,
): number {
  if (value === base) return 0;
  if (typeof value === "string") return 32 + value.length;
  if (typeof value !== "object" || value === null) return 0;
  checkDepth(depth, location);
  let bytes = 56;
  if (isList(value)) {
    charge(context, value.length, location);
    for (const item of value) bytes += 8 + unsharedBytes(item, undefined, context, location, depth + 1);
    return bytes;
  }
  const keys = Object.keys(value);
  charge(context, keys.length, location);
  const baseMap = isJsonObject(base) ? base : undefined;
  for (const key of keys)
    bytes += 24 + unsharedBytes(value[key] ?? null, baseMap && ownValue(baseMap, key), context, location, depth + 1);
  return bytes;
}

/** No character takes more than this in JSON, as in `\u0000`. */
const maxBytesPerCharacter = 6;

/** The answer is exact. The value is serialized only if it is near the limit, and at most `maxBytes` are walked. */
export function fitsAsJson(value: Json, maxBytes: number, location: string): boolean {
  const least = leastBytes(value, maxBytes, location, 0);
  if (least > maxBytes) return false;
  return least * maxBytesPerCharacter <= maxBytes || Buffer.byteLength(stringifyJson(value)) <= maxBytes;
}

function leastBytes(value: Json, maxBytes: number, location: string, depth: number): number {
  if (typeof value === "string") return value.length + 2;
  if (typeof value !== "object" || value === null) return String(value).length;
  checkDepth(depth, location);
  let bytes = 1;
  if (isList(value)) {
    for (const item of value) {
      bytes += 1 + leastBytes(item, maxBytes - bytes, location, depth + 1);
      if (bytes > maxBytes) break;
    }
    return bytes;
  }
  for (const key of Object.keys(value)) {
    const inner = value[key];
    if (inner !== undefined) bytes += key.length + 4 + leastBytes(inner, maxBytes - bytes, location, depth + 1);
    if (bytes > maxBytes) break;
  }
  return bytes;
}
