/** Parses expressions and compiles them to closures. Neither a row nor any part of one is ever changed. */
import type { Json } from "../../../../formats/json.ts";
import { compile, compileTest } from "./compile.ts";
import type { Language } from "./language.ts";
import { checkCustomOperators } from "./operators/registry.ts";
import { parse } from "./parse.ts";
import { weightOf } from "./syntax/cost.ts";
import type { Expression } from "./syntax/tree.ts";
import { chargeValue } from "./values/access.ts";
import { charge, type Evaluate, type Predicate } from "./values/context.ts";

export type { Language };

/** Throws `PipelineError`. `location` is that of `json` itself, such as `pipeline[1].@project`. */
export function parseExpression(json: Json, location: string, language: Language): Expression {
  checkCustomOperators(language.operators);
  return parse(json, location, { language, depth: 0, inFunction: false });
}

/**
 * Takes a whole tree, or any part that is not inside the function of an operator such as `@map`. The closure gives
 * `undefined` for a missing path; inside a list or map that is null. A list or map that the expression builds is charged
 * at its size written out, so a result is safe to walk however much of it is shared. Throws `PipelineError`.
 */
export function compileExpression(tree: Expression, language: Language): Evaluate {
  const evaluate = compile(tree, language);
  if (tree.kind === "path" || tree.kind === "literal") return evaluate;
  const { location } = tree;
  const weight = weightOf(tree);
  return (row, context) => {
    charge(context, weight, location);
    const value = evaluate(row, context);
    if (typeof value === "object") chargeValue(value, context, location);
    return value;
  };
}

/**
 * As `compileExpression`, with the dialect's rules for booleans and missing paths. `@and` holds exactly when each of its
 * arguments, compiled alone, holds.
 */
export function compilePredicate(tree: Expression, language: Language): Predicate {
  const test = compileTest(tree, language);
  const { location } = tree;
  const weight = weightOf(tree);
  return (row, context) => {
    charge(context, weight, location);
    return test(row, context);
  };
}
