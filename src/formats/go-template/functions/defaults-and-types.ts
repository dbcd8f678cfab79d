/** Sprig's defaults, tests and reflection. A value is `empty` if `if` treats it as false. */
import type { Budget } from "../core/budget.ts";
import {
  define,
  type FunctionTable,
  param,
  returningArgument,
  variadic,
  withMustVariants,
} from "../core/define-function.ts";
import { fault } from "../core/fault.ts";
import { GoMap, isTrue, kindOf, Slice, typeOf, type Value } from "../core/values.ts";
import { deepEqual } from "./collections/deep-equal.ts";

function deepCopy(value: Value, budget: Budget, depth: number): Value {
  budget.visit(depth);
  const copy = (item: Value): Value => deepCopy(item, budget, depth + 1);
  if (value instanceof Slice && !value.isNil) {
    budget.reserveItems(value.items.length);
    return new Slice(value.items.map(copy), value.itemType);
  }
  if (!(value instanceof GoMap) || value.isNil) return value;
  budget.reserveEntries(value.entries.size);
  const entries = new Map(value.entries);
  for (const [key, item] of entries) entries.set(key, copy(item));
  return new GoMap(entries, value.itemType);
}

export const defaultAndTypeFunctions: FunctionTable = {
  default: returningArgument(
    variadic([param.any], param.any, ([fallback, given = null]) => (isTrue(given) ? given : fallback)),
  ),
  coalesce: returningArgument(variadic([], param.any, (values) => values.find(isTrue) ?? null)),
  ternary: returningArgument(
    define([param.any, param.any, param.bool], ([yes, no, condition]) => (condition ? yes : no)),
  ),
  empty: define([param.any], ([value]) => !isTrue(value)),
  all: variadic([], param.any, (values) => values.every(isTrue)),
  any: variadic([], param.any, (values) => values.some(isTrue)),
  typeOf: define([param.any], ([value]) => typeOf(value)),
  typeIs: define([param.string, param.any], ([type, value]) => type === typeOf(value)),
  typeIsLike: define([param.string, param.any], ([type, value]) => [type, `*${type}`].includes(typeOf(value))),
  kindOf: define([param.any], ([value]) => kindOf(value)),
  kindIs: define([param.string, param.any], ([kind, value]) => kind === kindOf(value)),
  deepEqual: define([param.any, param.any], ([left, right], { budget }) => deepEqual(left, right, budget)),
  ...withMustVariants({
    deepCopy: define([param.any], ([value], { budget }) => {
      if (value === null) throw fault`cannot copy an absent value`;
      return deepCopy(value, budget, 0);
    }),
  }),
};
