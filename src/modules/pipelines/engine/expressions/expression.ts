/** Parses expressions and compiles them to closures. Neither a row nor any part of one is ever changed. */
import type { Json } from "../../../../formats/json.ts";
import type { CustomOperators, Limits } from "../contract.ts";
import type { Dialect } from "../dialect.ts";
import type { Evaluate, Predicate } from "./context.ts";
import type { Expression } from "./syntax.ts";

export interface Language {
  readonly dialect: Dialect;
  readonly limits: Limits;
  readonly operators?: CustomOperators | undefined;
}

/** Throws `PipelineError`. `location` is that of `json` itself, such as `pipeline[1].@project`. */
export declare function parseExpression(json: Json, location: string, language: Language): Expression;

/**
 * Takes a whole tree, or any part that is not inside the function of an operator such as `@map`. The closure gives
 * `undefined` for a missing path; inside a list or map that is null. A list or map that the expression builds is charged
 * at its size written out, so a result is safe to walk however much of it is shared. Throws `PipelineError`.
 */
export declare function compileExpression(tree: Expression, language: Language): Evaluate;

/**
 * As `compileExpression`, with the dialect's rules for booleans and missing paths. `@and` holds exactly when each of its
 * arguments, compiled alone, holds.
 */
export declare function compilePredicate(tree: Expression, language: Language): Predicate;
