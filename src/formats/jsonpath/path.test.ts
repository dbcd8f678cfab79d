import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../../test/support/common/fuzzing.ts";
import { orderedPath, pathLikeText, searchable } from "../../../test/support/formats/jsonpath-inputs.ts";
import { deepFreeze, parseJson } from "../json.ts";
import { JsonPathError, parseJsonPath } from "./path.ts";

const ports = [
  { name: "http", port: 80, open: true },
  { name: "https", port: 443, open: false, weight: 0.5 },
  { name: "a)b", port: 9007199254740993n },
];
const object = deepFreeze({
  data: { z: 1, "tls.crt": "MARKER", 10: 2, 9: 3, none: null },
  ports,
  rows: [[1, 2], [], [3]],
});
const matches = (path, value = object) => parseJsonPath(path).matches(value);

test.each([
  ["", [object]],
  ["$.data.z", [1]],
  [".data.none", [null]],
  [".data.tls\\.crt", ["MARKER"]],
  [".data['tls\\.crt']", ["MARKER"]],
  [".data['tls.crt']", []],
  [".data['z','9']", [1, 3]],
  [".data.*", [2, 3, null, "MARKER", 1]],
  [".absent.deeper[0]", []],
  [".data.constructor", []],
  [".ports.length", []],
  [".ports", [ports]],
  [".ports[1].port", [443]],
  [".ports[-1].port", [9007199254740993n]],
  [".ports[3]", []],
  [".ports[-4]", []],
  [".ports[1:].name", ["https", "a)b"]],
  [".ports[:-2].name", ["http"]],
  [".ports[::2].name", ["http", "a)b"]],
  [".ports[0:9]", []],
  [".ports[1,0].port", [443, 80]],
  [".ports[*].open", [true, false]],
  [".rows[*][*]", [1, 2]],
  [".rows[*][0]", []],
  ["..weight", [0.5]],
  ['.ports[?(@.name=="https")].port', [443]],
  [".ports[?(@.name == 'a)b')].name", ["a)b"]],
  ['.ports[?(@.name=="\\x68tt\\u0070")].port', [80]],
  ['.ports[?(@.name>"http")].port', [443]],
  [".ports[?(@.port<=443)].port", [80, 443]],
  [".ports[?(@.port==9007199254740993)].name", ["a)b"]],
  [".ports[?(@.port==9007199254740992)].name", []],
  [".ports[?(@.weight>0.25)].port", [443]],
  [".ports[?(@.open!=true)].port", [443]],
  [".ports[?(@.open)].port", [80, 443]],
])("%s", (path, expected) => {
  expect(matches(path)).toEqual(expected);
});

test("descent takes parents first, and keys in the order of their bytes", () => {
  const value = { "😀": { k: 4 }, "\uffff": { k: 3 }, k: 1, a: [{ k: 2 }] };
  expect(matches("..k", value)).toEqual([1, 2, 3, 4]);
});

test("__proto__ is an ordinary key", () => {
  expect(matches(".__proto__", parseJson('{"__proto__":1}'))).toEqual([1]);
  expect(matches(".__proto__", {})).toEqual([]);
});

test.each([
  ["data.z", "column 1: expected . or ["],
  ["{.data}", "column 1: write the path without braces"],
  [".a[0", "column 3: [ is not closed"],
  ['.a["b"]', "column 4: expected an index"],
  [".a[0, x]", "column 7: expected an index"],
  [".a['b c']", "column 7: expected . or ["],
  [".a[::0]", "column 4: the step of a slice must be positive"],
  [".a....b", "column 5: .. cannot follow .."],
  [".a[?(@.b", "column 3: the filter is not closed"],
  [".a[?(@.b)x", "column 10: expected ] after the filter"],
  [".a[?(@.b=1)]", "column 9: expected one of =="],
  [".a[?(@.b==)]", "column 11: expected a path or a value"],
  [".a[?(@.b==c)]", "column 11: expected . or [; put text in quotes"],
  ['.a[?(@.b=="\\q")]', "column 12: unknown escape"],
  ['.a[?(@.b=="x" && @.c=="y")]', "column 14: a filter holds a single comparison"],
  [".a[?(@[?(@.b)])]", "column 7: filters cannot be nested"],
])("%s is refused with its column", (path, message) => {
  expect(() => parseJsonPath(path)).toThrow(message);
});

test.each([
  [".data[*]", "applies to a list"],
  [".data.tls\\.crt[?(@.a)]", "applies to a list"],
  ['.ports[?(@.port=="80")]', "only two strings"],
  [".ports[?(@.port==80.0)]", "only two strings"],
  [".ports[?(@.open<true)]", "booleans have no order"],
  [".rows[?(@[*]==1)]", "a single value"],
])("%s fails on a value of the wrong type, without quoting it", (path, message) => {
  expect(() => matches(path)).toThrow(message);
  expect(() => matches(path)).not.toThrow("MARKER");
});

test("a deep object is searched, but a path that multiplies its work is stopped", () => {
  let deep = { end: 1 };
  for (let level = 0; level < 20_000; level += 1) deep = { a: deep };
  expect(matches("..end", deep)).toEqual([1]);
  expect(() => matches("['a','a']".repeat(60), deep)).toThrow("visits more than");
});

test("any text gives matches or a JsonPathError", () => {
  const text = fc.oneof(pathLikeText, fc.string({ unit: "binary" }));
  const spliced = fc
    .tuple(orderedPath, fc.nat(40), text)
    .map(([path, at, junk]) => path.slice(0, at) + junk + path.slice(at));
  const property = fc.property(fc.oneof(text, spliced), searchable, (path, data) => {
    try {
      expect(matches(path, deepFreeze({ data }))).not.toContain(undefined);
    } catch (error) {
      if (!(error instanceof JsonPathError)) throw error;
      expect(error.column).toBeLessThanOrEqual(path.length + 1);
    }
  });
  fc.assert(property, fuzzing(5000));
});
