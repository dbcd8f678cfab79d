/** How much memory a value takes, and how long it is as JSON. */
import { isJsonObject, isList, type Json, stringifyJson } from "../../../../../formats/json.ts";
import { getKey } from "../../expressions/values/access.ts";
import { type Context, charge, checkDepth } from "../../expressions/values/context.ts";

/** An estimate that leaves out whatever `value` shares with the same place in `base`. */
export function bytesBeyond(
  value: Json,
  base: Json | undefined,
  context: Context,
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
    for (const item of value) bytes += 8 + bytesBeyond(item, undefined, context, location, depth + 1);
    return bytes;
  }
  const keys = Object.keys(value);
  charge(context, keys.length, location);
  const twin = isJsonObject(base) ? base : undefined;
  for (const key of keys)
    bytes += 24 + bytesBeyond(value[key] ?? null, twin && getKey(twin, key), context, location, depth + 1);
  return bytes;
}

/** No character takes more than this in JSON, as in `\u0000`. */
const maxBytesPerCharacter = 6;

/** Exact, yet it writes the value out only when that is close, and never walks more than `maxBytes` of it. */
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
