/** The built CLI on files as people save them, and on files past its limits. */
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { parseAllDocuments, stringify } from "yaml";
import { maxFileBytes, maxJsonValues, maxYamlValues } from "../../src/formats/file-limits.ts";
import { contextNames } from "../../src/kube/config/kubeconfig-files.ts";
import { loadOperator } from "../../src/library/pipelines.ts";
import { inRepository } from "../../tools/common/paths.ts";

const scratch = mkdtempSync(join(tmpdir(), "keelson-files-"));
afterAll(() => rmSync(scratch, { recursive: true }));

type Files = Record<string, string | Buffer>;

function folderWith(files: Files): string {
  const folder = mkdtempSync(join(scratch, "case-"));
  mkdirSync(join(folder, "home"));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return folder;
}

/** With an empty home and no other variable, there is no cluster to find. */
function run(command: string, cwd: string, heapMib = 512): Promise<{ code: unknown; stdout: string; stderr: string }> {
  const args = [`--max-old-space-size=${heapMib}`, inRepository("dist/main.js"), ...command.split(" ")];
  return new Promise((resolve) =>
    execFile(process.execPath, args, { cwd, env: { HOME: join(cwd, "home") } }, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    ),
  );
}

const examples = (...paths: string[]): Record<string, string> =>
  Object.fromEntries(paths.map((path) => [basename(path), readFileSync(inRepository(`examples/${path}`), "utf8")]));
const valuesIn = (text: string) => parseAllDocuments(text, { merge: true }).map((document) => document.toJS());
const asYaml = (values: unknown[]) => values.map((value) => stringify(value, { compat: "yaml-1.1" })).join("---\n");
const crlf = (text: string) => text.replaceAll("\n", "\r\n");
const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, "utf16le");

/** Only objects can be listed: a pipeline test or a template's data stays as it is. */
function asList(text: string, change = (object: Record<string, object>) => object): unknown[] {
  const values = valuesIn(text);
  if (!values.every(({ kind, metadata }) => kind && metadata)) return values;
  return [{ apiVersion: "v1", items: values.map(change), kind: "List", metadata: { resourceVersion: "" } }];
}

const serverFields = {
  creationTimestamp: "2026-01-02T03:04:05Z",
  resourceVersion: "12",
  managedFields: [{ manager: "kubectl", operation: "Update", fieldsV1: { "f:metadata": { ".": {} } } }],
};

/** Each string becomes an anchor where it first stands, and an alias after that. */
function withAliases(text: string): string {
  const names = new Map<string, string>();
  const write = (value: unknown): string => {
    if (Array.isArray(value)) return `[${value.map(write).join(", ")}]`;
    if (typeof value === "object" && value !== null) {
      const fields = Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}: ${write(item)}`);
      return `{<<: {${fields.join(", ")}}}`;
    }
    const scalar = JSON.stringify(value);
    if (names.has(scalar)) return `*${names.get(scalar)} `;
    names.set(scalar, `a${names.size}`);
    return `&${names.get(scalar)} ${scalar}`;
  };
  const documents = valuesIn(text).map((value) => {
    names.clear();
    return write(value);
  });
  return documents.join("\n---\n");
}

const forms: Record<string, (text: string) => string | Buffer> = {
  "CRLF and a byte-order mark": (text) => `\ufeff${crlf(text)}`,
  "UTF-16 from PowerShell": (text) => utf16(crlf(text)),
  "comments, empty documents and joined files": (text) =>
    `---\n# é\n---\n\ufeff${text.replace(/^(kind: \w+)$/gm, "$1 # a: [")}\n...\n---\n`,
  "anchors and merges": withAliases,
  "a List in JSON": (text) =>
    asList(text)
      .map((value) => JSON.stringify(value, null, "\t"))
      .join("\n"),
  "kubectl get -o yaml": (text) =>
    asYaml(asList(text, (object) => ({ ...object, metadata: { ...object.metadata, ...serverFields } }))),
};

const patch = examples("cluster-setting/patch.yaml", "cluster-setting/given.yaml");
const pipeline = examples("service-health/operator.yaml", "service-health/test.yaml");
const commands: [command: string, files: Record<string, string>, code: number, shows: string][] = [
  ["migration render -f deployment.yaml", examples("alembic/deployment.yaml"), 0, "kind: Job"],
  ["patch render -o json -f .", patch, 0, "backups-eu-1"],
  ["patch rbac -f patch.yaml", patch, 0, "kind: ClusterRole"],
  ["patch template t --data given.yaml", { "given.yaml": "a: é\nb: [é, 1]\n" }, 0, "é [é 1]"],
  ["pipeline test test.yaml", pipeline, 0, "ok  "],
  ["pipeline explain operator.yaml", pipeline, 0, "Service"],
  ["pipeline graph operator.yaml", pipeline, 0, "-->"],
  ["crd diff new.yaml old.yaml", examples("crd-rollback/new.yaml", "crd-rollback/old.yaml"), 1, "databases"],
];

describe.concurrent.each(commands)("%s", (command, files, code, shows) => {
  async function result(form: (text: string) => string | Buffer) {
    const saved = Object.fromEntries(Object.entries(files).map(([name, text]) => [name, form(text)]));
    const ran = await run(command, folderWith({ ...saved, t: "{{ .a }} {{ .b }}" }));
    if (!command.includes("-o json") || ran.code !== 0) return ran;
    // A patched object is printed whole, with whatever a server had added to it.
    const asWritten = JSON.parse(ran.stdout, (key, value) => (Object.hasOwn(serverFields, key) ? undefined : value));
    return { ...ran, stdout: JSON.stringify(asWritten) };
  }
  let reference: ReturnType<typeof result> | undefined;

  test.for(Object.entries(forms))("gives the same result for %s", async ([, form], { expect }) => {
    reference ??= result((text) => text);
    expect(await reference).toMatchObject({ code, stdout: expect.stringContaining(shows) });
    expect(await result(form)).toEqual(await reference);
  });
});

test.each(Object.entries(forms))("a kubeconfig and the library's Operator are read from %s", async (_, form) => {
  const config = "kind: Config\ncontexts:\n- name: é\n  context: {cluster: é}\n";
  const folder = folderWith({ config: form(config), operator: form(pipeline["operator.yaml"] ?? "") });

  expect(await contextNames([join(folder, "config")])).toEqual(["é"]);
  await expect(loadOperator(join(folder, "operator"))).resolves.toBeDefined();
});

/** Thirty anchors, each of which uses the one before it: the "billion laughs" file. */
function aliasBomb(use: (alias: string) => string): string {
  const levels = Array.from({ length: 30 }, (_, level) => `a${level + 1}: &a${level + 1} ${use(`*a${level}`)}`);
  return ["a0: &a0 {a: b}", ...levels].join("\n");
}

const manifests = "migration render -f f";
const readers = [manifests, "patch template t --data f", "status --kubeconfig f"];
const refused: [what: string, content: () => string | Buffer, message: string, commands: string[]][] = [
  ["Latin-1", () => Buffer.from("a: é\n", "latin1"), "is not valid UTF-8", [...readers, "patch template f"]],
  ["cut UTF-16", () => utf16("a: b").subarray(0, -1), "is not valid UTF-16LE", [manifests]],
  ["UTF-16 with no mark", () => Buffer.from("a: b", "utf16le"), "UTF-16 with a byte-order mark", [manifests]],
  ["deep brackets", () => "[".repeat(5e6), "more than 256 deep", readers],
  ["deep lists", () => "- ".repeat(2e6), "more than 256 deep", ["crd diff f f"]],
  ["deep JSON", () => '{"a":'.repeat(1e6), "more than 256 deep", ["pipeline test f"]],
  [
    "depth through aliases",
    () => aliasBomb((one) => `${"[".repeat(20)}${one}${"]".repeat(20)}`),
    "256 deep",
    [manifests],
  ],
  ["aliases of aliases", () => aliasBomb((one) => `[${one}, ${one}]`), "more than 64 MiB", readers],
  ["merged aliases", () => aliasBomb((one) => `{<<: [${one}, ${one}]}`), "more than 64 MiB", [manifests]],
  [
    "aliases in many documents",
    () => `- &a ${"x".repeat(2 ** 20)}\n${"- *a\n".repeat(40)}---\n`.repeat(2),
    "64 MiB",
    [manifests],
  ],
  ["aliases of a long string", () => `- &a ${"x".repeat(2 ** 20)}\n${"- *a\n".repeat(65)}`, "64 MiB", [manifests]],
  ["too many JSON values", () => `{"a":[${"0,".repeat(maxJsonValues)}0]}`, "20 million values", [manifests]],
  ["too many YAML values", () => `a: [${"0,".repeat(maxYamlValues)}]`, "5 million values", [manifests]],
  ["too many YAML maps", () => "- {}\n".repeat(maxYamlValues + 1), "5 million values", [manifests]],
  ["a million syntax errors", () => "]".repeat(1e6), "not valid YAML", [manifests]],
];

function refusal(message: string) {
  return { code: 2, stdout: "", stderr: expect.stringMatching(new RegExp(`^keelson: .*\\bf\\b.*${message}.*\n$`)) };
}

describe.concurrent("in a heap of 96 MiB", () => {
  test.for(refused)("%s: refused in one line", async ([, content, message, all], { expect }) => {
    const folder = folderWith({ f: content(), t: "" });
    for (const command of all) expect(await run(command, folder, 96), command).toEqual(refusal(message));
  });

  test("a file past the size limit is refused in one line", async ({ expect }) => {
    const folder = folderWith({ f: "", t: "" });
    truncateSync(join(folder, "f"), maxFileBytes + 1);
    expect(await run(manifests, folder, 96)).toEqual(refusal("larger than 256 MiB"));
  });
});

describe.concurrent("in a heap of 512 MiB", () => {
  const [deployment] = valuesIn(examples("alembic/deployment.yaml")["deployment.yaml"] ?? "");
  const other = { kind: "ConfigMap", metadata: { name: "a", ...serverFields }, data: { a: "x".repeat(500) } };
  const keys = (count: number, value: string) => Array.from({ length: count }, (_, n) => `k${n}: ${value}\n`).join("");

  test.for<[string, () => string]>([
    ["a JSON list of 50 MB", () => JSON.stringify({ kind: "List", items: [...Array(70_000).fill(other), deployment] })],
    [
      "a YAML list of 50 MB",
      () => `kind: List\nitems:\n${stringify([other]).repeat(70_000)}${stringify([deployment])}`,
    ],
    ["a YAML map of 2 MB", () => `kind: A\n${keys(40_000, "x".repeat(45))}---\n${stringify(deployment)}`],
    ["an anchor used 1000 times", () => `kind: &a A\n${keys(1000, "*a")}---\n${stringify(deployment)}`],
  ])("%s is read", async ([, content], { expect }) => {
    const { code, stdout } = await run(manifests, folderWith({ f: content() }));
    expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining("kind: Job") });
  });
});
