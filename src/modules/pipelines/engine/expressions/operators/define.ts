/** The `Operator` type, and helpers for defining operators. To add one, put it in a table of this folder. */
import type { Json } from "../../../../../formats/json.ts";
import type { Dialect } from "../../api/dialect.ts";
import type { Limits } from "../../api/types.ts";
import type { Expression } from "../syntax/tree.ts";
import type { EvalContext, Evaluate, Predicate } from "../values/context.ts";
import { asList, type CallSite, type Convert } from "../values/convert.ts";

/** The least and most arguments. With `value`, whatever is written is the one argument, even a list. */
export type Arity = "value" | readonly [least: number, most: number];

export interface Operator {
  readonly arity: Arity | ((dialect: Dialect) => Arity);
  /** Its first argument is a function, in which `$$` has a meaning of its own. */
  readonly takesFunction?: true;
  compile(call: Call): Evaluate;
}

export type Operators = Readonly<Record<string, Operator>>;

/** One use of an operator, while it is being compiled. */
export interface Call extends CallSite {
  readonly args: readonly Expression[];
  readonly limits: Limits;
  compile(tree: Expression): Evaluate;
  /** Compiles a nested predicate. In the successor dialect a missing path makes it false, but not the outer one. */
  predicate(tree: Expression): Predicate;
}

export type Operand<T> = (row: Json, context: EvalContext) => T;

/** An optional argument that was left out is null. */
export function argumentAt({ args, location }: Call, index: number): Expression {
  return args[index] ?? { kind: "literal", location, value: null };
}

export function operand<T>(call: Call, index: number, convert: Convert<T>): Operand<T> {
  const tree = argumentAt(call, index);
  const evaluate = call.compile(tree);
  const site = { dialect: call.dialect, location: tree.location };
  return (row, context) => convert(evaluate(row, context), site, context);
}

/** A list with each item converted. An error names the item, if the list is written out in the pipeline. */
export function listOperand<T>(
  call: Call,
  index: number,
  convert: Convert<T>,
  list: Convert<readonly Json[]> = asList,
): Operand<T[]> {
  const tree = argumentAt(call, index);
  const items = operand(call, index, list);
  const whole = { dialect: call.dialect, location: tree.location };
  const sites = tree.kind === "list" ? tree.items.map(({ location }) => ({ ...whole, location })) : [];
  return (row, context) => items(row, context).map((item, at) => convert(item, sites[at] ?? whole, context));
}

export function unary<T>(
  convert: Convert<T>,
  apply: (value: T, call: Call, context: EvalContext) => Json,
  arity: Arity = [1, 1],
): Operator {
  return {
    arity,
    compile(call): Evaluate {
      const value = operand(call, 0, convert);
      return (row, context) => apply(value(row, context), call, context);
    },
  };
}

export function binary<T>(
  convert: Convert<T>,
  apply: (left: T, right: T, call: Call, context: EvalContext) => Json,
): Operator {
  return {
    arity: [2, 2],
    compile(call): Evaluate {
      const left = operand(call, 0, convert);
      const right = operand(call, 1, convert);
      return (row, context) => apply(left(row, context), right(row, context), call, context);
    },
  };
}

/** An operator whose only argument is a list of items of one type. */
export function aggregate<T>(
  convert: Convert<T>,
  apply: (items: T[], call: Call, context: EvalContext) => Json,
): Operator {
  return {
    arity: "value",
    compile(call): Evaluate {
      const items = listOperand(call, 0, convert);
      return (row, context) => apply(items(row, context), call, context);
    },
  };
}
