/**
 * Whether a value fits the keywords of one node, junctors aside. `undefined` wherever a server might answer either way.
 */
import type { Json } from "../../../../formats/json.ts";
import type { Schema } from "../../api/schema.ts";
import { allValid, conforms, type Verdict } from "../../schema/validate.ts";
import { formatOf, rangeOf } from "./formats.ts";

/** `isExact`: it comes from a rule, and so has the plain meaning of its keywords. */
export type Test = Schema & { readonly isExact?: boolean };

/** Keywords that are judged here, or by the caller. */
const elsewhere: Schema = Object.fromEntries(
  ["format", "items", "properties", "additionalProperties", "allOf", "anyOf", "oneOf", "not"].map((name) => [
    name,
    undefined,
  ]),
);

export function opposite(verdict: Verdict): Verdict {
  return verdict === undefined ? undefined : !verdict;
}

export function fits(value: Json, test: Test): Verdict {
  if (typeof value === "number" && !test.isExact && mayBeTruncated(value, test)) return undefined;
  return allValid([
    conforms(value, { ...test, ...elsewhere }),
    fitsFormat(value, test),
    !isFarFromAMultiple(value, test),
  ]);
}

/** The server allows for rounding, so a near miss stays undecided. */
function isFarFromAMultiple(value: Json, { multipleOf }: Test): boolean {
  const times = typeof value === "number" && multipleOf ? Math.abs(value / Number(multipleOf)) : 0;
  return times < 1e4 && Math.abs(times - Math.round(times)) > 0.01;
}

function fitsFormat(value: Json, test: Test): Verdict {
  if (typeof value !== "string") return value === null || conforms(value, rangeOf(test) ?? {}) || undefined;
  const format = formatOf(test);
  if (!format || conforms(value, { pattern: format.sufficient })) return true;
  return conforms(value, { pattern: format.necessary }) === false ? false : undefined;
}

/** The server cuts a fraction off a bound to compare it with an integer, and off a value to look it up in an enum. */
function mayBeTruncated(value: number, test: Test): boolean {
  const { minimum, maximum, multipleOf, exclusiveMinimum, exclusiveMaximum } = test;
  if (hasUnfitBound({ ...test, format: undefined })) return true;
  if (!Number.isInteger(value)) return test.enum?.includes(Math.trunc(value)) === true;
  const within = (round: (bound: number) => number): Verdict =>
    conforms(value, {
      ...{ exclusiveMinimum, exclusiveMaximum },
      ...{ minimum: round(Number(minimum ?? -Infinity)), maximum: round(Number(maximum ?? Infinity)) },
    });
  return !Number.isInteger(Number(multipleOf ?? 1)) || within(Math.trunc) !== within(Number);
}

/** Some servers refuse every number where the node's own type or format cannot hold a bound. */
export function hasUnfitBound(schema: Schema): boolean {
  const isWhole = schema.type === "integer" || schema["x-kubernetes-int-or-string"] === true;
  if ((schema.multipleOf ?? 1) <= 0) return true;
  return [schema.minimum, schema.maximum, schema.multipleOf]
    .map((bound) => Number(bound ?? 0))
    .some(
      (bound) =>
        (isWhole && (!Number.isInteger(bound) || Math.abs(bound) >= 2 ** 63)) ||
        !conforms(bound, rangeOf(schema) ?? {}),
    );
}
