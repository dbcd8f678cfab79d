/** Finds what a path matches. Lists are visited in order, maps by sorted key, and a value before what it holds. */
import { isJsonObject, isList, type Json, ownValue } from "../../../../../formats/json.ts";
import type { Comparison, Filter, FilterOperand, Member, Path, Step } from "../syntax/tree.ts";
import { isNumber, keysOf } from "../values/access.ts";
import { deepEqual } from "../values/compare.ts";
import { charge, checkDepth, type EvalContext, type Evaluate } from "../values/context.ts";
import { compareScalars, compareText, sortKeys } from "../values/text-order.ts";

/** A key of a map, or an index of a list. */
export type ChildKey = string | number;

export interface PathSearch {
  /** What `$` means in a filter. */
  readonly row: Json;
  readonly context: EvalContext;
  readonly location: string;
}

export function compilePath({ root, steps, location }: Path): Evaluate {
  const fromRow = root === "$";
  if (steps.every(isPlainKey)) {
    const keys = steps.map(({ key }) => key);
    return (row, context) => {
      let value: Json | undefined = fromRow ? row : context.element;
      for (const key of keys) value = isJsonObject(value) ? value[key] : undefined;
      if (value === undefined) context.readMissing = true;
      return value;
    };
  }
  return (row, context) => {
    const value = firstMatch(fromRow ? row : context.element, steps, 0, { row, context, location }, 0);
    if (value === undefined) context.readMissing = true;
    return value;
  };
}

/** No JSON map inherits such a key, so reading it needs no `Object.hasOwn`, which would double the cost. */
function isPlainKey(step: Step): step is Extract<Step, { kind: "key" }> {
  return step.kind === "key" && !(step.key in Object.prototype);
}

export function isMember(step: Step): step is Member {
  return step.kind === "key" || step.kind === "index";
}

function keyOf(member: Member): ChildKey {
  return member.kind === "key" ? member.key : member.index;
}

export function childAt(value: Json | undefined, key: ChildKey): Json | undefined {
  if (typeof key === "string") return isJsonObject(value) ? ownValue(value, key) : undefined;
  return isList(value) ? value.at(key) : undefined;
}

/** `depth` keeps growing inside filters, so that it limits the depth of the whole call stack. */
function firstMatch(
  value: Json | undefined,
  steps: readonly Step[],
  index: number,
  search: PathSearch,
  depth: number,
): Json | undefined {
  const step = steps[index];
  if (step === undefined || value === undefined) return value;
  checkDepth(depth, search.location);
  charge(search.context, 1, search.location);
  if (isMember(step)) return firstMatch(childAt(value, keyOf(step)), steps, index + 1, search, depth + 1);
  const descends = step.kind === "descend";
  const here = descends ? firstMatch(value, steps, index + 1, search, depth) : undefined;
  if (here !== undefined) return here;
  for (const key of selectedKeys(value, step, search)) {
    const child = childAt(value, key);
    if (child === undefined || (step.kind === "filter" && !passes(step.test, child, search, depth + 1))) continue;
    const found = firstMatch(child, steps, descends ? index : index + 1, search, depth + 1);
    if (found !== undefined) return found;
  }
  return undefined;
}

/** The keys or indexes that a step selects. They need not exist, and a filter step's test is not yet applied. */
export function selectedKeys(value: Json | undefined, step: Step, { context, location }: PathSearch): ChildKey[] {
  switch (step.kind) {
    case "key":
    case "index":
      return [keyOf(step)];
    case "union":
      charge(context, step.members.length, location);
      return step.members.map(keyOf);
    case "slice":
      if (!isList(value)) return [];
      charge(context, value.length, location);
      return sliceOf(value.length, step);
    case "wildcard":
    case "descend":
    case "filter":
      if (isJsonObject(value)) return sortKeys(keysOf(value, context, location), context, location);
      if (!isList(value)) return [];
      charge(context, value.length, location);
      return value.map((_, index) => index);
  }
}

function sliceOf(length: number, { start, end, stride }: Extract<Step, { kind: "slice" }>): number[] {
  const [first, past] = stride > 0 ? [0, length] : [length - 1, -1];
  const [lowest, highest] = stride > 0 ? [0, length] : [-1, length - 1];
  const clamp = (bound: number): number => Math.min(Math.max(bound < 0 ? bound + length : bound, lowest), highest);
  const stop = end === undefined ? past : clamp(end);
  const indexes: number[] = [];
  for (let at = start === undefined ? first : clamp(start); (stop - at) * stride > 0; at += stride) indexes.push(at);
  return indexes;
}

export function passes(test: Filter, candidate: Json, search: PathSearch, depth: number): boolean {
  checkDepth(depth, search.location);
  charge(search.context, 1, search.location);
  switch (test.kind) {
    case "and":
      return test.tests.every((part) => passes(part, candidate, search, depth + 1));
    case "or":
      return test.tests.some((part) => passes(part, candidate, search, depth + 1));
    case "not":
      return !passes(test.test, candidate, search, depth + 1);
    case "compare": {
      const left = operandOf(test.left, candidate, search, depth);
      const right = operandOf(test.right, candidate, search, depth);
      return left === undefined || right === undefined ? test.is === "!=" : holds(test.is, left, right, search);
    }
    case "constant":
    case "read":
      return (operandOf(test, candidate, search, depth) ?? false) !== false;
  }
}

function operandOf(operand: FilterOperand, candidate: Json, search: PathSearch, depth: number): Json | undefined {
  if (operand.kind === "constant") return operand.value;
  return firstMatch(operand.root === "@" ? candidate : search.row, operand.steps, 0, search, depth);
}

function holds(is: Comparison, left: Json, right: Json, search: PathSearch): boolean {
  const { context, location } = search;
  switch (is) {
    case "==":
      return deepEqual(left, right, context, location);
    case "!=":
      return !deepEqual(left, right, context, location);
    case "in":
      if (!isList(right)) return false;
      charge(context, right.length, location);
      return right.some((item) => deepEqual(left, item, context, location));
    case "<":
      return order(left, right, search) < 0;
    case "<=":
      return order(left, right, search) <= 0;
    case ">":
      return order(left, right, search) > 0;
    case ">=":
      return order(left, right, search) >= 0;
  }
}

/** `NaN`, which fails every comparison, unless both are numbers or both are strings. */
function order(left: Json, right: Json, { context, location }: PathSearch): number {
  if (typeof left === "string" && typeof right === "string") return compareText(left, right, context, location);
  return isNumber(left) && isNumber(right) ? compareScalars(left, right) : Number.NaN;
}
