/** Operators that a program using the library supplies. */
import type { Json } from "../../../../../formats/json.ts";
import { EvaluationError } from "../../api/errors.ts";
import { chargeValue } from "../values/access.ts";
import { charge, chargeText, checkDepth, type EvalContext } from "../values/context.ts";
import { asValue } from "../values/convert.ts";
import { type Operator, unary } from "./define.ts";

export function customOperator(apply: (argument: Json) => Json): Operator {
  return unary(
    asValue,
    (argument, { location }, context) => {
      chargeValue(argument, context, location);
      let result: Json;
      try {
        result = apply(argument) ?? null;
      } catch {
        throw new EvaluationError(location, "the operator threw an exception, which is not shown as it may hold data");
      }
      if (!isJson(result, context, location, 0))
        throw new EvaluationError(location, "the operator's result is not JSON");
      return result;
    },
    "value",
  );
}

function isJson(value: unknown, context: EvalContext, location: string, depth: number): boolean {
  chargeText(context, typeof value === "string" ? value.length : 0, location);
  if (typeof value === "number") return Number.isFinite(value);
  if (value === null || typeof value !== "object")
    return value === null || ["string", "boolean", "bigint"].includes(typeof value);
  checkDepth(depth, location);
  if (Array.isArray(value)) {
    charge(context, value.length, location);
    return Array.from(value).every((item) => isJson(item, context, location, depth + 1));
  }
  if (![null, Object.prototype].includes(Object.getPrototypeOf(value))) return false;
  return Object.values(value).every((field) => isJson(field ?? null, context, location, depth + 1));
}
