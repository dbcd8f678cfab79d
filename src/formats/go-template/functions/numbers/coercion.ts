/** How Sprig's arithmetic reads any value as a number. Whatever it cannot read is 0. */

import { integerOf, type Value } from "../../core/values.ts";
import { fitsInt64, minInt64, parseFloat64, parseInteger } from "../../fmt/parse-numbers.ts";

export function toInt64(value: Value): bigint {
  if (typeof value === "boolean") return BigInt(value);
  if (typeof value === "number") {
    // Go leaves a float out of range to the processor; this is what amd64 gives.
    return Math.abs(value) < 2 ** 63 ? BigInt(Math.trunc(value)) : minInt64;
  }
  if (typeof value !== "string") return BigInt.asIntN(64, integerOf(value) ?? 0n);
  const whole = parseInteger(value.replace(/\.0+$/, ""));
  return whole !== undefined && fitsInt64(whole) ? whole : 0n;
}

export function toFloat64(value: Value): number {
  if (typeof value === "number" || typeof value === "boolean") return Number(value);
  return typeof value === "string" ? (parseFloat64(value) ?? 0) : Number(integerOf(value) ?? 0n);
}
