import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../test/support/common/fuzzing.ts";
import { canonicalJson, deepFreeze, parseJson, sameJson, stringifyJson } from "./json.ts";

test.each([
  ["9007199254740991", 9007199254740991],
  ["9007199254740993", 9007199254740993n],
  ['{"a":\n[-9223372036854775808,1]}', { a: [-9223372036854775808n, 1] }],
  ['["a \\" 9007199254740993",9007199254740993]', ['a " 9007199254740993', 9007199254740993n]],
  ["[0.12345678901234567890,1e300,9007199254740993]", [0.12345678901234568, 1e300, 9007199254740993n]],
])("only an integer that a double would round becomes a bigint: %j", (text, value) => {
  expect(parseJson(text)).toEqual(value);
});

test.each(["", "{} x", "[09007199254740993]", "{9007199254740993:1}"])("%j is not JSON", (text) => {
  expect(() => parseJson(text)).toThrow(SyntaxError);
});

test("any JSON survives a round trip beside any 64-bit integer", () => {
  const large = fc.bigInt({ min: 2n ** 53n, max: 2n ** 63n - 1n });
  fc.assert(
    fc.property(fc.json(), large, (json, integer) => {
      const text = `[${json},${integer},{"n":${-integer}}]`;
      expect(stringifyJson(parseJson(text))).toBe(text);
      expect(parseJson(canonicalJson(parseJson(text)))).toEqual([parseJson(json), integer, { n: -integer }]);
    }),
    fuzzing(),
  );
});

test.each(['{"__proto__":9007199254740993}', '{"__proto__":{"n":9007199254740993}}'])("%s is plain data", (text) => {
  const value = parseJson(text);
  expect(Object.getPrototypeOf(value)).toBe(Object.prototype);
  expect([stringifyJson(value), canonicalJson(value)]).toEqual([text, text]);
  expect({}).not.toHaveProperty("n");
});

test("the canonical form sorts keys at every depth and leaves out undefined fields", () => {
  expect(canonicalJson({ b: [{ z: 1n, y: null }], a: "é", c: undefined })).toBe('{"a":"é","b":[{"y":null,"z":1}]}');
});

test.each([
  [{ a: 1, b: 2 }, { b: 2, a: 1, c: undefined }, true],
  [[1, 2], [2, 1], false],
  [{ a: null }, {}, false],
  [1, "1", false],
])("%j and %j are the same JSON: %s", (left, right, same) => {
  expect(sameJson(left, right)).toBe(same);
});

test("freezing reaches nested values", () => {
  expect(Object.isFrozen(deepFreeze({ a: [{ b: null }] }).a[0])).toBe(true);
});
