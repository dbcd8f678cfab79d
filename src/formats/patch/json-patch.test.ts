import { expect, test } from "vitest";
import { deepFreeze, parseJson, stringifyJson } from "../json.ts";
import { applyJsonPatch, removesOnlyAbsentPaths } from "./json-patch.ts";

const object = deepFreeze({ map: { a: 1, "x/~": null }, list: ["p", "q"], big: 9007199254740993n });
const remove = (path) => ({ op: "remove", path });

test.each([
  ["add sets a key", { op: "add", path: "/map/a", value: 2 }, { map: { a: 2, "x/~": null } }],
  ["add inserts", { op: "add", path: "/list/1", value: "n" }, { list: ["p", "n", "q"] }],
  ["add at - appends", { op: "add", path: "/list/-", value: "n" }, { list: ["p", "q", "n"] }],
  ["add at -1 appends", { op: "add", path: "/list/-1", value: "n" }, { list: ["p", "q", "n"] }],
  ["an omitted value is null", { op: "add", path: "/new" }, { new: null }],
  ["replace sets an absent key", { op: "replace", path: "/new", value: 1 }, { new: 1 }],
  ["replace counts from the end", { op: "replace", path: "/list/-1", value: "n" }, { list: ["p", "n"] }],
  ["remove counts from the end", remove("/list/-2"), { list: ["q"] }],
  ["keys are unescaped", remove("/map/x~1~0"), { map: { a: 1 } }],
  ["move removes first", { op: "move", from: "/list/0", path: "/list/1" }, { list: ["q", "p"] }],
  ["copy keeps every digit", { op: "copy", from: "/big", path: "/new" }, { new: 9007199254740993n }],
  ["copy of an absent key is null", { op: "copy", from: "/nope", path: "/new" }, { new: null }],
  ["test ignores key order", { op: "test", path: "/map", value: { "x/~": null, a: 1 } }, {}],
  ["test for null passes on an absent key", { op: "test", path: "/constructor", value: null }, {}],
  ["text before the first slash is ignored", { op: "add", path: "map/new", value: 1 }, { new: 1 }],
])("%s", (_, operation, changes) => {
  expect(applyJsonPatch(object, [operation])).toEqual({ ...object, ...changes });
});

test("the whole object can be tested and replaced", () => {
  const patch = [
    { op: "test", path: "", value: object },
    { op: "replace", path: "", value: { a: 1 } },
  ];
  expect(applyJsonPatch(object, patch)).toEqual({ a: 1 });
});

test.each([
  ["absent", remove("/map/nope")],
  ["absent", remove("/list/2")],
  ["absent", remove("/list/-")],
  ["absent", { op: "add", path: "/nope/a", value: 1 }],
  ["absent", { op: "add", path: "/list/3", value: 1 }],
  ["absent", { op: "add", path: "/list/-4", value: 1 }],
  ["absent", { op: "replace", path: "/list/2", value: 1 }],
  ["absent", { op: "move", from: "/nope", path: "/a" }],
  ["absent", { op: "move", from: "/map", path: "/map/inside" }],
  ["absent", { op: "test", path: "/nope/a", value: null }],
  ["test-failed", { op: "test", path: "/nope/a", value: 1 }],
  ["test-failed", { op: "test", path: "/big", value: 9007199254740992n }],
  ["test-failed", { op: "test", path: "/map/a", value: "1" }],
  ["conflict", remove("/list/length")],
  ["malformed", remove("map")],
  ["malformed", remove("")],
  ["malformed", { op: "merge", path: "/a" }],
  ["malformed", { op: "copy", path: "/a" }],
  ["malformed", { op: "test", path: "/a" }],
  ["malformed", "remove"],
])("%s: %o", (kind, operation) => {
  const error = expect.objectContaining({ kind, message: expect.stringMatching(/^operation 1\b/) });
  expect(() => applyJsonPatch(object, [remove("/map/x~1~0"), operation])).toThrow(error);
});

test("a false test does not hide a malformed operation after it", () => {
  expect(() => applyJsonPatch(object, [{ op: "test", path: "/big", value: 1 }, {}])).toThrow("operation 1: op must");
});

test("a copy is independent of its source", () => {
  const patch = [{ op: "copy", from: "/list", path: "/twin" }, remove("/twin/0")];
  expect(applyJsonPatch(object, patch)).toMatchObject({ list: ["p", "q"], twin: ["q"] });
});

test("__proto__ is an ordinary key", () => {
  expect(() => applyJsonPatch({}, [{ op: "add", path: "/__proto__/x", value: 1 }])).toThrow("does not exist");
  const patch = parseJson('[{"op":"add","path":"/__proto__","value":{}},{"op":"add","path":"/__proto__/x","value":1}]');
  expect(stringifyJson(applyJsonPatch({}, patch))).toBe('{"__proto__":{"x":1}}');
});

test("copies that double the object are stopped", () => {
  const patch = Array.from({ length: 100 }, () => ({ op: "copy", from: "/list", path: "/list/-" }));
  expect(() => applyJsonPatch(object, patch)).toThrow("copies add more than 3 MiB");
});

test("moves that deepen the object are stopped", () => {
  const wrap = [
    { op: "add", path: "/next", value: {} },
    { op: "move", from: "/map", path: "/next/a" },
    { op: "move", from: "/next", path: "/map" },
  ];
  expect(() => applyJsonPatch(object, Array(3000).fill(wrap).flat())).toThrow("levels deep");
  expect(() => applyJsonPatch(object, Array(4000).fill(wrap).flat())).toThrow("at most 10000 operations");
});

test.each([
  [true, [remove("/map/nope"), remove("/nope/deeper"), remove("/list/2"), remove("/constructor")]],
  [false, [remove("/map/nope"), remove("/map/a")]],
  [false, [remove("/map/x~1~0")]],
  [false, [remove("/nope"), { op: "test", path: "/nope", value: null }]],
  [false, [remove("map/a")]],
  [false, [remove("/list/p")]],
  [false, [{ op: "remove" }]],
  [false, []],
  [false, {}],
])("only removes what is absent: %s for %j", (expected, patch) => {
  expect(removesOnlyAbsentPaths(object, patch)).toBe(expected);
});
