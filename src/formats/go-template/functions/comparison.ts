/** Go's `eq`, `lt` and the other comparisons. Integers of any type compare only with each other. */
import type { Budget } from "../core/budget.ts";
import { define, type FunctionTable, param, variadic } from "../core/define-function.ts";
import { type Fault, fault, shown } from "../core/fault.ts";
import { integerOf, isNil, Opaque, type TemplateFunction, typeOf, type Value } from "../core/values.ts";
import { deepEqual } from "./collections/deep-equal.ts";

function unwrapInteger(value: Value): Value {
  return integerOf(value) ?? value;
}

function incomparable(left: Value, right: Value): Fault {
  return fault`cannot compare ${shown(typeOf(left))} with ${shown(typeOf(right))}`;
}

function equal(first: Value, second: Value, budget: Budget): boolean {
  const [left, right] = [unwrapInteger(first), unwrapInteger(second)];
  if (left === null || right === null) return isNil(left) && isNil(right);
  if (typeof left !== typeof right) throw incomparable(first, second);
  if (typeof left !== "object") return deepEqual(left, right, budget);
  if (left instanceof Opaque && right instanceof Opaque)
    return left.type.startsWith("*") ? left === right : deepEqual(left, right, budget);
  if (left.constructor !== right.constructor || !(isNil(left) || isNil(right))) throw incomparable(first, second);
  return isNil(left) && isNil(right);
}

function less(first: Value, second: Value): boolean {
  const [left, right] = [unwrapInteger(first), unwrapInteger(second)];
  if (typeof left === "bigint" && typeof right === "bigint") return left < right;
  if (typeof left === "number" && typeof right === "number") return left < right;
  if (typeof left === "string" && typeof right === "string") return left < right;
  throw incomparable(first, second);
}

function comparing(test: (left: Value, right: Value, budget: Budget) => boolean): TemplateFunction {
  return define([param.any, param.any], ([left, right], { budget }) => test(left, right, budget));
}

export const comparisonFunctions: FunctionTable = {
  eq: variadic([param.any, param.any], param.any, ([left, ...others], { budget }) =>
    others.some((right) => equal(left, right, budget)),
  ),
  ne: comparing((left, right, budget) => !equal(left, right, budget)),
  lt: comparing(less),
  le: comparing((left, right, budget) => less(left, right) || equal(left, right, budget)),
  gt: comparing((left, right, budget) => !less(left, right) && !equal(left, right, budget)),
  ge: comparing((left, right) => !less(left, right)),
};
