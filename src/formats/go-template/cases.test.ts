import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { isMap, isSeq, parseDocument } from "yaml";
import { parseData, parseTemplate, TemplateError } from "./template.ts";

interface Case {
  readonly name: string;
  readonly template: string;
  readonly output?: string;
  readonly error?: true;
}

const text = readFileSync(new URL("../../../test/cases/templates.json", import.meta.url), "utf8");

/** Each case's data as it is written, because `JSON.parse` loses long integers and the difference of 1.0 from 1. */
function dataTexts(): string[] {
  const cases = parseDocument(text).get("cases");
  if (!isSeq(cases)) throw new Error("the file has no list of cases");
  return cases.items.map((item) => {
    const { range } = (isMap(item) ? item.get("data", true) : undefined) ?? {};
    return text.slice(range?.[0], range?.[1]);
  });
}

const data = dataTexts();
const cases = (JSON.parse(text).cases as Case[]).map((item, index) => ({ ...item, data: data[index] ?? "" }));

test.each(cases)("$name comes out as it did from kubectl or Helm", async ({ template, data, output, error }) => {
  const render = async () => (await parseTemplate(template).render(parseData(data))).text;

  if (error) await expect(render()).rejects.toBeInstanceOf(TemplateError);
  else expect(await render()).toBe(output);
});
