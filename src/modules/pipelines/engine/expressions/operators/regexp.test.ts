import { expect, test, vi } from "vitest";
import { evaluate } from "../../../../../../test/support/pipelines/expressions.ts";
import { EvaluationError, PipelineError } from "../../api/errors.ts";
import { loadRegexpIfUsed } from "./regexp.ts";

test("the engine is loaded only for a pipeline that uses it", async () => {
  vi.resetModules();
  const fresh = await import("./regexp.ts");
  const { evaluate } = await import("../../../../../../test/support/pipelines/expressions.ts");
  const json = { "@not": { "@regexp": ["a", "b"] } };

  await fresh.loadRegexpIfUsed([{ "@select": true }]);
  expect(() => evaluate(json)).toThrow("loadRegexpIfUsed() must be awaited");
  await fresh.loadRegexpIfUsed([{ "@select": json }]);
  expect(evaluate(json)).toBe(true);
});

test("an invalid pattern fails the controller if it is fixed, and the row, unquoted, if it is data", async () => {
  await loadRegexpIfUsed({ "@regexp": [] });

  expect(() => evaluate({ "@regexp": ["(?=a)", "a"] })).toThrow(PipelineError);
  expect(() => evaluate({ "@regexp": ["$.pattern", "a"] }, { pattern: "(hunter2" })).toThrow(
    new EvaluationError("e.@regexp[0]", "the pattern is not valid RE2"),
  );
});

test("more patterns than are cached each match their own text", async () => {
  const json = { "@filter": [{ "@regexp": [{ "@concat": ["^", "$$", "\\z"] }, "150"] }, { "@range": [0, 200] }] };
  await loadRegexpIfUsed(json);

  expect(evaluate(json)).toEqual([150]);
});
