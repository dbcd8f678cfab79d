import { expect, test } from "vitest";
import { mergeRows } from "./content.ts";

test.for([
  ["an item keeps its place", [{ l: [null, { a: 1, b: 1 }] }, { x: 1 }], { l: [null, { a: 1, b: 1 }], x: 1 }],
  ["another row fills a gap", [{ l: [null, 2] }, { l: [1] }], { l: [1, 2] }],
  ["an empty map fills a gap", [{ l: [null, 2] }, { l: [{}] }], { l: [{}, 2] }],
  ["lists within lists keep their gaps", [{ l: [null, [null, 2]] }, {}], { l: [null, [null, 2]] }],
  ["an empty list takes no item away", [{ l: [1] }, { l: [] }], { l: [1] }],
])("when a Patcher's rows merge by position, %s", ([_, rows, wanted]) => {
  expect(mergeRows(rows, { type: "Patcher", byPosition: true })).toEqual({ wanted, clashes: false });
});

test.for([
  ["two values", [{ l: [1] }, { l: [2] }], true, { l: [2] }],
  ["a deletion and a value", [{ a: null }, { a: 1 }], true, { a: 1 }],
  ["lists that replace", [{ l: [1] }, { l: [] }], false, { l: [] }],
])("%s clash, and the last wins", ([_, rows, byPosition, wanted]) => {
  expect(mergeRows(rows, "Patcher", byPosition)).toEqual({ wanted, clashes: true });
});
