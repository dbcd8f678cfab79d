/** Finds a value that passes some single-keyword tests and fails others, or proves that there is none. */
import { RE2JS } from "re2js";
import { type Json, stringifyJson } from "../../../../formats/json.ts";
import { ownField } from "../../api/path.ts";
import { type Found, stringIn } from "./automata.ts";
import { fits, type Test } from "./fits.ts";
import { formatOf } from "./formats.ts";

export interface Constraint {
  readonly test: Test;
  readonly passes: boolean;
}

/** Without `value`, there may be one, but none was found. A list or an object comes empty, with the size to fill. */
export interface Solution {
  readonly value?: Json;
  readonly size?: number;
}

type Solver = (constraints: readonly Constraint[]) => Solution | undefined;

const maxPeriod = 360;
const solvers: Readonly<Record<string, readonly Solver[]>> = {
  string: [aString],
  integer: [anInteger],
  number: [aNumber],
  boolean: [aBoolean],
  array: [aList],
  object: [anObject],
  "int-or-string": [anInteger, aString],
};
const solutions = new Map<string, Solution | undefined>();

/** `undefined` proves that no value of the type, other than null, meets the constraints. */
export function solve(type: string, constraints: readonly Constraint[]): Solution | undefined {
  const key = `${type} ${constraints.map(stringifyJson).sort()}`;
  if (!solutions.has(key)) {
    const all = ownField(solvers, type) ?? [aString, aNumber, aBoolean, aList, anObject];
    const found = all.flatMap((solver) => solver(constraints) ?? []);
    solutions.set(key, found.find(({ value }) => value !== undefined) ?? found[0]);
  }
  return solutions.get(key);
}

/** The candidates must stand for all values of their type. */
function firstOf(candidates: Iterable<Json>, constraints: readonly Constraint[]): Solution | undefined {
  let solution: Solution | undefined;
  for (const value of candidates) {
    let isSure = true;
    const isPossible = constraints.every(({ test, passes }) => {
      const fit = fits(value, test);
      isSure &&= fit !== undefined;
      return fit !== !passes;
    });
    if (isPossible && isSure) return { value };
    if (isPossible) solution = {};
  }
  return solution;
}

function aBoolean(constraints: readonly Constraint[]): Solution | undefined {
  return firstOf([false, true], constraints);
}

/** The numbers at which some test changes its answer. */
function cutsOf(constraints: readonly Constraint[]): number[] {
  const named = constraints.flatMap(({ test }) => [test.minimum, test.maximum, ...(test.enum ?? [])]);
  return [0, ...named.filter((one) => typeof one === "number" || typeof one === "bigint").map(Number)];
}

function factorsOf(constraints: readonly Constraint[]): number[] {
  return constraints.flatMap(({ test }) => (test.multipleOf ? [Number(test.multipleOf)] : []));
}

function smallestFirst(numbers: readonly number[]): number[] {
  return [...new Set(numbers)].sort((a, b) => Math.abs(a) - Math.abs(b) || b - a);
}

function anInteger(constraints: readonly Constraint[]): Solution | undefined {
  const factors = factorsOf(constraints);
  const period = factors.reduce((product, factor) => product * Math.ceil(factor), 1);
  const reach = Math.min(period, maxPeriod) + 1;
  const near = cutsOf(constraints).flatMap((cut) => [
    ...Array.from({ length: 2 * reach + 1 }, (_, index) => Math.round(cut) + index - reach),
    ...factors.flatMap((factor) => [-1, 0, 1].map((step) => (Math.round(cut / factor) + step) * factor)),
  ]);
  const isComplete = period <= maxPeriod && near.every((one) => Math.abs(one) <= Number.MAX_SAFE_INTEGER);
  return firstOf(smallestFirst(near.filter(Number.isSafeInteger)), constraints) ?? (isComplete ? undefined : {});
}

function aNumber(constraints: readonly Constraint[]): Solution | undefined {
  const whole = anInteger(constraints);
  if (whole?.value !== undefined) return whole;
  const around = cutsOf(constraints).flatMap((cut) => [cut, Math.floor(cut) - 1, Math.trunc(cut), Math.ceil(cut) + 1]);
  const cuts = [...new Set(around)].sort((a, b) => a - b);
  const between = cuts.flatMap((cut, index) => [cut, cut + Math.min(1, (cuts[index + 1] ?? Infinity) - cut) / 2]);
  const factors = factorsOf(constraints);
  const steps = factors.flatMap((factor) => cuts.flatMap((cut) => [cut + factor, cut + factor / 2, cut - factor]));
  return (
    firstOf(smallestFirst([...between, ...steps]), constraints) ?? whole ?? (factors.length === 0 ? undefined : {})
  );
}

/** The range of sizes that the constraints allow, and the constraints that are not about size. */
function sizesIn(
  constraints: readonly Constraint[],
  noun: "Length" | "Items" | "Properties",
): { least: number; most: number; rest: Constraint[] } {
  const sizes = { least: 0, most: Infinity, rest: [] as Constraint[] };
  for (const constraint of constraints) {
    const [min, max] = [constraint.test[`min${noun}`], constraint.test[`max${noun}`]];
    const bound = Number(min ?? max);
    if (min === undefined && max === undefined) sizes.rest.push(constraint);
    else if ((min !== undefined) === constraint.passes)
      sizes.least = Math.max(sizes.least, bound + Number(!constraint.passes));
    else sizes.most = Math.min(sizes.most, bound - Number(!constraint.passes));
  }
  return sizes;
}

function sized(value: Json, { least, most, rest }: ReturnType<typeof sizesIn>): Solution | undefined {
  const solution = least <= most ? firstOf([value], rest) : undefined;
  return solution && { ...solution, size: least };
}

function aList(constraints: readonly Constraint[]): Solution | undefined {
  return sized([], sizesIn(constraints, "Items"));
}

function anObject(constraints: readonly Constraint[]): Solution | undefined {
  return sized({}, sizesIn(constraints, "Properties"));
}

function aString(constraints: readonly Constraint[]): Solution | undefined {
  const isText = (one: Json): one is string => typeof one === "string";
  const choices = constraints.find(({ test, passes }) => passes && test.enum)?.test.enum;
  if (choices) return firstOf(choices.filter(isText), constraints);
  const { least, most, rest } = sizesIn(constraints, "Length");
  const patternOf = ({ test, passes }: Constraint, isSure: boolean): string | undefined => {
    const words = test.enum?.filter(isText).map((word) => RE2JS.quote(word));
    if (words?.length) return `^(?:${words.join("|")})$`;
    return test.pattern ?? formatOf(test)?.[passes === isSure ? "sufficient" : "necessary"];
  };
  const aboutOtherTypes = rest.filter((constraint) => patternOf(constraint, true) === undefined);
  if (least > most || !firstOf([""], aboutOtherTypes)) return undefined;
  const search = (isSure: boolean): Found => {
    const patterns = (passes: boolean): string[] =>
      rest.flatMap((constraint) => (constraint.passes === passes ? (patternOf(constraint, isSure) ?? []) : []));
    return stringIn({ matching: patterns(true), avoiding: patterns(false), minLength: least, maxLength: most });
  };
  const possible = search(false);
  if (possible === "none") return undefined;
  const found = rest.some(({ test }) => formatOf(test)) ? search(true) : possible;
  return typeof found === "string" ? {} : { value: found.text };
}
