import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { PipelineTester } from "../../../../test/support/pipelines/dataflows.ts";
import type { Json, JsonObject } from "../../../formats/json.ts";
import { stageNames } from "./plan/stages.ts";

interface Example {
  readonly dialect?: "classic" | "successor";
  readonly pipeline: Json;
  readonly target?: string;
  readonly input: Record<string, JsonObject[]>;
  readonly output: JsonObject[];
}

const page = readFileSync(new URL("../../../../docs/pipeline-stages.md", import.meta.url), "utf8");

/** A heading lists a stage with its aliases, and an example is run under each of them. */
const examples = page.split(/^## /m).flatMap((section) => {
  const names = section.split("\n", 1)[0]?.match(/@\w+/g) ?? [];
  return [...section.matchAll(/```yaml\n(.*?)```/gs)].flatMap(([, text = ""]) =>
    names.map((name) => ({
      name,
      text: text.includes(`"${name}"`) ? text : text.replace(`"${names[0]}"`, `"${name}"`),
    })),
  );
});

test.each(examples)("the example of $name gives its output", ({ text }) => {
  const { dialect: only, pipeline, target = "Out", input, output } = parse(text) as Example;

  for (const dialect of only === undefined ? (["legacy", "classic", "successor"] as const) : [only]) {
    const tester = new PipelineTester(pipeline, { dialect, sources: Object.keys(input), targets: [target] });
    for (const [source, objects] of Object.entries(input)) tester.put(source, ...objects);

    expect([tester.rows(), tester.errors], dialect).toEqual([output, []]);
  }
});

test("every stage has an example, and every example is run", () => {
  const shown = examples.filter(({ name, text }) => text.includes(`"${name}"`)).map(({ name }) => name);

  expect(new Set(shown)).toEqual(new Set(stageNames));
  expect(examples.map(({ text }) => text)).toEqual(
    expect.arrayContaining([...page.matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) => text)),
  );
});
