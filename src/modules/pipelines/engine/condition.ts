/** Compiles a predicate on an output row, such as a target's `createWhen`. */

import { type Json, type JsonObject, withoutNulls } from "../../../formats/json.ts";
import type { Dialect } from "./contract/dialect.ts";
import { type CompileOptions, defaultLimits, type Environment, type FieldPath } from "./contract/types.ts";
import { compilePredicate, parseExpression } from "./expressions/expression.ts";
import { pathsRead } from "./expressions/syntax/analysis.ts";
import { createContext } from "./expressions/values/context.ts";

export interface Condition {
  readonly reads: readonly FieldPath[];
  /** Throws `EvaluationError`. */
  holds(row: JsonObject, environment: Environment): boolean;
}

/** In every dialect it is false while a field that it reads is missing. Throws `PipelineError`. */
export function compileCondition(json: Json, location: string, dialect: Dialect, options?: CompileOptions): Condition {
  const limits = { ...defaultLimits, ...options?.limits };
  const language = { dialect: { ...dialect, toleratesNull: true }, limits, operators: options?.operators };
  const tree = parseExpression(json, location, language);
  const test = compilePredicate(tree, language);
  return {
    reads: pathsRead(tree),
    // A path that was missing from a source is null in the row.
    holds: (row, environment) => test(withoutNulls(row), createContext(environment, limits)),
  };
}
