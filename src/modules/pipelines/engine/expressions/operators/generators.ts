import { timestamp } from "../../../../../formats/time.ts";
import { EvaluationError, RowLimitError } from "../../api/errors.ts";
import { charge, type Evaluate } from "../values/context.ts";
import { asInteger } from "../values/convert.ts";
import { binary, type Operators, operand } from "./define.ts";

const stepsToPrintTime = 16;

export const generators: Operators = {
  "@now": {
    arity: [0, 0],
    compile({ location }): Evaluate {
      return (_, context) => {
        charge(context, stepsToPrintTime, location);
        return timestamp(context.nowMs());
      };
    },
  },
  "@rnd": binary(asInteger, (least, most, { dialect, location }, context) => {
    const choices = most - least + (dialect.randomIncludesMax ? 1 : 0);
    if (choices < 1) throw new EvaluationError(location, "there is no integer between the bounds");
    return least + Math.floor(context.random() * choices);
  }),
  "@range": {
    arity: ({ range }) => (range === "between" ? [2, 2] : [1, 1]),
    compile(call): Evaluate {
      const { dialect, limits, location } = call;
      const isCount = dialect.range === "count";
      const first = isCount ? (): number => 1 : operand(call, 0, asInteger);
      const bound = operand(call, isCount ? 0 : 1, asInteger);
      return (row, context) => {
        const start = first(row, context);
        const length = Math.max(bound(row, context) - (isCount ? 0 : start), 0);
        if (length > limits.rangeItems)
          throw new RowLimitError(location, `the range has more than ${limits.rangeItems} items`);
        charge(context, length, location);
        return Array.from({ length }, (_, index) => start + index);
      };
    },
  },
};
