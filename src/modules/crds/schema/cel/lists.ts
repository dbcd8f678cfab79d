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
  isCelList,
  isCelMap,
  listType,
  parse,
  plan,
} from "@bufbuild/cel";
import type { Schema } from "../../api/schema.ts";

const { BOOL, DYN } = CelScalar;
const anyList = listType(DYN);
const plainEquality = plan(celEnv(), parse("left == right"));
const plainMembership = plan(celEnv(), parse("value in list"));
const merging = new WeakSet<object>();

export const listOperators: readonly CelFunc[] = [
  celFunc("_==_", [DYN, DYN], BOOL, areEqual),
  celFunc("_!=_", [DYN, DYN], BOOL, (left, right) => !areEqual(left, right)),
  celFunc("@in", [DYN, anyList], BOOL, (value, list) => {
    if (plainMembership({ value, list }) === true) return true;
    return (isCelList(value) || isCelMap(value)) && [...list].some((item) => areEqual(item, value));
  }),
  celFunc("_+_", [anyList, anyList], anyList, (left, right) => {
    if (merging.has(left) && left.size > 0 && right.size > 0) throw new Error("the server may merge these lists");
    return celListConcat(left, right);
  }),
];

export function listOf(items: readonly CelInput[], { "x-kubernetes-list-type": type }: Schema): CelInput {
  const list = celList(items);
  if (type === "set" || type === "map") merging.add(list);
  return list;
}

/** Whether it is, or holds, such a list with more than one item. A rule can put one in a list or map of its own. */
function isReorderable(value: CelValue): boolean {
  if (isCelList(value)) return (merging.has(value) && value.size > 1) || [...value].some(isReorderable);
  return isCelMap(value) && [...value.values()].some(isReorderable);
}

function areEqual(left: CelValue, right: CelValue): boolean {
  if (plainEquality({ left, right }) === true) return true;
  const differInSize = isCelList(left) && isCelList(right) && left.size !== right.size;
  if (!differInSize && [left, right].some(isReorderable)) throw new Error("these may differ in order alone");
  return false;
}
