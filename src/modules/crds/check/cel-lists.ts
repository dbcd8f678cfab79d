/**
 * To the server, a list of type `set` or `map` equals another in any order, and `+` merges into it. The library knows
 * only plain lists, so these operators fail wherever the two could disagree, which leaves the rule undecided.
 */
import {
  type CelFunc,
  type CelInput,
  CelScalar,
  type CelValue,
  celEnv,
  celFunc,
  celList,
  celListConcat,
  celMap,
  isCelList,
  listType,
  parse,
  plan,
} from "@bufbuild/cel";
import type { Schema } from "../schema.ts";

const { BOOL, DYN } = CelScalar;
const anyList = listType(DYN);
const plainEquality = plan(celEnv(), parse("left == right"));
const merging = new WeakSet<object>();
/** The values that are, or hold, such a list with more than one item. */
const reorderable = new WeakSet<object>();

export const listOperators: readonly CelFunc[] = [
  celFunc("_==_", [DYN, DYN], BOOL, areEqual),
  celFunc("_!=_", [DYN, DYN], BOOL, (left, right) => !areEqual(left, right)),
  celFunc("_+_", [anyList, anyList], anyList, (left, right) => {
    if (merging.has(left) && left.size > 0 && right.size > 0) throw new Error("the server may merge these lists");
    return celListConcat(left, right);
  }),
];

export function listOf(items: readonly CelInput[], { "x-kubernetes-list-type": type }: Schema): CelInput {
  const list = celList(items);
  if (type === "set" || type === "map") merging.add(list);
  if ((merging.has(list) && items.length > 1) || items.some(isReorderable)) reorderable.add(list);
  return list;
}

export function mapOf(entries: readonly (readonly [string, CelInput])[]): CelInput {
  const map = celMap(new Map(entries));
  if (entries.some(([, value]) => isReorderable(value))) reorderable.add(map);
  return map;
}

function isReorderable(value: CelInput): boolean {
  return typeof value === "object" && value !== null && reorderable.has(value);
}

function areEqual(left: CelValue, right: CelValue): boolean {
  if (plainEquality({ left, right }) === true) return true;
  const differInSize = isCelList(left) && isCelList(right) && left.size !== right.size;
  if (!differInSize && [left, right].some(isReorderable)) throw new Error("these may differ in order alone");
  return false;
}
