import type { Json } from "../../../../../formats/json.ts";
import { EvaluationError } from "../../api/errors.ts";
import { partsOf } from "../syntax/analysis.ts";
import type { Expression } from "../syntax/tree.ts";
import type { EvalContext, Evaluate } from "../values/context.ts";
import { asNumber, type CallSite, type Numeric } from "../values/convert.ts";
import { aggregate, binary, type Operator, type Operators, operand, unary } from "./define.ts";

/** Rejects NaN, infinities, and numbers too large to be exact. */
function safeNumber(result: Numeric, { location }: CallSite): number {
  const number = Number(result);
  if (Math.abs(number) <= Number.MAX_SAFE_INTEGER) return number === 0 ? 0 : number;
  throw new EvaluationError(location, "the result is beyond 2^53, where numbers are not exact");
}

function isInteger(value: Numeric): boolean {
  return typeof value === "bigint" || Number.isInteger(value);
}

type Combine = (left: Numeric, right: Numeric, site: CallSite) => number;

function exactOperation(
  real: (left: number, right: number) => number,
  whole: (left: bigint, right: bigint) => bigint,
): Combine {
  return (left, right, site) => {
    if (typeof left === "number" && typeof right === "number") return safeNumber(real(left, right), site);
    const areIntegers = isInteger(left) && isInteger(right);
    return safeNumber(areIntegers ? whole(BigInt(left), BigInt(right)) : real(Number(left), Number(right)), site);
  };
}

const add = exactOperation(
  (a, b) => a + b,
  (a, b) => a + b,
);
const subtract = exactOperation(
  (a, b) => a - b,
  (a, b) => a - b,
);
const multiply = exactOperation(
  (a, b) => a * b,
  (a, b) => a * b,
);
const remainder = exactOperation(
  (a, b) => a % b,
  (a, b) => a % b,
);
const quotient = exactOperation(
  (a, b) => (a - (a % b)) / b,
  (a, b) => a / b,
);

function asDivisor(value: Json | undefined, site: CallSite, context: EvalContext): Numeric {
  const divisor = asNumber(value, site, context);
  if (Number(divisor) === 0) throw new EvaluationError(site.location, "division by zero");
  return divisor;
}

const floatPreserving = new Set("@add @sub @mul @div @neg @abs @sum @min @max @cond @switch @definedOr".split(" "));

/** JavaScript cannot tell `2.0` from `2`, so whether a value is a float is inferred from its expression. */
function isFloat(tree: Expression): boolean {
  if (tree.kind === "literal") return typeof tree.value === "number" && !Number.isInteger(tree.value);
  if (tree.kind !== "operator") return tree.kind === "list" && tree.items.some(isFloat);
  return tree.name === "@float" || (floatPreserving.has(tree.name) && partsOf(tree).some(isFloat));
}

function fold(combine: Combine): Operator {
  return {
    arity: [2, Number.POSITIVE_INFINITY],
    compile(call): Evaluate {
      const first = operand(call, 0, asNumber);
      const rest = call.args.slice(1).map((_, index) => operand(call, index + 1, asNumber));
      return (row, context) => {
        let result = first(row, context);
        for (const next of rest) result = combine(result, next(row, context), call);
        return result;
      };
    },
  };
}

function unaryMath(apply: (value: number) => number): Operator {
  return unary(asNumber, (value, site) => safeNumber(apply(Number(value)), site));
}

function extreme(isBetter: (value: Numeric, best: Numeric) => boolean): Operator {
  return aggregate(asNumber, (values) =>
    values.length === 0 ? null : values.reduce((best, value) => (isBetter(value, best) ? value : best)),
  );
}

export const arithmetic: Operators = {
  "@add": fold(add),
  "@mul": fold(multiply),
  "@sub": binary(asNumber, subtract),
  "@mod": {
    arity: [2, 2],
    compile(call): Evaluate {
      const dividend = operand(call, 0, asNumber);
      const divisor = operand(call, 1, asDivisor);
      return (row, context) => remainder(dividend(row, context), divisor(row, context), call);
    },
  },
  "@div": {
    arity: [2, 2],
    compile(call): Evaluate {
      const dividend = operand(call, 0, asNumber);
      const divisor = operand(call, 1, asDivisor);
      const truncates = call.dialect.truncatesIntegerDivision && !call.args.some(isFloat);
      return (row, context) => {
        const left = dividend(row, context);
        const right = divisor(row, context);
        if (truncates && isInteger(left) && isInteger(right)) return quotient(left, right, call);
        return safeNumber(Number(left) / Number(right), call);
      };
    },
  },
  "@abs": unaryMath(Math.abs),
  "@ceil": unaryMath(Math.ceil),
  "@floor": unaryMath(Math.floor),
  "@neg": unaryMath((value) => -value),
  "@float": unaryMath((value) => value),
  "@int": unary(asNumber, (value, site) => {
    if (typeof value === "bigint") return value;
    if (!Number.isInteger(value) && !site.dialect.convertsLoosely) {
      throw new EvaluationError(site.location, "expected an integer, got a fraction; use @floor or @ceil");
    }
    return safeNumber(Math.trunc(value), site);
  }),
  "@sum": aggregate(asNumber, (values, site) => values.reduce((sum, value) => add(sum, value, site), 0)),
  "@min": extreme((value, best) => value < best),
  "@max": extreme((value, best) => value > best),
};
