/** Converts an operand to a boolean, number, string, list or map, by the dialect's rules. */
import { isJsonObject, isList, type Json, type JsonObject } from "../../../../../formats/json.ts";
import type { Dialect } from "../../api/dialect.ts";
import { EvaluationError } from "../../api/errors.ts";
import { isNumber, typeOf } from "./access.ts";
import { charge, chargeText, type EvalContext } from "./context.ts";
import { serialize } from "./serialize.ts";

/** Where in the pipeline an operand is written, and in which dialect. */
export interface CallSite {
  readonly dialect: Dialect;
  readonly location: string;
}

/** A string or list is charged by its length, which pays for one pass over it. */
export type Convert<T> = (value: Json | undefined, site: CallSite, context: EvalContext) => T;
export type Numeric = number | bigint;

export function mismatch(expected: string, value: Json | undefined, { location }: CallSite): EvaluationError {
  return new EvaluationError(location, `expected ${expected}, got ${typeOf(value)}`);
}

export function isNull(value: Json | undefined): value is null | undefined {
  return value === null || value === undefined;
}

export function asValue(value: Json | undefined): Json {
  return value ?? null;
}

export function asBoolean(value: Json | undefined, site: CallSite): boolean {
  if (typeof value === "boolean") return value;
  if (isNull(value) && site.dialect.toleratesNull) return false;
  if (site.dialect.coercesBooleans) {
    if (isNumber(value)) return Number(value) !== 0;
    if (value === "true" || value === "false" || value === "") return value === "true";
  }
  throw mismatch("a boolean", value, site);
}

const decimal = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?$/;
const integer = /^[+-]?\d+$/;

export function asNumber(value: Json | undefined, site: CallSite, context: EvalContext): Numeric {
  if (isNumber(value)) return value;
  if (typeof value !== "string") throw mismatch("a number", value, site);
  chargeText(context, value.length, site.location);
  const number = decimal.test(value) ? Number(value) : Number.NaN;
  if (!Number.isFinite(number))
    throw new EvaluationError(site.location, "expected a number, got a string that is not one");
  return Number.isSafeInteger(number) || !integer.test(value) ? number : BigInt(value);
}

export function asInteger(value: Json | undefined, site: CallSite, context: EvalContext): number {
  const number = Number(asNumber(value, site, context));
  if (Number.isSafeInteger(number)) return number;
  const got = Number.isInteger(number) ? "one beyond 2^53" : "a fraction";
  throw new EvaluationError(site.location, `expected an integer, got ${got}`);
}

export function asText(value: Json | undefined, site: CallSite, context: EvalContext): string {
  if (isNull(value)) {
    if (site.dialect.toleratesNull) return "";
  } else if (typeof value !== "object") {
    const text = String(value);
    chargeText(context, text.length, site.location);
    return text;
  } else if (site.dialect.convertsLoosely) {
    return serialize(value, context, site.location);
  }
  throw mismatch("a string", value, site);
}

export function asList(value: Json | undefined, site: CallSite, context: EvalContext): readonly Json[] {
  if (isNull(value) && site.dialect.toleratesNull) return [];
  if (!isList(value)) throw mismatch("a list", value, site);
  charge(context, value.length, site.location);
  return value;
}

export function asMap(value: Json | undefined, site: CallSite): JsonObject {
  if (!isJsonObject(value)) throw mismatch("a map", value, site);
  return value;
}
