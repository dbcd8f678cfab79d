/** An expression as parsed. Every `location` is as in messages, such as `pipeline[1].@project.spec.@concat[2]`. */
import type { Json } from "../../../../../formats/json.ts";

export type Expression = Literal | Path | ListExpression | MapExpression | Operation;

/** A scalar, or the argument of `@literal`. `@noop` and `@nil` are the literal null. */
export interface Literal {
  readonly kind: "literal";
  readonly location: string;
  readonly value: Json;
}

/**
 * `@getField`, `@copy` and `@subject` are parsed to paths too. Outside the function of an operator such as `@map`, `$$`
 * is the row, and is parsed to `$`.
 */
export interface Path {
  readonly kind: "path";
  readonly location: string;
  readonly root: "$" | "$$";
  /** None for the root itself. */
  readonly steps: readonly Step[];
}

/** When there is one item and its value is a list, that list is the value of the whole. */
export interface ListExpression {
  readonly kind: "list";
  readonly location: string;
  readonly items: readonly Expression[];
}

export interface MapExpression {
  readonly kind: "map";
  readonly location: string;
  /** In the order they are applied: `"$."`, then the literal keys, then the other paths sorted by their text. */
  readonly entries: readonly MapEntry[];
}

export interface MapEntry {
  /** A path is a place in the map being built, and reads nothing. With no steps, it merges the keys of a map. */
  readonly key: string | Path;
  readonly value: Expression;
}

export interface Operation {
  readonly kind: "operator";
  readonly location: string;
  /** With its `@`. `@has` is parsed to `@exists`, and the string `"@now"` to `@now`. */
  readonly name: string;
  /**
   * Their number is already checked. `@and` has one for each conjunct and `@eq` one for each side. An operator of one
   * value, such as `@concat`, `@sum`, `@hash` or a custom one, has one, which may be a list. `@switch` has the
   * condition and the result of each case in turn. The first of `@setField` is the `Path` that it writes.
   */
  readonly args: readonly Expression[];
}

export type Step =
  | Member
  | { readonly kind: "wildcard" }
  /** `..`: the value itself and all that it holds, at any depth. Another step always follows. */
  | { readonly kind: "descend" }
  | {
      readonly kind: "slice";
      readonly start: number | undefined;
      readonly end: number | undefined;
      readonly stride: number;
    }
  | { readonly kind: "union"; readonly members: readonly Member[] }
  | { readonly kind: "filter"; readonly test: Filter };

export type Member =
  | { readonly kind: "key"; readonly key: string }
  /** Negative from the end. */
  | { readonly kind: "index"; readonly index: number };

export type Comparison = "==" | "!=" | "<" | "<=" | ">" | ">=" | "in";

/** What stands in `[?(...)]`. */
export type Filter =
  | FilterOperand
  | { readonly kind: "not"; readonly test: Filter }
  | { readonly kind: "and" | "or"; readonly tests: readonly Filter[] }
  | { readonly kind: "compare"; readonly is: Comparison; readonly left: FilterOperand; readonly right: FilterOperand };

export type FilterOperand =
  | { readonly kind: "constant"; readonly value: Json }
  /** `@` is the candidate, and `$` the row. */
  | { readonly kind: "read"; readonly root: "@" | "$"; readonly steps: readonly Step[] };
