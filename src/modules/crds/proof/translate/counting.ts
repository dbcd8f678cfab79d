/** Recognises the CEL idioms that count how many conditions hold, as in "exactly one of these fields". */

import { and, type Formula, or } from "../logic/formula.ts";
import { callIn, constantIn, type Expr, loopTextOf, parsed } from "./expressions.ts";

/** The conditions that a number counts: `(a ? 1 : 0) + (b ? 1 : 0)`, or `[a, b].filter(x, x).size()`. */
export function countedConditions(expr: Expr | undefined): readonly Expr[] | undefined {
  const { name, args = [] } = callIn(expr) ?? {};
  if (name === "size") return loopedOver(args[0], "filter");
  if (name === "_?_:_") return constantIn(args[1]) === 1 && constantIn(args[2]) === 0 ? args.slice(0, 1) : undefined;
  const terms = name === "_+_" ? args.map(countedConditions) : [undefined];
  return terms.every((term) => term !== undefined) ? terms.flat() : undefined;
}

/** The list in `[a, b].macro(x, x)`. */
export function loopedOver(expr: Expr | undefined, macro: "filter" | "exists_one"): readonly Expr[] | undefined {
  const list = expr?.exprKind.case === "comprehensionExpr" ? expr.exprKind.value.iterRange?.exprKind : undefined;
  if (list?.case !== "listExpr") return undefined;
  const idioms = ["x", "x == true"].map((test) => loopTextOf(parsed(`[].${macro}(x, ${test})`), new Map()));
  return idioms.includes(loopTextOf(expr, new Map())) ? list.value.elements : undefined;
}

export function atLeast(count: number, parts: readonly Formula[]): Formula {
  return count <= 0 || or(...parts.map((part, index) => and(part, atLeast(count - 1, parts.slice(index + 1)))));
}
