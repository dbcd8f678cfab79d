/** Sprig's list functions. They take a slice of any type, and all but `slice` give `[]interface {}`. */
import type { Budget } from "../../core/budget.ts";
import {
  define,
  type FunctionTable,
  param,
  returningArgument,
  variadic,
  withMustVariants,
} from "../../core/define-function.ts";
import { fault, shown } from "../../core/fault.ts";
import { anyType, isTrue, Slice, type TemplateFunction, typeOf, type Value } from "../../core/values.ts";
import { toInt64 } from "../numbers/coercion.ts";
import { deepEqual, ValueSet } from "./deep-equal.ts";

function asSlice(value: Value): Slice {
  if (value instanceof Slice) return value;
  throw fault`needs a list, not ${shown(typeOf(value))}`;
}

function listTransform(change: (items: readonly Value[], budget: Budget) => readonly Value[] | null): TemplateFunction {
  return define([param.any], ([list], { budget }) => new Slice(change(asSlice(list).items, budget)));
}

/** An empty list gives nil whatever the bounds. */
function slice(list: Slice, bounds: readonly Value[]): Value {
  const { length } = list.items;
  if (length === 0) return null;
  const [start = 0, end = length] = bounds.map((bound) => Number(toInt64(bound)));
  if (start < 0 || start > end || end > length) throw fault`${start} to ${end} is outside a list of ${length} items`;
  return new Slice(list.items.slice(start, end), list.itemType);
}

function chunk(size: number, items: readonly Value[], budget: Budget): Slice {
  if (size <= 0) throw fault`the size ${size} is not positive`;
  const length = Math.ceil(items.length / size);
  budget.reserveItems(items.length);
  budget.reserveEntries(length);
  const chunks = Array.from({ length }, (_, index) => new Slice(items.slice(index * size, (index + 1) * size)));
  return new Slice(chunks, `[]${anyType}`);
}

const list = variadic([], param.any, (items) => new Slice(items));
const append = define([param.any, param.any], ([items, item]) => new Slice([...asSlice(items).items, item]));

export const listFunctions: FunctionTable = {
  list,
  tuple: list,
  concat: variadic([], param.any, (values, { budget }) => {
    const lists = values.map((value) => asSlice(value).items);
    const count = lists.reduce((sum, { length }) => sum + length, 0);
    budget.reserveItems(count);
    return new Slice(count === 0 ? null : lists.flat());
  }),
  ...withMustVariants({
    append,
    push: append,
    prepend: define([param.any, param.any], ([items, item]) => new Slice([item, ...asSlice(items).items])),
    first: returningArgument(define([param.any], ([items]) => asSlice(items).items[0] ?? null)),
    last: returningArgument(define([param.any], ([items]) => asSlice(items).items.at(-1) ?? null)),
    rest: listTransform((items) => (items.length === 0 ? null : items.slice(1))),
    initial: listTransform((items) => (items.length === 0 ? null : items.slice(0, -1))),
    reverse: listTransform((items) => items.toReversed()),
    compact: listTransform((items) => items.filter(isTrue)),
    uniq: listTransform((items, budget) => {
      const seen = new ValueSet(budget);
      return items.filter((item) => seen.add(item));
    }),
    without: variadic([param.any], param.any, ([items, ...values], { budget }) => {
      const unwanted = new ValueSet(budget);
      for (const value of values) unwanted.add(value);
      return new Slice(asSlice(items).items.filter((item) => !unwanted.has(item)));
    }),
    has: define(
      [param.any, param.any],
      ([wanted, items], { budget }) =>
        items !== null && asSlice(items).items.some((item) => deepEqual(wanted, item, budget)),
    ),
    slice: variadic([param.any], param.any, ([items, ...bounds]) => slice(asSlice(items), bounds)),
    chunk: define([param.int, param.any], ([size, items], { budget }) => chunk(size, asSlice(items).items, budget)),
  }),
};
