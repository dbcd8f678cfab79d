/** Sprig's float functions. Its arithmetic is decimal, so `addf 0.1 0.2` is 0.3. */

import type { Budget } from "../../core/budget.ts";
import { define, type FunctionTable, param, variadic } from "../../core/define-function.ts";
import { fault } from "../../core/fault.ts";
import type { TemplateFunction, Value } from "../../core/values.ts";
import { shortestDigits } from "../../fmt/floats.ts";
import { toFloat64 } from "./coercion.ts";

/** `units` × 10^`exponent`. */
interface Decimal {
  readonly units: bigint;
  readonly exponent: number;
}

type Operation = (left: Decimal, right: Decimal) => Decimal;

const quotientPlaces = 16;

function toDecimal(value: Value): Decimal {
  const float = toFloat64(value);
  if (!Number.isFinite(float)) throw fault`cannot compute with an infinity or NaN`;
  const { digits, point } = shortestDigits(Math.abs(float));
  return { units: float < 0 ? -BigInt(digits) : BigInt(digits), exponent: point - digits.length };
}

function shifted(units: bigint, places: number): bigint {
  return places > 0 ? units * 10n ** BigInt(places) : units;
}

function add(left: Decimal, right: Decimal): Decimal {
  const gap = left.exponent - right.exponent;
  return {
    units: shifted(left.units, gap) + shifted(right.units, -gap),
    exponent: Math.min(left.exponent, right.exponent),
  };
}

/** Halves round away from zero. */
function divide(left: Decimal, right: Decimal): Decimal {
  if (right.units === 0n) throw fault`division by zero`;
  const gap = left.exponent - right.exponent + quotientPlaces;
  const doubled = (2n * shifted(left.units, gap)) / shifted(right.units, -gap);
  return { units: (doubled + (doubled < 0n ? -1n : 1n)) / 2n, exponent: -quotientPlaces };
}

function fold(values: readonly Value[], operate: Operation, budget: Budget): number {
  const { units, exponent } = values.map(toDecimal).reduce((left, right) => {
    // Digits pile up with every argument, so each operation is slower than the one before.
    budget.checkTime();
    return operate(left, right);
  });
  return Number(`${units}e${exponent}`);
}

function ofMany(operate: Operation): TemplateFunction {
  return variadic([param.any], param.any, (values, { budget }) => fold(values, operate, budget));
}

/** An infinity in the wanted direction beats NaN, as in Go. */
function extreme(pick: (left: number, right: number) => number, infinity: number): TemplateFunction {
  return variadic([param.any], param.any, (values) => {
    const floats = values.map(toFloat64);
    return floats.includes(infinity) ? infinity : floats.reduce((left, right) => pick(left, right));
  });
}

/** By repeated squaring, so that the rounding errors are Go's. */
function powerOfTen(exponent: number): number {
  let power = 1;
  for (let rest = Math.abs(exponent), square = 10; rest > 0; rest = Math.floor(rest / 2), square *= square) {
    if (rest % 2 === 1) power *= square;
  }
  return exponent < 0 ? 1 / power : power;
}

export const floatFunctions: FunctionTable = {
  float64: define([param.any], ([value]) => toFloat64(value)),
  addf: variadic([], param.any, (values, { budget }) => fold([0, ...values], add, budget)),
  add1f: define([param.any], ([value], { budget }) => fold([value, 1], add, budget)),
  subf: ofMany((left, right) => add(left, { ...right, units: -right.units })),
  mulf: ofMany((left, right) => ({ units: left.units * right.units, exponent: left.exponent + right.exponent })),
  divf: ofMany(divide),
  maxf: extreme(Math.max, Number.POSITIVE_INFINITY),
  minf: extreme(Math.min, Number.NEGATIVE_INFINITY),
  ceil: define([param.any], ([value]) => Math.ceil(toFloat64(value))),
  floor: define([param.any], ([value]) => Math.floor(toFloat64(value))),
  round: variadic([param.any, param.int], param.float64, ([value, places, threshold = 0.5]) => {
    const scale = powerOfTen(places);
    const scaled = toFloat64(value) * scale;
    return (scaled % 1 >= threshold ? Math.ceil(scaled) : Math.floor(scaled)) / scale;
  }),
};
