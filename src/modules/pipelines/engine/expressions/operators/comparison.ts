import { canEqual, deepEqual } from "../values/compare.ts";
import type { Evaluate } from "../values/context.ts";
import { asList, asNumber } from "../values/convert.ts";
import { compareScalars, compareText } from "../values/text-order.ts";
import { argumentAt, type Operator, type Operators, operand } from "./define.ts";

function equality(whenEqual: boolean): Operator {
  return {
    arity: [2, 2],
    compile(call): Evaluate {
      const { dialect, location } = call;
      const first = call.compile(argumentAt(call, 0));
      const second = call.compile(argumentAt(call, 1));
      return (row, context) => {
        const left = first(row, context);
        const right = second(row, context);
        const isEqual = canEqual(left, dialect) && right !== undefined && deepEqual(left, right, context, location);
        return isEqual === whenEqual;
      };
    },
  };
}

function ordering(holds: (order: number) => boolean): Operator {
  return {
    arity: [2, 2],
    compile(call): Evaluate {
      const { dialect, location } = call;
      const first = call.compile(argumentAt(call, 0));
      const second = call.compile(argumentAt(call, 1));
      const leftSite = { dialect, location: argumentAt(call, 0).location };
      const rightSite = { dialect, location: argumentAt(call, 1).location };
      return (row, context) => {
        const left = first(row, context);
        const right = second(row, context);
        if (dialect.ordersStrings && typeof left === "string" && typeof right === "string") {
          return holds(compareText(left, right, context, location));
        }
        return holds(compareScalars(asNumber(left, leftSite, context), asNumber(right, rightSite, context)));
      };
    },
  };
}

export const comparison: Operators = {
  "@eq": equality(true),
  "@neq": equality(false),
  "@lt": ordering((order) => order < 0),
  "@lte": ordering((order) => order <= 0),
  "@gt": ordering((order) => order > 0),
  "@gte": ordering((order) => order >= 0),
  "@in": {
    arity: [2, 2],
    compile(call): Evaluate {
      const sought = call.compile(argumentAt(call, 0));
      const list = operand(call, 1, asList);
      return (row, context) => {
        const value = sought(row, context);
        const items = list(row, context);
        return canEqual(value, call.dialect) && items.some((item) => deepEqual(value, item, context, call.location));
      };
    },
  },
};
