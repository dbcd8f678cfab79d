/** Go's rules for passing a value to a function. */

import { type Fault, fault, shown } from "../core/fault.ts";
import { anyType, Integer, int, type Parameter, typeOf, type Value } from "../core/values.ts";
import { fitsInt64 } from "../fmt/parse-numbers.ts";
import type { Numeral } from "../syntax/tree.ts";
import type { Callable, MaybeValue } from "./frame.ts";

export function checkCount({ parameters: { length }, rest }: Callable, count: number): void {
  if (count === length || (count > length && rest !== undefined)) return;
  const wanted = `${rest === undefined ? "" : "at least "}${length} argument${length === 1 ? "" : "s"}`;
  throw fault`takes ${shown(wanted)}, not ${shown(count)}`;
}

/** An absent value may stand for a nil map or list, but an explicit null fits only a parameter of any type. */
export function convert(value: MaybeValue, parameter: Parameter<unknown>, index: number): unknown {
  const converted = value === null && parameter.type !== anyType ? undefined : parameter.accept(value ?? null);
  if (converted === undefined) throw mismatch(value, parameter.type, index);
  return converted;
}

function mismatch(value: MaybeValue, type: string, index: number): Fault {
  const actual = describe(value);
  const hint = type === "int" && (actual === "int64" || actual === "float64") ? "; convert it with int" : "";
  return fault`argument ${shown(index + 1)} must be ${shown(type)}, not ${shown(actual + hint)}`;
}

/** Names the type and never the value. */
export function describe(value: MaybeValue): string {
  return value === undefined ? "an absent value" : value === null ? "null" : typeOf(value);
}

/** A written number takes the type that is wanted if it can do so exactly, and otherwise its natural one. */
export function numberAs({ natural, whole, float }: Numeral, type: string): Value {
  if (type === "float64") return float;
  if (whole !== undefined) {
    if (type === "uint32" && whole >= 0n) return new Integer(type, BigInt.asUintN(32, whole));
    if (type === "int64" && fitsInt64(whole)) return whole;
    if (natural === "int" || (type === "int" && fitsInt64(whole))) return int(whole);
  }
  if (natural === undefined) throw fault`the number is too large for an int`;
  return float;
}
