import { expect, test } from "vitest";
import { functions, volatileFunctions } from "../../src/formats/go-template/functions/registry.ts";
import { parseTemplate, TemplateError } from "../../src/formats/go-template/template.ts";
import { draw, seed } from "../support/formats/kubectl-oracle.ts";
import { callOf, sampleDot } from "../support/formats/template-inputs.ts";
import { type Answer, renderWithHelm, renderWithKubectl } from "../support/formats/template-oracles.ts";
import { printfCalls, programs, tokenSoup } from "../support/formats/template-programs.ts";

async function ours(template: string): Promise<Answer> {
  try {
    return Buffer.from((await parseTemplate(template).render(sampleDot)).bytes);
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    return undefined;
  }
}

/** Returns the templates that rendered. */
async function expectAgreement(templates: string[], answers: Answer[], encoding: BufferEncoding): Promise<string[]> {
  const differences = [];
  for (const [index, template] of templates.entries()) {
    const [mine, theirs] = [await ours(template), answers[index]].map((answer) => answer?.toString(encoding));
    if (mine !== theirs) differences.push(JSON.stringify({ template, mine, theirs }));
  }
  expect(differences.join("\n"), `KEELSON_SEED=${seed}`).toBe("");
  return templates.filter((_, index) => answers[index] !== undefined);
}

const unrepeatable = /^(ago|shuffle|randInt|bcrypt|htpasswd|encryptAES|gen.*|buildCustomCert)$/;
// Under lint Helm neither fails nor looks anything up, and the rest need templates around them or take seconds.
const testedElsewhere = /^(fail|required|lookup|include|tpl|call|derivePassword)$/;
const compared = [...functions].filter(
  ([name]) => !Object.hasOwn(volatileFunctions, name) && !unrepeatable.test(name) && !testedElsewhere.test(name),
);

test("every repeatable function gives what it gives in Helm, and fails where it fails", async () => {
  const templates = compared.flatMap(([name, callable], round) => draw(callOf(name, callable), 20, round));

  const rendered = await expectAgreement(templates, await renderWithHelm(templates, sampleDot), "latin1");

  const neverRendered = compared.filter(([name]) => !rendered.some((text) => text.startsWith(`{{ $r := ${name} `)));
  expect(
    neverRendered.map(([name]) => name),
    `KEELSON_SEED=${seed}`,
  ).toEqual([]);
});

test("the texts that parse are those that parse in Helm", async () => {
  // Helm reads an absent key as null, so chains of fields are left to kubectl.
  const templates = draw(tokenSoup, 1000).filter((text) => !/\.[\wé]+\./.test(text));

  const rendered = await expectAgreement(templates, await renderWithHelm(templates, sampleDot), "latin1");

  expect(rendered.length).toBeGreaterThan(templates.length / 10);
});

test.each([
  ["control structures, variables and absent keys", programs],
  ["printf's verbs and flags", printfCalls],
])("%s behave as in kubectl", async (_, generator) => {
  for (let round = 0; round < 3; round += 1) {
    const templates = draw(generator, 150, round);

    const rendered = await expectAgreement(templates, await renderWithKubectl(templates, sampleDot), "utf8");

    expect(rendered.length).toBeGreaterThan(templates.length / 5);
  }
});

test("include and tpl see the definitions that they see in Helm", async () => {
  const definition = '{{ define "x" }}<{{ . }}>{{ end }}';
  const templates = [
    '{{ include "x" .l | upper }}',
    '{{ include "absent" . }}',
    '{{ tpl "{{ .i }} {{ include `x` $.s }}" . }}',
    '{{ tpl "{{ define `y` }}inner{{ end }}{{ template `y` }}" . }}',
    '{{ tpl "{{ define `y` }}inner{{ end }}." . }}{{ include "y" . }}',
    '{{ tpl "{{ define `x` }}inner{{ end }}{{ include `x` 1 }}" . }}{{ include "x" 1 }}',
    '{{ $v := 1 }}{{ tpl "{{ $v }}" . }}',
    '{{ tpl "{{ tpl `{{ .f }}` . }}" . }}',
  ].map((template) => definition + template);

  expect(await expectAgreement(templates, await renderWithHelm(templates, sampleDot), "latin1")).toHaveLength(5);
});
