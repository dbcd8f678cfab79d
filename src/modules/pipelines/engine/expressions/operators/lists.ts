import { isJsonObject, isList, type Json } from "../../../../../formats/json.ts";
import { stepCost } from "../syntax/analysis.ts";
import { keysOf } from "../values/access.ts";
import { countCharacters } from "../values/code-points.ts";
import { charge, type EvalContext, type Evaluate } from "../values/context.ts";
import { asList, asNumber, type CallSite, isNull, mismatch } from "../values/convert.ts";
import { argumentAt, type Call, type Operand, type Operator, type Operators, operand, unary } from "./define.ts";

function withFunction<T>(
  compileBody: (call: Call) => Operand<T>,
  apply: (items: readonly Json[], body: (element: Json) => T) => Json,
): Operator {
  return {
    arity: [2, 2],
    takesFunction: true,
    compile(call): Evaluate {
      const body = compileBody(call);
      const steps = stepCost(argumentAt(call, 0));
      const list = operand(call, 1, asList);
      return (row, context) => {
        const outer = context.element;
        const result = apply(list(row, context), (element) => {
          charge(context, steps, call.location);
          context.element = element;
          return body(row, context);
        });
        context.element = outer;
        return result;
      };
    },
  };
}

function test(call: Call): Operand<boolean> {
  return call.predicate(argumentAt(call, 0));
}

function lengthOf(value: Json | undefined, site: CallSite, context: EvalContext): number {
  if (isList(value)) return value.length;
  if (typeof value === "string") return countCharacters(value, context, site.location);
  if (isJsonObject(value)) return keysOf(value, context, site.location).length;
  if (isNull(value) && site.dialect.toleratesNull) return 0;
  throw mismatch("a list, a string or a map", value, site);
}

export const lists: Operators = {
  "@map": withFunction(
    (call) => call.compile(argumentAt(call, 0)),
    (items, body) => items.map((item) => body(item) ?? null),
  ),
  "@filter": withFunction(test, (items, holds) => items.filter(holds)),
  "@any": withFunction(test, (items, holds) => items.some(holds)),
  "@all": withFunction(test, (items, holds) => items.every(holds)),
  "@none": withFunction(test, (items, holds) => !items.some(holds)),
  "@sortBy": withFunction(
    (call) => operand(call, 0, asNumber),
    (items, order) => items.toSorted((a, b) => Number(order({ a, b }))),
  ),
  "@len": unary(lengthOf, (length) => length, "value"),
  "@enumerate": unary(asList, (items) => items.map((value, index) => ({ index, value })), "value"),
};
