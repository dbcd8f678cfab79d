import { PipelineError } from "../../api/errors.ts";
import { setAt } from "../paths/write.ts";
import type { Evaluate } from "../values/context.ts";
import { asList, asMap, asValue } from "../values/convert.ts";
import { argumentAt, type Operators, operand, unary } from "./define.ts";

export const structure: Operators = {
  "@list": unary(asList, (list) => list, "value"),
  "@dict": unary(asMap, (map) => map, "value"),
  "@setField": {
    arity: [2, 2],
    compile(call): Evaluate {
      const path = argumentAt(call, 0);
      if (path.kind !== "path") throw new PipelineError(path.location, "expected a path, such as $.spec.replicas");
      const value = operand(call, 1, asValue);
      return (row, context) =>
        setAt(path.root === "$" ? row : context.element, path, value(row, context), context, row);
    },
  },
};
