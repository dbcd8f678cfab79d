/** The deterministic library functions against real Helm. Set KEELSON_SEED for other inputs. */

import { X509Certificate } from "node:crypto";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { parseTemplate, TemplateError } from "../../src/formats/go-template/template.ts";
import { messageOf } from "../../src/formats/text.ts";
import { parseGoYaml } from "../../src/formats/yaml/read.ts";
import { inRepository } from "../../tools/common/paths.ts";
import { attempt } from "../../tools/common/shell.ts";
import { packages } from "../../tools/pinned-programs/catalog.ts";
import { program } from "../../tools/pinned-programs/install.ts";
import { draw, seed } from "../support/formats/kubectl-oracle.ts";
import {
  encodingActions,
  literal,
  pathActions,
  regexActions,
  semverActions,
  textActions,
  timeActions,
  urlActions,
} from "../support/formats/library-inputs.ts";
import { filled, oneOf, runOf } from "../support/formats/text-generators.ts";
import { valueExpressions, yamlTexts } from "../support/formats/yaml-inputs.ts";

/** A failure ends Helm's whole render, so each one costs a process. */
const failuresChecked = 6;

async function renderOurs(text: string): Promise<string | undefined> {
  try {
    const { bytes } = await parseTemplate(text, { volatile: true }).render({});
    return Buffer.from(bytes).toString("latin1");
  } catch (error) {
    if (error instanceof TemplateError) return undefined;
    throw error;
  }
}

/** The bytes that each template gives, or the complaint about the first that fails. */
async function renderWithHelm(templates: readonly string[]): Promise<string[] | { failed?: string; stderr: string }> {
  const chart = await mkdtemp(join(tmpdir(), "keelson-library-"));
  onTestFinished(() => rm(chart, { recursive: true }));
  const lines = templates.map(
    (text, at) => `{{ define "c${at}" }}${text}{{ end }}c${at}: "{{ include "c${at}" . | b64enc }}"`,
  );
  await mkdir(join(chart, "templates"));
  await writeFile(join(chart, "Chart.yaml"), "apiVersion: v2\nname: oracle\nversion: 1.0.0\n");
  await writeFile(join(chart, "templates", "cases.yaml"), lines.join("\n"));
  const env = { TZ: "UTC", KUBECONFIG: "/dev/null" };
  const { code, stdout, stderr } = await attempt(await program(packages.helm), ["template", chart], { env });
  if (code !== 0) return { failed: templates[Number(/executing "c(\d+)"/.exec(stderr)?.[1])], stderr };
  return [...stdout.matchAll(/^c\d+: "(.*)"$/gm)].map(([, encoded = ""]) =>
    Buffer.from(encoded, "base64").toString("latin1"),
  );
}

async function expectAgreement(templates: readonly string[]): Promise<void> {
  const ours = new Map<string, string | undefined>();
  for (const text of templates) ours.set(text, await renderOurs(text));
  const passing = [...ours.keys()].filter((text) => ours.get(text) !== undefined);
  const failing = [...ours.keys()].filter((text) => ours.get(text) === undefined);
  const rerun = `KEELSON_SEED=${seed}`;
  expect(passing.length, rerun).toBeGreaterThan(failing.length);

  const theirs = await renderWithHelm(passing);
  if (!Array.isArray(theirs)) expect.fail(`${rerun}: only Helm fails on ${theirs.failed}\n${theirs.stderr}`);
  const differences = passing
    .map((template, at) => ({ template, ours: ours.get(template), helm: theirs[at] }))
    .filter(({ ours, helm }) => ours !== helm)
    .sort((left, right) => left.template.length - right.template.length);
  expect(differences.slice(0, 5), `${rerun}: ${differences.length} differ`).toEqual([]);

  for (const text of failing.slice(0, failuresChecked)) {
    expect(await renderWithHelm([text]), `${rerun}: only we fail on ${text}`).toMatchObject({ failed: text });
  }
}

const inBraces = (actions: fc.Arbitrary<string>) => filled`{{ ${actions} }}`;

/** The wording of the error is our own. */
const read = (reader: string, texts: fc.Arbitrary<string>) =>
  filled`{{ $m := ${fc.constant(reader)} ${texts.map(literal)} }}{{ if hasKey $m "Error" }}refused{{ else }}{{ toJson $m }}{{ end }}`;

/** We refuse a key such as null where it stands. Go overlooks one in a value that a later duplicate replaces. */
function hasOnlyJsonKeys(text: string): boolean {
  try {
    parseGoYaml(text);
    return true;
  } catch (error) {
    return !messageOf(error).includes("a key must be");
  }
}

const jsonTexts = fc.oneof(
  filled`{"k":${fc.json({ maxDepth: 2, stringUnit: "binary" })}}`,
  filled`{"k": ${runOf(oneOf(String.raw`1 - 0 . e 1e999 " "\ud800" "\/" , "k": [ ] null`, " "), 3)}}`,
  oneOf("null [] 1 {}x", ""),
);

// Helm leaves a stray comma in an inline table whose last value is nil.
const tomlValues = valueExpressions.filter((expression) => !expression.includes(" nil"));

test.each([
  ["casing and wrapping", inBraces(textActions), 1500],
  ["encodings and digests", inBraces(encodingActions), 1000],
  ["paths", inBraces(pathActions), 500],
  ["URLs", inBraces(urlActions), 1000],
  ["regular expressions", inBraces(regexActions), 1500],
  ["versions", inBraces(semverActions), 2000],
  ["times and durations", inBraces(timeActions), 2000],
  ["toYaml", filled`{{ toYaml ${valueExpressions} }}`, 1200],
  [
    "toJson and its variants",
    filled`{{ ${oneOf("toJson toPrettyJson toRawJson mustToJson")} ${valueExpressions} }}`,
    300,
  ],
  ["toToml", filled`{{ toToml (dict "k" ${tomlValues} "z" nil "t" ${tomlValues}) }}`, 300],
  ["fromYaml", read("fromYaml", yamlTexts.filter(hasOnlyJsonKeys)), 2500],
  ["fromJson", read("fromJson", jsonTexts), 400],
])("%s: the same bytes as Helm, and the same failures", async (_, templates, count) => {
  await expectAgreement(draw(templates, count));
});

test("passwords, empty documents and values that JSON cannot hold: the same as Helm", async () => {
  const kinds = ["maximum", "long", "medium", "short", "basic", "pin", "other"];
  await expectAgreement([
    ...kinds.map((kind) => `{{ derivePassword ${seed} "${kind}" "pässword" "user" "example.com" }}`),
    '{{ encryptAES "key" "some text, é" | decryptAES "key" }}{{ htpasswd "a:b" "x" }}{{ genPrivateKey "other" }}',
    "{{ bcrypt (repeat 73 `x`) }}",
    ...["fromYaml", "fromYamlArray", "fromJson", "fromJsonArray", "mustFromJson"].map(
      (name) => `{{ ${name} "null" | toJson }}`,
    ),
    '{{ fromYaml "" | toJson }}{{ fromYamlArray "" | toJson }}',
    ...["toJson", "toPrettyJson", "toRawJson", "mustToJson", "toYaml", "toToml"].map(
      (name) => `{{ ${name} (dict "k" (float64 "inf")) }}`,
    ),
    ...["(list (dict))", '(dict "k" (list nil))', "1", '"text"', "(list 1 2)", "nil"].map(
      (value) => `{{ toToml ${value} }}`,
    ),
  ]);
});

test.each(["ecdsa", "ed25519"])("Helm signs with our %s authority, and we sign with Helm's", async (kind) => {
  const create = `{{ genCAWithKey "ca" 1 (genPrivateKey "${kind}") | toJson }}`;
  const signWith = (json: string) =>
    `{{ $p := fromJson ${literal(json)} }}{{ $ca := buildCustomCert (b64enc $p.Cert) (b64enc $p.Key) }}` +
    '{{ (genSignedCertWithKey "web" (list "::1") (list "web") 1 $ca $p.Key).Cert }}';
  const ourAuthority = (await renderOurs(create)) ?? "";

  const theirs = await renderWithHelm([create, signWith(ourAuthority)]);
  if (!Array.isArray(theirs)) expect.fail(theirs.stderr);
  const [theirAuthority = "", theirLeaf = ""] = theirs;
  const ourLeaf = (await renderOurs(signWith(theirAuthority))) ?? "";

  for (const [leaf, authority] of [
    [ourLeaf, theirAuthority],
    [theirLeaf, ourAuthority],
  ]) {
    const issuer = new X509Certificate(JSON.parse(authority).Cert);
    expect(new X509Certificate(leaf).checkIssued(issuer)).toBe(true);
    expect(new X509Certificate(leaf).verify(issuer.publicKey)).toBe(true);
  }
});

test("the built CLI issues a certificate, for which it loads the library and its polyfill in order", async () => {
  const args = [inRepository("dist/main.js"), "patch", "template", "-"];

  const { stdout, stderr } = await attempt(process.execPath, args, { input: '{{ (genCA "ca" 1).Cert }}' });

  expect(stderr).toBe("");
  expect(new X509Certificate(stdout).subject).toBe("CN=ca");
});
