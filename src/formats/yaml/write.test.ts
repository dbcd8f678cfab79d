import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../../test/support/common/fuzzing.ts";
import { oneOf, runOf } from "../../../test/support/formats/text-generators.ts";
import type { Json } from "../json.ts";
import { parseGoYaml } from "./read.ts";
import { writeGoYaml } from "./write.ts";

function written(value: Json): string {
  const pieces: string[] = [];
  writeGoYaml(value, (piece) => pieces.push(piece));
  return pieces.join("");
}

const line = "word ".repeat(16);

test.each<[string, Json, string]>([
  ["lists are not indented", { a: [{ b: 1, c: [[], {}] }, [null]] }, "a:\n- b: 1\n  c:\n  - []\n  - {}\n- - null\n"],
  [
    "digits sort by value, and before letters",
    { a10: 1, a9: 1, aB: 1, B: 1, _: 1 },
    "_: 1\nB: 1\na9: 1\na10: 1\naB: 1\n",
  ],
  [
    "lookalikes get double quotes",
    ["no", "1e3", "", "1:30", "2024-01-02"],
    '- "no"\n- "1e3"\n- ""\n- "1:30"\n- "2024-01-02"\n',
  ],
  ["syntax gets single quotes", ["a: b", "'a'", "a #b", "-", "-a"], "- 'a: b'\n- '''a'''\n- 'a #b'\n- '-'\n- -a\n"],
  ["tabs and emoji are escaped", "é\t😀\x7f", '"é\\t\\U0001F600\\x7F"\n'],
  ["lines make a block", ["a\nb", "a\n", "a\n\n", " a\n"], "- |-\n  a\n  b\n- |\n  a\n- |+\n  a\n\n- |2\n   a\n"],
  ["a space before a line break rules out a block", "a \nb", '"a \\nb"\n'],
  ["long text folds after column 80", { k: `${line}end` }, `k: ${line.trim()}\n  end\n`],
  ["a long key stands apart", { ["k".repeat(129)]: [1] }, `? ${"k".repeat(129)}\n: - 1\n`],
  [
    "whole floats are integers",
    [1e6, 1234567.5, 1e-5, 1e20, 2n ** 63n],
    "- 1000000\n- 1.2345675e+06\n- 1e-05\n- 1e+20\n- 9223372036854775808\n",
  ],
])("%s", (_, value, text) => {
  expect(written(value)).toBe(text);
});

test("any string reads back unchanged, as a key and as a value", () => {
  const texts = runOf(oneOf("a 1 no - ? : # ' \" \\ | 😀 \x85 \u2028 \ufeff", " ", " ", "\n", "\t", "\r", line), 8);

  fc.assert(
    fc.property(texts, texts, (key, text) => {
      const value = { outer: [{ [key]: text }, text] };
      expect(parseGoYaml(written(value))).toEqual(value);
    }),
    fuzzing(5000),
  );
});
