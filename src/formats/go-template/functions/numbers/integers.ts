/** Sprig's integer functions. Arithmetic wraps around at 64 bits. */
import type { Budget } from "../../core/budget.ts";
import { define, type FunctionTable, param, variadic } from "../../core/define-function.ts";
import { fault } from "../../core/fault.ts";
import { Integer, int, type Parameter, Slice, type TemplateFunction, type Value } from "../../core/values.ts";
import { fitsInt64, maxInt64, minInt64, parseDigits } from "../../fmt/parse-numbers.ts";
import { printValue } from "../../fmt/print.ts";
import { toInt64 } from "./coercion.ts";

type Operation = (left: bigint, right: bigint) => bigint;

const exactInt: Parameter<bigint> = {
  type: "int",
  accept: (value) => (value instanceof Integer && value.type === "int" ? value.value : undefined),
};

function fold(values: readonly Value[], operate: Operation): bigint {
  return values.map(toInt64).reduce((left, right) => BigInt.asIntN(64, operate(left, right)));
}

function ofTwo(operate: Operation): TemplateFunction {
  return define([param.any, param.any], (values) => fold(values, operate));
}

function ofMany(operate: Operation): TemplateFunction {
  return variadic([param.any], param.any, (values) => fold(values, operate));
}

function nonZero(divisor: bigint): bigint {
  if (divisor === 0n) throw fault`division by zero`;
  return divisor;
}

/** From `start` up or down to just before `stop`; empty if `step` leads away from it. */
function integerRange(start: bigint, stop: bigint, step: bigint, budget: Budget): bigint[] {
  if ((stop - start) * step <= 0n) return [];
  const count = Number((stop - start - (step > 0n ? 1n : -1n)) / step) + 1;
  budget.reserveEntries(count);
  return Array.from({ length: count }, (_, index) => start + BigInt(index) * step);
}

function towards(start: bigint, end: bigint): bigint {
  return end < start ? -1n : 1n;
}

/** As the shell's `seq`: `last`, `first last` or `first step last`. */
function sequence(bounds: readonly bigint[], budget: Budget): bigint[] {
  const last = bounds.at(-1);
  if (last === undefined || bounds.length > 3) return [];
  const [first = 1n, step = towards(first, last)] = bounds.slice(0, -1);
  return integerRange(first, BigInt.asIntN(64, last + towards(first, last)), step, budget);
}

function extreme(beats: (next: bigint, best: bigint) => boolean): TemplateFunction {
  return ofMany((best, next) => (beats(next, best) ? next : best));
}

const largest = extreme((next, best) => next > best);

export const integerFunctions: FunctionTable = {
  int: define([param.any], ([value]) => int(toInt64(value))),
  int64: define([param.any], ([value]) => toInt64(value)),
  atoi: define([param.string], ([text]) => {
    const whole = parseDigits(text, "") ?? 0n;
    return int(fitsInt64(whole) ? whole : whole < 0n ? minInt64 : maxInt64);
  }),
  toDecimal: define([param.any], ([value], { budget }) => {
    const whole = parseDigits(printValue(value, budget), "0o") ?? 0n;
    return fitsInt64(whole) ? whole : 0n;
  }),
  add: variadic([], param.any, (values) => fold([0n, ...values], (left, right) => left + right)),
  add1: define([param.any], ([value]) => BigInt.asIntN(64, toInt64(value) + 1n)),
  sub: ofTwo((left, right) => left - right),
  mul: ofMany((left, right) => left * right),
  div: ofTwo((left, right) => left / nonZero(right)),
  mod: ofTwo((left, right) => left % nonZero(right)),
  max: largest,
  biggest: largest,
  min: extreme((next, best) => next < best),
  until: define(
    [exactInt],
    ([stop], { budget }) => new Slice(integerRange(0n, stop, towards(0n, stop), budget).map(int), "int"),
  ),
  untilStep: define(
    [exactInt, exactInt, exactInt],
    (args, { budget }) => new Slice(integerRange(...args, budget).map(int), "int"),
  ),
  seq: variadic([], exactInt, (bounds, { budget }) => sequence(bounds, budget).join(" ")),
  randInt: define([exactInt, exactInt], ([low, high], { randomBytes }) => {
    if (high <= low) throw fault`the second argument must be greater than the first`;
    // With 128 bits to divide, the bias of taking a remainder is below 2^-64.
    return int(low + (BigInt(`0x${Buffer.from(randomBytes(16)).toString("hex")}`) % (high - low)));
  }),
};
