import { expect, test } from "vitest";
import { contextOf, evaluate } from "../../../../../../test/support/pipelines/expressions.ts";
import { deepFreeze, type Json, type JsonObject } from "../../../../../formats/json.ts";
import { parsePath } from "./parse.ts";
import { setAt } from "./write.ts";

const row = {
  "a-b": 1,
  "it's": 2,
  text: "abc",
  wanted: 2,
  map: { z: 1, a: 2 },
  items: [{ n: 1 }, { n: 2, on: true }, { n: 3, on: false }],
};

test.each<[string, unknown]>([
  ["$.", row],
  ["$.a-b", 1],
  ["$['it\\'s']", 2],
  ['$.["a\\u002db"]', 1],
  ["$.text.length", undefined],
  ["$.text[0]", undefined],
  ["$.items.length", undefined],
  ["$.constructor", undefined],
  ["$.__proto__", undefined],
  ["$.items[-4]", undefined],
  ["$.map.*", 2],
  ["$.items[*].on", true],
  ["$.items[ 7, 2 ].n", 3],
  ["$.items[::-1].n", 3],
  ["$.items[-2:].n", 2],
  ["$.items[1:1]", undefined],
  ["$..[1].n", 2],
  ["$.items[?(@.on)].n", 2],
  ["$.items[?(!@.on && @.n != 1)].n", 3],
  ["$.items[?(@.n == 3 || @.n == 1 && @.on)].n", 3],
  ["$.items[?(!(@.n <= 1 || @.n >= 3))].n", 2],
  ["$.items[?@.n==$.wanted].on", true],
  ["$.items[?(@.n < '9')]", undefined],
  ["$.items[?(@.on != true)].n", 1],
  ["$.map[?(@ in [0, 1])]", 1],
])("%s reads %j", (path, expected) => {
  expect(evaluate(path, row)).toEqual(expected);
});

test.each([
  "$a",
  "$.a.",
  "$..",
  "$.a b",
  "$[a]",
  "$['a]",
  "$[1",
  "$[::0]",
  "$[?(@.a = 1)]",
  "$[?(@.a == b)]",
  "$['\\q']",
])("%s is not a path", (path) => {
  expect(() => parsePath(path, "e")).toThrow(/^e: invalid path: .* at character \d+$/);
});

function set(target: Json, path: string, value: Json = 0): Json {
  return setAt(deepFreeze(target), parsePath(path, "e"), value, contextOf());
}

test.each<[Json, string, Json]>([
  [{ a: null }, "$.a.b", { a: { b: 0 } }],
  [{ a: [1, 2] }, "$.a[-1]", { a: [1, 0] }],
  [{ a: [{}, { b: 1 }] }, "$.a[*].b", { a: [{ b: 0 }, { b: 0 }] }],
  [{}, "$.a[*].b", {}],
  [{}, "$['a','b']", { a: 0, b: 0 }],
  [{ a: [1, 2, 3] }, "$.a[::2]", { a: [0, 2, 0] }],
  [{ a: { b: 1, c: {} }, b: { b: 2 } }, "$..b", { a: { b: 0, c: {} }, b: 0 }],
])("in %j, setting %s gives %j", (target, path, expected) => {
  expect(set(target, path)).toEqual(expected);
});

test.each<[Json, string, string]>([
  [{ a: "text" }, "$.a.b", "e: cannot set a key of a string"],
  [{ a: [] }, "$.a.b", "e: cannot set a key of a list"],
  [{ a: {} }, "$.a[0]", "e: cannot set an item of a map"],
  [{ a: [] }, "$.a[-1]", "e: cannot set an item before the start of a list"],
])("in %j, setting %s fails", (target, path, message) => {
  expect(() => set(target, path)).toThrow(message);
});

test("a write shares all that is off its path", () => {
  expect((set(row, "$.map.a") as JsonObject).items).toBe(row.items);
});

test.each([
  '{"__proto__":{"x":1}}',
  '{"$.__proto__.x":1}',
  '{"$.":"$."}',
  '{"@setField":["$.__proto__.x","$.__proto__.x"]}',
])("__proto__ is an ordinary key in %s", (text) => {
  const result = evaluate(JSON.parse(text), JSON.parse('{"__proto__":{"x":1}}'));

  expect(JSON.stringify(result)).toBe('{"__proto__":{"x":1}}');
  expect(Object.getPrototypeOf(result)).toBe(Object.prototype);
});
