/** Equality, keys and order of values. Each charges its work to the context, and throws `RowLimitError` at `location`. */
import { isList, type Json, ownValue } from "../../../../../formats/json.ts";
import type { Dialect } from "../../api/dialect.ts";
import { isNumber, keysOf } from "./access.ts";
import { charge, chargeText, checkDepth, type EvalContext } from "./context.ts";
import { serialize } from "./serialize.ts";
import { compareScalars, sortKey } from "./text-order.ts";

/** Strings up to this length are compared without a charge, since that costs no more than one step. */
const freeCharacters = 256;

/** Key order does not count, numbers are compared by value, and null equals null. Shared parts are not walked. */
export function deepEqual(left: Json, right: Json, context: EvalContext, location: string, depth = 0): boolean {
  if (typeof left === "string") {
    if (left.length > freeCharacters && typeof right === "string" && left.length === right.length) {
      chargeText(context, left.length, location);
    }
    return left === right;
  }
  if (left === right) return true;
  if (typeof left !== "object" || typeof right !== "object" || left === null || right === null) {
    return isNumber(left) && isNumber(right) && left <= right && left >= right;
  }
  checkDepth(depth, location);
  if (isList(left)) {
    if (!isList(right) || left.length !== right.length) return false;
    charge(context, left.length, location);
    return left.every((item, index) => deepEqual(item, right[index] ?? null, context, location, depth + 1));
  }
  if (isList(right)) return false;
  const keys = keysOf(left, context, location);
  if (keys.length !== keysOf(right, context, location).length) return false;
  return keys.every((key) => {
    const other = ownValue(right, key);
    return other !== undefined && deepEqual(left[key] ?? null, other, context, location, depth + 1);
  });
}

/** Whether `@eq` can hold with this on one side. */
export function canEqual(value: Json | undefined, dialect: Dialect): value is Json {
  return value !== undefined && (value !== null || dialect.nullsAreEqual);
}

/** A map key that two values share exactly when they are `deepEqual`. Nearly every string is its own key. */
export function valueKey(value: Json, context: EvalContext, location: string): string {
  if (typeof value === "string" && !value.startsWith("\0")) return value;
  return `\0${serialize(value, context, location, allDigits)}`;
}

/** A large double must be spelled as the `bigint` that it equals. */
function allDigits(value: number): string {
  return String(Number.isInteger(value) && !Number.isSafeInteger(value) ? BigInt(value) : value);
}

/** A join index key that two values share exactly when `@eq` holds. A value that equals nothing has none. */
export function indexKey(
  value: Json | undefined,
  dialect: Dialect,
  context: EvalContext,
  location: string,
): string | undefined {
  return canEqual(value, dialect) ? valueKey(value, context, location) : undefined;
}

/** A total order: numbers by value, then strings by code point, then all else by canonical JSON. Stable. */
export function sortValues(values: readonly Json[], context: EvalContext, location: string): Json[] {
  charge(context, values.length, location);
  const ranked = values.map((value) => {
    if (isNumber(value)) return { value, rank: 0, key: value };
    if (typeof value === "string") return { value, rank: 1, key: sortKey(value, context, location) };
    return { value, rank: 2, key: sortKey(serialize(value, context, location, allDigits), context, location) };
  });
  return ranked
    .sort((left, right) => left.rank - right.rank || compareScalars(left.key, right.key))
    .map(({ value }) => value);
}
