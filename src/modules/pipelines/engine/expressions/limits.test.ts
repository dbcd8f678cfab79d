import { beforeAll, expect, test } from "vitest";
import { contextOf, evaluate, holds, languageOf } from "../../../../../test/support/pipelines/expressions.ts";
import type { Json } from "../../../../formats/json.ts";
import { PipelineError, RowLimitError } from "../api/errors.ts";
import { compileExpression, parseExpression } from "./expression.ts";
import { loadRegexpIfUsed } from "./operators/regexp.ts";
import { startRow } from "./values/context.ts";

function nest(times: number, inner: Json, wrap: (inner: Json) => Json): Json {
  return Array.from({ length: times }).reduce<Json>(wrap, inner);
}

const many = { "@range": [0, 10_000] };
const doubled = nest(40, [1], (inner) => ({ "@map": [["$$", "$$"], inner] }));
const long = "a".repeat(1_000_000);
const row = { long, twin: `${long.slice(1)}a`, needle: `${"a".repeat(9000)}b${"a".repeat(9000)}` };

beforeAll(() => loadRegexpIfUsed({ "@regexp": [] }));

test.each<[string, Json]>([
  ["nested loops", { "@any": [{ "@any": [false, many] }, many] }],
  ["doubling a string", nest(40, ["ab"], (inner) => ({ "@map": [{ "@concat": ["$$", "$$"] }, inner] }))],
  ["giving a shared tree", doubled],
  ["hashing a shared tree", { "@hash": doubled }],
  ["comparing shared trees", { "@eq": [doubled, doubled] }],
  ["searching a shared tree", { "@map": ["$$..absent", doubled] }],
  ["repeating a long string", { "@map": ["$.long", many] }],
  ["comparing long strings", { "@all": [{ "@eq": ["$.long", "$.twin"] }, many] }],
  ["replacing", { "@replace": ["$.needle", "a", "$.long"] }],
  ["joining", { "@join": [many, "$.long"] }],
  ["splitting", { "@split": ["$.long", ""] }],
  ["a quadratic search", { "@contains": ["$.long", "$.needle"] }],
  ["padding", { "$.y[1000000000]": 1 }],
  ["a large pattern on a long string", { "@regexp": ["(a|b){500}c", "$.long"] }],
  ["compiling patterns", { "@any": [{ "@regexp": [{ "@concat": ["x{999}", "$$"] }, ""] }, many] }],
])("%s runs out of steps", (_, json) => {
  expect(() => evaluate(json, row)).toThrow("the row takes more than 1000000 steps");
});

test("@range stops at its limit", () => {
  expect(evaluate({ "@len": { "@range": [0, 100_000] } })).toBe(100_000);
  expect(() => evaluate({ "@range": [0, 100_001] })).toThrow("more than 100000 items");
});

test("a missing path does not hide an exceeded limit", () => {
  const json = { "@eq": ["$.absent", { "@range": 1e12 }] };

  expect(() => holds(json, {}, { dialect: "successor" })).toThrow(RowLimitError);
});

test("each row starts with a full budget", () => {
  const options = { limits: { stepsPerRow: 100 } };
  const language = languageOf(options);
  const count = compileExpression(parseExpression({ "@len": { "@range": [0, 60] } }, "e", language), language);
  const context = contextOf(options);

  count({}, context);
  expect(() => count({}, context)).toThrow(RowLimitError);
  startRow(context);
  expect(count({}, context)).toBe(60);
});

test("an expression may be 64 deep", () => {
  expect(evaluate(nest(63, true, (inner) => ({ "@not": inner })))).toBe(false);
  expect(() => evaluate(nest(64, true, (inner) => ({ "@not": inner })))).toThrow("nested more than 64 deep");
});

test.each<[string, Json]>([
  ["a deep literal", { "@literal": nest(50_000, 1, (inner) => [inner]) }],
  ["a deep filter", `$[?${"(".repeat(50_000)}`],
  ["a long path", `$${".a".repeat(50_000)}`],
  ["a huge pattern", { "@regexp": [`(${"a".repeat(2000)}){1000}`, ""] }],
  ["folding wide ranges", { "@regexp": [`(?i)${"[B-\\x{1e942}]".repeat(50)}`, ""] }],
])("%s does not compile", (_, json) => {
  expect(() => evaluate(json)).toThrow(PipelineError);
});

test.each<Json>([
  { "@eq": ["$.a", "$.b"] },
  { "@hash": "$.a" },
  "$..absent",
  { copy: "$.a" },
  { "@setField": ["$..x", 1] },
])("%j fails cleanly on deep data", (json) => {
  const deep = { a: nest(20_000, 1, (inner) => [inner]), b: nest(20_000, 1, (inner) => [inner]) };
  const language = languageOf();
  const run = compileExpression(parseExpression(json, "e", language), language);

  expect(() => run(deep, contextOf())).toThrow("a value is nested more than 256 deep");
});
