/** Evaluates a parsed JSONPath as kubectl does. */
import { isJsonObject, type Json } from "../json.ts";
import { JsonPathError } from "./errors.ts";
import { type Scalar, scalarOf } from "./literal.ts";
import type { Operand, Operator, Slice, Step } from "./parse.ts";

/** Unions and `..` multiply their input, so a short path could otherwise ask for any amount of work. */
const maxVisits = 2_000_000;

interface Budget {
  visits: number;
}

/** As in kubectl, one index out of range leaves the whole path without a match. */
class OutOfRange extends Error {}

export function evaluate(steps: readonly Step[], root: Json): Json[] {
  try {
    return follow(steps, [root], { visits: maxVisits });
  } catch (error) {
    if (error instanceof OutOfRange) return [];
    throw error;
  }
}

function follow(steps: readonly Step[], start: Json[], budget: Budget): Json[] {
  return steps.reduce((values, step) => advance(step, values, budget), start);
}

function countVisits(budget: Budget, visits: number, { offset }: Step): void {
  budget.visits -= visits;
  if (budget.visits < 0) throw new JsonPathError(offset, `the path visits more than ${maxVisits} values`);
}

function advance(step: Step, values: Json[], budget: Budget): Json[] {
  countVisits(budget, values.length + 1, step);
  const counted = (found: readonly Json[]): readonly Json[] => {
    countVisits(budget, found.length, step);
    return found;
  };
  switch (step.take) {
    case "field":
      return values.flatMap((value) => {
        const child = isJsonObject(value) && Object.hasOwn(value, step.name) ? value[step.name] : undefined;
        return child === undefined ? [] : [child];
      });
    case "children":
      return values.flatMap((value) => counted(childrenOf(value)));
    case "descendants":
      return descendants(values, counted);
    case "union":
      return step.branches.flatMap((branch) => counted(follow(branch, values, budget)));
    case "slice": {
      const found: (readonly Json[])[] = [];
      for (const value of values) {
        if (value === null) continue;
        const items = sliceOf(listAt(value, step), step);
        // kubectl stops at the first list that yields nothing.
        if (items.length === 0) break;
        found.push(counted(items).filter((_, index) => index % step.stride === 0));
      }
      return found.flat();
    }
    case "having":
      return values.flatMap((value) => counted(listAt(value, step)).filter((item) => has(item, step.operand, budget)));
    case "where":
      return values.flatMap((value) => counted(listAt(value, step)).filter((item) => passes(item, step, budget)));
  }
}

/** To kubectl, a string is a list of bytes. */
function childrenOf(value: Json): readonly Json[] {
  if (typeof value === "string") return [...Buffer.from(value)];
  if (!isJsonObject(value)) return Array.isArray(value) ? value : [];
  return Object.keys(value)
    .map((key) => ({ bytes: Buffer.from(key), child: value[key] }))
    .sort((left, right) => Buffer.compare(left.bytes, right.bytes))
    .flatMap(({ child }) => (child === undefined ? [] : [child]));
}

/** Every value that has children, parents first. Keeps its own stack, so depth is no danger. */
function descendants(values: readonly Json[], counted: (found: readonly Json[]) => readonly Json[]): Json[] {
  const found: Json[] = [];
  const pending = values.toReversed();
  for (let value = pending.pop(); value !== undefined; value = pending.pop()) {
    const children = typeof value === "string" ? [] : counted(childrenOf(value));
    if (children.length > 0 || (typeof value === "string" && value !== "")) found.push(value);
    for (const child of children.toReversed()) pending.push(child);
  }
  return found;
}

function listAt(value: Json, { offset }: Step): readonly Json[] {
  if (Array.isArray(value)) return value;
  throw new JsonPathError(offset, "this applies to a list, but the value is not one");
}

function sliceOf(list: readonly Json[], { start, end }: Slice): readonly Json[] {
  const fromStart = (index: number): number => (index < 0 ? index + list.length : index);
  const first = fromStart(start);
  const last = end === "next" ? first + 1 : fromStart(end ?? list.length);
  if (first === last) return [];
  if (first < 0 || first > last || last > list.length) throw new OutOfRange();
  return list.slice(first, last);
}

function has(item: Json, operand: Operand, budget: Budget): boolean {
  try {
    return "literal" in operand || follow(operand.steps, [item], budget).length > 0;
  } catch (error) {
    // kubectl counts a subscript that fails as present.
    if (error instanceof OutOfRange || (error instanceof JsonPathError && budget.visits >= 0)) return true;
    throw error;
  }
}

function passes(item: Json, step: Step & { take: "where" }, budget: Budget): boolean {
  const sides: (Scalar | undefined)[] = [];
  for (const operand of [step.left, step.right]) {
    if ("literal" in operand) {
      sides.push(operand.literal);
      continue;
    }
    const [value, ...more] = follow(operand.steps, [item], budget);
    if (value === undefined) return false;
    if (more.length > 0) throw new JsonPathError(step.offset, "each side of a comparison must be a single value");
    sides.push(scalarOf(value));
  }
  const [left, right] = sides;
  if (left === undefined || right === undefined || typeof left !== typeof right) {
    throw new JsonPathError(step.offset, "only two strings, two integers, two fractions or two booleans compare");
  }
  if (typeof left === "string" && typeof right === "string") {
    countVisits(budget, (left.length + right.length) >> 8, step);
    return holds(step.operator, Buffer.compare(Buffer.from(left), Buffer.from(right)));
  }
  if (typeof left === "boolean" && step.operator !== "==" && step.operator !== "!=") {
    throw new JsonPathError(step.offset, "booleans have no order");
  }
  return holds(step.operator, left < right ? -1 : Number(left > right));
}

function holds(operator: Operator, sign: number): boolean {
  if (operator === "!=") return sign !== 0;
  return operator.includes(sign < 0 ? "<" : sign > 0 ? ">" : "=");
}
