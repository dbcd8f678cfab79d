/** The entry of the expression language: parses expressions and compiles them. Evaluation never mutates a row. */
import type { Json } from "../../../../formats/json.ts";
import type { Language } from "../api/types.ts";
import { compile, compileUnchargedPredicate } from "./compile.ts";
import { checkCustomOperators } from "./operators/registry.ts";
import { parse } from "./parse.ts";
import { stepCost } from "./syntax/analysis.ts";
import type { Expression } from "./syntax/tree.ts";
import { chargeValue } from "./values/access.ts";
import { charge, type Evaluate, type Predicate } from "./values/context.ts";

/** Throws `PipelineError`. `location` is that of `json` itself, such as `pipeline[1].@project`. */
export function parseExpression(json: Json, location: string, language: Language): Expression {
  checkCustomOperators(language.operators);
  return parse(json, location, { language, depth: 0, inFunction: false });
}

/**
 * Compiles a whole tree, or any part of one that is outside the function of an operator such as `@map`. The closure
 * returns `undefined` for a missing path, which becomes null inside a list or map. A list or map that the expression
 * builds is charged at its serialized size, so shared references cannot hide a result that is too large to walk. Throws
 * `PipelineError`.
 */
export function compileExpression(tree: Expression, language: Language): Evaluate {
  const evaluate = compile(tree, language);
  if (tree.kind === "path" || tree.kind === "literal") return evaluate;
  const { location } = tree;
  const steps = stepCost(tree);
  return (row, context) => {
    charge(context, steps, location);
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
  const test = compileUnchargedPredicate(tree, language);
  const { location } = tree;
  const steps = stepCost(tree);
  return (row, context) => {
    charge(context, steps, location);
    return test(row, context);
  };
}
