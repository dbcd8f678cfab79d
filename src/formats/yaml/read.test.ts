import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../../test/support/common/fuzzing.ts";
import { oneOf, runOf } from "../../../test/support/formats/text-generators.ts";
import { yamlTexts } from "../../../test/support/formats/yaml-inputs.ts";
import { parseJson, stringifyJson } from "../json.ts";
import { parseGoYaml, YamlError } from "./read.ts";

test.each<[string, unknown]>([
  ["[y, Yes, ON, n, No, off, yEs]", [true, true, true, false, false, false, "yEs"]],
  ["[~, null, NULL, nil]", [null, null, null, "nil"]],
  ["[0644, 0o17, 0x10, 0b11, -0x10, 1_000, +7, 089]", [420, 15, 16, 3, -16, 1000, 7, 89]],
  ["[1e3, .5, 1., 1_0.5, ., e2, 1e400]", [1000, 0.5, 1, 10.5, ".", "e2", "1e400"]],
  ["[2024-01-02, 1:30, 1.2.3]", ["2024-01-02", "1:30", "1.2.3"]],
  ["[9007199254740993, 18446744073709551615, 18446744073709551616]", [9007199254740993n, 2n ** 64n - 1n, 2 ** 64]],
  ["['1', \"yes\", !!str 1, !!int '1', !!float 1, !!binary aGk=, !own 1]", ["1", "yes", "1", 1, 1, "hi", "1"]],
  ["{1: a, on: b, 0x10: c, 1.50: d, 1e7: e}", { 1: "a", true: "b", 16: "c", 1.5: "d", "1e+07": "e" }],
  ["a: 1\na: 2", { a: 2 }],
  [
    "- &m {a: 1, b: 1}\n- {a: 0, <<: *m, b: 2}",
    [
      { a: 1, b: 1 },
      { a: 1, b: 2 },
    ],
  ],
  ["<<: [{a: 1}, {a: 2, b: 2}]\n'<<': 3", { a: 1, b: 2, "<<": 3 }],
  ["a: 1\n---\n[", { a: 1 }],
  ["  a: 1\nb: 2", { a: 1 }],
  ["", null],
  ["# only a note\n---\n", null],
  ["\ufeffa: 1\r\nb: 2\rc: 3", { a: 1, b: 2, c: 3 }],
  ['a:\n  b: "one\ntwo\n\nthree"', { a: { b: "one two\nthree" } }],
  ['a:\n  b: {\n"c": [\n1]\n}', { a: { b: { c: [1] } } }],
  ["a:\n- b: 1\n  c:\n- - d\n? e\n: f", { a: [{ b: 1, c: null }, ["d"]], e: "f" }],
  ["- |\n  a\n   b\n\n- >-\n  a\n  b\n\n  c\n- |+\n  a\n\n- |1\n  a", ["a\n b\n", "a b\nc", "a\n\n", " a"]],
  [String.raw`"\/\ud83d\ude00\x41\_"`, "/😀A\u00a0"],
])("%j reads as Go reads it", (text, value) => {
  expect(parseGoYaml(text)).toEqual(value);
});

test.each([
  ["a:\n    b: 'secret'\n  c: 1", "line 3, column 3: bad indentation"],
  ["- secret\na: 1", "line 2, column 1: expected another list item"],
  ["a: secret: 1", "line 1, column 10: unexpected colon; check the indentation, or quote the value"],
  ["a:\n\tsecret: 1", "line 2, column 1: a tab cannot indent; use spaces"],
  ['a: "secret', "line 1, column 4: this quote is never closed"],
  ["a: [secret", "line 1, column 4: this bracket is never closed"],
  ["a: 1\nsecret", "line 2, column 1: expected a key, a colon and a space"],
  ["a: *secret", "line 1, column 4: this alias has no anchor; quote a value that starts with *"],
  ["&secret [*secret]", "line 1, column 10: this alias is inside its own anchor"],
  ["a: !!int secret", "line 1, column 10: the value does not fit its tag"],
  ["{{secret}}", "line 1, column 2: a key must be a string, a number or a boolean"],
  ["<<: secret", "line 1, column 1: << merges only a map or a list of maps"],
  ["[1, .inf]", "line 1, column 5: JSON has no infinity or NaN"],
  [".nan", "line 1, column 1: JSON has no infinity or NaN"],
  ["secret\0", "line 1, column 7: control characters and invalid Unicode are not allowed"],
])("%j is refused with a line and column, and without its text", (text, message) => {
  expect(() => parseGoYaml(text)).toThrow(expect.objectContaining({ name: "YamlError", message }));
});

test("__proto__ is an ordinary key, also through aliases and merges", () => {
  const value = parseGoYaml("- &m {__proto__: {a: 1}}\n- *m\n- <<: *m");

  expect(stringifyJson(value)).toBe(`[${Array(3).fill('{"__proto__":{"a":1}}')}]`);
});

test("an alias is a copy", () => {
  const [first, second] = parseGoYaml("[&a [1], *a]") as unknown[];

  expect(second).toEqual(first);
  expect(second).not.toBe(first);
});

test("a hundred aliases are allowed, and no more", () => {
  expect(parseGoYaml(`[&a 1${", *a".repeat(100)}]`)).toHaveLength(101);
  expect(() => parseGoYaml(`[&a 1${", *a".repeat(101)}]`)).toThrow("more than 100 aliases");
});

test("a few aliases cannot multiply a document", () => {
  const doubling = Array.from({ length: 45 }, (_, level) => `- &a${level + 1} [*a${level}, *a${level}]`);

  expect(() => parseGoYaml(["- &a0 x", ...doubling].join("\n"))).toThrow("aliases expand to more than 3 MiB");
});

test.each([
  ["brackets", "[".repeat(100_000)],
  ["dashes", "- ".repeat(100_000)],
  ["aliases", `- &a ${"[".repeat(200)}${"]".repeat(200)}\n- ${"[".repeat(200)}*a${"]".repeat(200)}`],
])("depth through %s is bounded", (_, text) => {
  expect(() => parseGoYaml(text)).toThrow("nested more than 256 deep");
});

test("merges within merges cannot multiply the work", () => {
  const entries = Array.from({ length: 2000 }, (_, index) => `key${index}: 1`);

  expect(() => parseGoYaml(`${"{<<: ".repeat(200)}{${entries}${"}".repeat(201)}`)).toThrow("merges expand");
});

test("a map of 200,000 keys is read whole", () => {
  const text = Array.from({ length: 200_000 }, (_, index) => `key${index}: ${index}`).join("\n");

  expect(Object.keys(parseGoYaml(text) as object)).toHaveLength(200_000);
});

test("JSON means what it means to a JSON reader", () => {
  const texts = fc.tuple(fc.jsonValue(), fc.nat(2)).map(([value, indent]) => JSON.stringify({ value }, null, indent));

  fc.assert(
    fc.property(texts, (text) => {
      const asDoubles = (value: unknown) => JSON.parse(stringifyJson(value));
      expect(asDoubles(parseGoYaml(text))).toEqual(asDoubles(parseJson(text)));
    }),
    fuzzing(1000),
  );
});

test("any text gives a value or a YamlError", () => {
  const soup = runOf(
    oneOf("a 1 - ? : , [ ] { } # &a *a ! !! | > ' \" \\ % << --- ... \ud800", " ", " ", "\n", "\t", ": ", "- "),
    14,
  );
  const outcomes = new Set<string>();

  for (const text of [soup, yamlTexts].flatMap((texts) => fc.sample(texts, fuzzing(10_000)))) {
    try {
      outcomes.add(typeof stringifyJson(parseGoYaml(text)));
    } catch (error) {
      outcomes.add(error instanceof YamlError ? "YamlError" : `${error} for ${JSON.stringify(text)}`);
    }
  }

  expect(outcomes).toEqual(new Set(["string", "YamlError"]));
});
