import { isList, type Json, type JsonObject } from "../../../../formats/json.ts";
import { EvaluationError, RowLimitError } from "../contract/errors.ts";
import type { Language } from "./language.ts";
import { operatorNamed } from "./operators/registry.ts";
import { compilePath } from "./paths/read.ts";
import { setAt } from "./paths/write.ts";
import type { Expression, ListExpression, MapExpression } from "./syntax/tree.ts";
import { copyOf, type MutableMap, putKey } from "./values/access.ts";
import { type Context, charge, type Evaluate, type Predicate } from "./values/context.ts";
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
      return operatorNamed(tree.name, tree.location, language.operators).compile({
        args: tree.args,
        location: tree.location,
        dialect: language.dialect,
        limits: language.limits,
        compile: (part) => compile(part, language),
        predicate: (part) => compileTest(part, language),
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
    // Every step leaves a map that no one else holds yet, so literal keys can be set in place.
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

function merged(map: JsonObject, added: JsonObject, context: Context, location: string): MutableMap {
  const copy = copyOf(added, context, location);
  return Object.keys(map).length === 0 ? copy : { ...map, ...copy };
}

/** Mostly the capture of a stack trace. */
const stepsPerError = 64;

export function compileTest(tree: Expression, language: Language): Predicate {
  const evaluate = compile(tree, language);
  const site = { dialect: language.dialect, location: tree.location };
  const test = (row: Json, context: Context): boolean => asBoolean(evaluate(row, context), site);
  if (!language.dialect.toleratesNull) return test;
  return (row, context) => {
    const { readMissing, element } = context;
    context.readMissing = false;
    try {
      return test(row, context) && !context.readMissing;
    } catch (error) {
      // The missing path came first and had already decided, as in `@gt: [$.absent, 1]`.
      if (!context.readMissing || !(error instanceof EvaluationError) || error instanceof RowLimitError) throw error;
      charge(context, stepsPerError, tree.location);
      context.element = element;
      return false;
    } finally {
      context.readMissing = readMissing;
    }
  };
}
