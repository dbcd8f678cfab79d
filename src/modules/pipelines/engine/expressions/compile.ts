/** Turns a parsed expression into a closure. */
import { isList, type Json, type JsonObject } from "../../../../formats/json.ts";
import { EvaluationError, RowLimitError } from "../api/errors.ts";
import type { Language } from "../api/types.ts";
import { findOperator } from "./operators/registry.ts";
import { compilePath } from "./paths/read.ts";
import { setAt } from "./paths/write.ts";
import type { Expression, ListExpression, MapExpression } from "./syntax/tree.ts";
import { copyOf, type MutableMap, putKey } from "./values/access.ts";
import { charge, type EvalContext, type Evaluate, type Predicate } from "./values/context.ts";
import { asBoolean, asMap } from "./values/convert.ts";

export function compile(tree: Expression, language: Language): Evaluate {
  switch (tree.kind) {
    case "literal": {
      const { value } = tree;
      return () => value;
    }
    case "path":
      return compilePath(tree);
    case "list":
      return compileList(tree, language);
    case "map":
      return compileMap(tree, language);
    case "operator":
      return findOperator(tree.name, tree.location, language.operators).compile({
        args: tree.args,
        location: tree.location,
        dialect: language.dialect,
        limits: language.limits,
        compile: (part) => compile(part, language),
        predicate: (part) => compileUnchargedPredicate(part, language),
      });
  }
}

function compileList(tree: ListExpression, language: Language): Evaluate {
  const items = tree.items.map((item) => compile(item, language));
  const [only] = items;
  if (only === undefined || items.length > 1) return (row, context) => items.map((item) => item(row, context) ?? null);
  return (row, context) => {
    const value = only(row, context) ?? null;
    return isList(value) ? value : [value];
  };
}

function compileMap({ entries }: MapExpression, language: Language): Evaluate {
  const compiled = entries.map(({ key, value }) => ({ key, evaluate: compile(value, language) }));
  return (row, context) => {
    // `map` is never shared, since each step creates or copies it, so literal keys can be set in place.
    let map: MutableMap = {};
    for (const { key, evaluate } of compiled) {
      const value = evaluate(row, context);
      if (typeof key === "string") putKey(map, key, value ?? null);
      else if (key.steps.length > 0) map = setAt(map, key, value ?? null, context, row) as MutableMap;
      else
        map = merged(map, asMap(value, { dialect: language.dialect, location: key.location }), context, key.location);
    }
    return map;
  };
}

function merged(map: JsonObject, added: JsonObject, context: EvalContext, location: string): MutableMap {
  const copy = copyOf(added, context, location);
  return Object.keys(map).length === 0 ? copy : { ...map, ...copy };
}

/** The cost of a caught error, which is mostly that of capturing its stack trace. */
const stepsPerError = 64;

export function compileUnchargedPredicate(tree: Expression, language: Language): Predicate {
  const evaluate = compile(tree, language);
  const site = { dialect: language.dialect, location: tree.location };
  const test = (row: Json, context: EvalContext): boolean => asBoolean(evaluate(row, context), site);
  if (!language.dialect.toleratesNull) return test;
  return (row, context) => {
    const { readMissing, element } = context;
    context.readMissing = false;
    try {
      return test(row, context) && !context.readMissing;
    } catch (error) {
      // A missing path was read before the error and makes the predicate false, as in `@gt: [$.absent, 1]`.
      if (!context.readMissing || !(error instanceof EvaluationError) || error instanceof RowLimitError) throw error;
      charge(context, stepsPerError, tree.location);
      context.element = element;
      return false;
    } finally {
      context.readMissing = readMissing;
    }
  };
}
