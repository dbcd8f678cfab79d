import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../../test/support/common/fuzzing.ts";
import { callOf, sampleDot } from "../../../test/support/formats/template-inputs.ts";
import { printfCalls, programs, tokenSoup } from "../../../test/support/formats/template-programs.ts";
import { functions } from "./functions/registry.ts";
import { parseTemplate, TemplateError } from "./template.ts";

const damaged = fc
  .tuple(programs, fc.nat(), fc.nat(3), fc.string({ unit: "binary", maxLength: 2 }))
  .map(([text, at, cut, insert]) => text.slice(0, at % text.length) + insert + text.slice((at % text.length) + cut));
const quick = [...functions].filter(([name]) => !/^(bcrypt|htpasswd|derivePassword|gen)/.test(name));

test.each([
  ["loose tokens", tokenSoup],
  ["any text in an action", fc.string({ unit: "binary" }).map((text) => `{{${text}}}`)],
  ["programs", programs],
  ["damaged programs", damaged],
  ["formats", printfCalls],
  ["calls", fc.oneof(...quick.map(([name, callable]) => callOf(name, callable)))],
])("%s give a result or an expected error", async (_, texts) => {
  const property = fc.asyncProperty(texts, async (text) => {
    try {
      await parseTemplate(text, { volatile: true }).render(sampleDot);
    } catch (error) {
      expect(error).toBeInstanceOf(TemplateError);
      expect(error.message).toMatch(/^line \d+, column \d+: /);
      expect(error.message).not.toMatch(/: failed$/);
    }
  });

  await fc.assert(property, fuzzing(2000));
});

test("text without actions comes out as it went in", async () => {
  const texts = fc.string({ unit: "binary" }).filter((text) => !text.includes("{{"));
  const property = fc.asyncProperty(texts, async (text) => (await parseTemplate(text).render(null)).text === text);

  await fc.assert(property, fuzzing());
});
