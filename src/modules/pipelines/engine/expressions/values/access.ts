/** Reads and builds JSON values, treating `__proto__` as an ordinary key. */
import { isList, type Json, type JsonObject } from "../../../../../formats/json.ts";
import { charge, chargeText, checkDepth, type EvalContext } from "./context.ts";

export type MutableMap = Record<string, Json | undefined>;

export function isNumber(value: Json | undefined): value is number | bigint {
  return typeof value === "number" || typeof value === "bigint";
}

export function putKey(map: MutableMap, key: string, value: Json): void {
  if (key !== "__proto__") map[key] = value;
  else Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
}

/** Listing the keys of a large map costs several times as much as reading as many items of a list. */
const stepsPerKey = 3;

/** The keys of a map, except those whose value is `undefined`, which JSON does not have. */
export function keysOf(map: JsonObject, context: EvalContext, location: string): string[] {
  const keys = Object.keys(map);
  charge(context, keys.length * stepsPerKey, location);
  for (const key of keys) if (map[key] === undefined) return keys.filter((other) => map[other] !== undefined);
  return keys;
}

/** A shallow copy that the caller may change. */
export function copyOf(map: JsonObject, context: EvalContext, location: string): MutableMap {
  charge(context, Object.keys(map).length * stepsPerKey, location);
  return { ...map };
}

/** For messages, such as `a list`. */
export function typeOf(value: Json | undefined): string {
  if (value === undefined) return "a missing path";
  if (value === null) return "null";
  if (typeof value === "object") return isList(value) ? "a list" : "a map";
  return isNumber(value) ? "a number" : `a ${typeof value}`;
}

/** Charges for a value as if it were written out, with a shared part counted each time it appears. */
export function chargeValue(value: Json, context: EvalContext, location: string, depth = 0): void {
  if (typeof value === "string") chargeText(context, value.length, location);
  if (typeof value !== "object" || value === null) return;
  checkDepth(depth, location);
  if (isList(value)) {
    charge(context, value.length, location);
    for (const item of value) chargeValue(item, context, location, depth + 1);
    return;
  }
  for (const key of keysOf(value, context, location)) {
    chargeText(context, key.length, location);
    chargeValue(value[key] ?? null, context, location, depth + 1);
  }
}
