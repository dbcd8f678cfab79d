/** Evaluates one pipeline expression on a frozen row, with a fixed clock and random source. */
import { deepFreeze, type Json } from "../../../src/formats/json.ts";
import { dialects } from "../../../src/modules/pipelines/engine/contract/dialect.ts";
import {
  type CustomOperators,
  defaultLimits,
  type Limits,
} from "../../../src/modules/pipelines/engine/contract/types.ts";
import {
  compileExpression,
  compilePredicate,
  type Language,
  parseExpression,
} from "../../../src/modules/pipelines/engine/expressions/expression.ts";
import { type Context, createContext } from "../../../src/modules/pipelines/engine/expressions/values/context.ts";

export interface Setting {
  readonly dialect?: keyof typeof dialects;
  readonly limits?: Partial<Limits>;
  readonly operators?: CustomOperators;
  readonly random?: number;
}

export function languageOf({ dialect = "classic", limits, operators }: Setting = {}): Language {
  return { dialect: dialects[dialect], limits: { ...defaultLimits, ...limits }, operators };
}

export function contextOf(setting: Setting = {}): Context {
  const environment = { nowMs: () => Date.parse("2030-01-02T03:04:05.678Z"), random: () => setting.random ?? 0 };
  return createContext(environment, languageOf(setting).limits);
}

/** Locations start with `e`. */
export function evaluate(json: Json, row: Json = {}, setting: Setting = {}): Json | undefined {
  const language = languageOf(setting);
  return compileExpression(parseExpression(json, "e", language), language)(deepFreeze(row), contextOf(setting));
}

export function holds(json: Json, row: Json = {}, setting: Setting = {}): boolean {
  const language = languageOf(setting);
  return compilePredicate(parseExpression(json, "e", language), language)(deepFreeze(row), contextOf(setting));
}
