import type { Evaluate } from "../values/context.ts";
import { asBoolean, isNull } from "../values/convert.ts";
import { argumentAt, type Call, type Operator, type Operators, operand, unary } from "./define.ts";

function shortCircuit(decisive: boolean): Operator {
  return {
    arity: [0, Number.POSITIVE_INFINITY],
    compile(call): Evaluate {
      const tests = call.args.map((_, index) => operand(call, index, asBoolean));
      return (row, context) => {
        for (const test of tests) if (test(row, context) === decisive) return decisive;
        return !decisive;
      };
    },
  };
}

/** An argument that may be a missing path without making the enclosing predicate false. */
function optional(call: Call, index: number): Evaluate {
  const evaluate = call.compile(argumentAt(call, index));
  return (row, context) => {
    const { readMissing } = context;
    const value = evaluate(row, context);
    context.readMissing = readMissing;
    return value;
  };
}

function nullTest(whenNull: boolean): Operator {
  return {
    arity: [1, 1],
    compile(call): Evaluate {
      const value = optional(call, 0);
      return (row, context) => isNull(value(row, context)) === whenNull;
    },
  };
}

/** The arguments alternate between conditions and results. An odd last one is the default result. */
function compileCases(call: Call): Evaluate {
  const count = Math.floor(call.args.length / 2);
  const cases = Array.from({ length: count }, (_, index) => ({
    holds: call.predicate(argumentAt(call, 2 * index)),
    result: call.compile(argumentAt(call, 2 * index + 1)),
  }));
  const otherwise = call.compile(argumentAt(call, 2 * count));
  return (row, context) => {
    for (const { holds, result } of cases) if (holds(row, context)) return result(row, context);
    return otherwise(row, context);
  };
}

export const logic: Operators = {
  "@and": shortCircuit(false),
  "@or": shortCircuit(true),
  "@not": unary(asBoolean, (value) => !value),
  "@bool": unary(asBoolean, (value) => value),
  "@cond": { arity: [2, 3], compile: compileCases },
  "@switch": { arity: [1, Number.POSITIVE_INFINITY], compile: compileCases },
  "@exists": nullTest(false),
  "@isnil": nullTest(true),
  "@sqlbool": {
    arity: [1, 1],
    compile(call): Evaluate {
      const value = optional(call, 0);
      return (row, context) => asBoolean(value(row, context) ?? false, call);
    },
  },
  "@definedOr": {
    arity: [1, Number.POSITIVE_INFINITY],
    compile(call): Evaluate {
      const choices = call.args.map((_, index) => optional(call, index));
      return (row, context) => {
        for (const choice of choices) {
          const value = choice(row, context);
          if (!isNull(value)) return value;
        }
        return null;
      };
    },
  },
};
