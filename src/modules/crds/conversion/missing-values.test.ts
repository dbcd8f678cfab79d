import { expect, test } from "vitest";
import { pathText } from "../api/path.ts";
import { missingFrom, missingMetadata } from "./missing-values.ts";

test.for([
  [{ a: { b: 1, c: 2 } }, { a: { b: 1, d: 2 } }, ["spec.a.c"]],
  [{ a: { b: 1 } }, {}, ["spec.a"]],
  [{ a: false, b: 0, c: "" }, {}, ["spec.a", "spec.b", "spec.c"]],
  [{ a: 2n ** 62n + 1n }, { a: 2n ** 62n }, ["spec.a"]],
  [{ a: [1, 2] }, { a: [1] }, ["spec.a[1]"]],
  [{ a: [1, 2] }, { a: [2, 1] }, []],
  [{ a: {}, b: [], c: null, d: { e: {} } }, {}, []],
  [{ a: "1024Mi", b: "90s", c: "0.5" }, { a: "1Gi", b: "1m30s", c: "500m" }, []],
  [{ a: "1.10", b: "1Gi" }, { a: "1.1", b: "1G" }, ["spec.a", "spec.b"]],
])("the values that conversion %# loses are reported", ([before, after, expected]) => {
  expect(missingFrom({ spec: before }, { spec: after }).map(pathText)).toEqual(expected);
});

test("an annotation that goes is lost, and one whose text changes is not", () => {
  const [before, after] = [{ a: "1", b: "1" }, { b: "2" }].map((annotations) => ({ metadata: { annotations } }));
  expect([missingFrom(before, after), missingMetadata(before, after)]).toEqual([
    [],
    [["metadata", "annotations", "a"]],
  ]);
});
