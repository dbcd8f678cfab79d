/** Evaluates one pipeline expression on a frozen row, with a fixed clock and random source. */
import { deepFreeze, type Json } from "../../../src/formats/json.ts";
import { dialects } from "../../../src/modules/pipelines/engine/api/dialect.ts";
import {
  type CustomOperators,
  defaultLimits,
  type Language,
  type Limits,
} from "../../../src/modules/pipelines/engine/api/types.ts";
import {
  compileExpression,
  compilePredicate,
  parseExpression,
} from "../../../src/modules/pipelines/engine/expressions/expression.ts";
import { createContext, type EvalContext } from "../../../src/modules/pipelines/engine/expressions/values/context.ts";

export interface TestOptions {
  readonly dialect?: keyof typeof dialects;
  readonly limits?: Partial<Limits>;
  readonly operators?: CustomOperators;
  readonly random?: number;
}

export function languageOf({ dialect = "classic", limits, operators }: TestOptions = {}): Language {
  return { dialect: dialects[dialect], limits: { ...defaultLimits, ...limits }, operators };
}

export function contextOf(options: TestOptions = {}): EvalContext {
  const environment = { nowMs: () => Date.parse("2030-01-02T03:04:05.678Z"), random: () => options.random ?? 0 };
  return createContext(environment, languageOf(options).limits);
}

/** Locations start with `e`. */
export function evaluate(json: Json, row: Json = {}, options: TestOptions = {}): Json | undefined {
  const language = languageOf(options);
  return compileExpression(parseExpression(json, "e", language), language)(deepFreeze(row), contextOf(options));
}

export function holds(json: Json, row: Json = {}, options: TestOptions = {}): boolean {
  const language = languageOf(options);
  return compilePredicate(parseExpression(json, "e", language), language)(deepFreeze(row), contextOf(options));
}
