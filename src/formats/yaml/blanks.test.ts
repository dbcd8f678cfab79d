import { expect, test } from "vitest";
import { parseGoYamlMetered } from "./read.ts";

const ignore = () => undefined;

test.for([
  ["a:\nb: 1", { b: 1 }],
  ["a:\n  b: # none\nc: 1", { c: 1 }],
  ["a:\n-\n- 1\nb:\n-", { a: [1] }],
  ["{a: , b, c: [d: ], e: 1}", { e: 1 }],
  ["? a\nb: &x\nc: *x\n<<:\nd: 1", { d: 1 }],
  ["a:", null],
  ["{a: ~, b: null, c: !!null , d: '', e: {}, f: []}", { a: null, b: null, c: null, d: "", e: {}, f: [] }],
])("with blanks left out, %j is %j", ([text, expected]) => {
  expect(parseGoYamlMetered(text, { onValue: ignore, onAlias: ignore, onBlank: ignore })).toEqual(expected);
});
