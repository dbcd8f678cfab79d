import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { evaluate } from "../../../../../test/support/pipelines/expressions.ts";
import { EvaluationError, PipelineError } from "../api/errors.ts";
import { loadRegexpIfUsed } from "./operators/regexp.ts";
import { builtInNames } from "./operators/registry.ts";

const page = readFileSync(new URL("../../../../../docs/pipeline-expressions.md", import.meta.url), "utf8");
const row = parse(/```yaml\n(.*?)```/s.exec(page)?.[1] ?? "");
const unquoted = (cell = "") => cell.replace(/^`|`$/g, "");

const examples = page
  .split("\n\n")
  .filter((block) => /^\|.*\| Example \| Result \|\n/.test(block))
  .flatMap((table) => table.trim().split("\n").slice(2))
  .map((line) => line.slice(2, -2).split(" | "))
  .map((cells) => ({ subject: unquoted(cells[0]), example: unquoted(cells.at(-2)), result: cells.at(-1) ?? "" }));

test.each(examples)("$example gives $result", async ({ example, result }) => {
  const [, classic = result, successor = result] = /^classic (.*); successor (.*)$/.exec(result) ?? [];
  const json = parse(example);
  await loadRegexpIfUsed(json);

  for (const [dialect, expected] of [
    ["legacy", classic],
    ["classic", classic],
    ["successor", successor],
  ] as const) {
    let actual: unknown;
    try {
      actual = { value: evaluate(json, row, { dialect }) };
    } catch (error) {
      if (!(error instanceof EvaluationError || error instanceof PipelineError)) throw error;
      actual = "error";
    }
    expect(actual, dialect).toEqual(expected === "error" ? "error" : { value: parse(unquoted(expected)) });
  }
});

test("every operator has an example that uses it", () => {
  const shown = examples.filter(({ subject, example }) => subject.startsWith("@") && example.includes(`"${subject}"`));

  expect(new Set(shown.map(({ subject }) => subject))).toEqual(builtInNames);
});
