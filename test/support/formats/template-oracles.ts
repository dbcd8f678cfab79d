/** Renders many templates in one run of real Helm or kubectl, where any number of them may fail. */
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../../src/formats/json.ts";
import { attempt } from "../../../tools/common/shell.ts";
import { packages } from "../../../tools/pinned-programs/catalog.ts";
import { program } from "../../../tools/pinned-programs/install.ts";

/** The rendered bytes, or `undefined` if parsing or rendering failed. */
export type Answer = Buffer | undefined;

async function inScratchFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), "keelson-templates-"));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** A template expression for `json`, because Helm would read the integers of a values file as floats. */
function expression(json: Json | undefined): string {
  if (Array.isArray(json)) return `(list ${json.map(expression).join(" ")})`;
  if (isJsonObject(json)) return `(dict ${Object.entries(json).flat().map(expression).join(" ")})`;
  if (typeof json === "bigint" || Number.isInteger(json)) return `(int64 ${json})`;
  return json === null ? "nil" : JSON.stringify(json);
}

/**
 * `helm template` stops at its first error, but `helm lint` goes on to the next chart. So each template is a chart,
 * which reports its text by including a template of that name. `fail` and `required` do not fail under lint.
 */
export function renderWithHelm(templates: readonly string[], dot: JsonObject): Promise<Answer[]> {
  const report = `{{ include (print "RESULT:" (include "case" ${expression(dot)} | b64enc)) . }}`;
  return inScratchFolder(async (cwd) => {
    const charts = templates.map((template, index) => {
      mkdirSync(join(cwd, `${index}/templates`), { recursive: true });
      writeFileSync(join(cwd, `${index}/Chart.yaml`), "apiVersion: v2\nname: case\nversion: 1.0.0\n");
      writeFileSync(join(cwd, `${index}/templates/_case.tpl`), template);
      writeFileSync(
        join(cwd, `${index}/templates/report.yaml`),
        report.replace('"case"', '"case/templates/_case.tpl"'),
      );
      return String(index);
    });
    const env = { TZ: "UTC", KUBECONFIG: join(cwd, "none") };
    const { stdout, stderr } = await attempt(await program(packages.helm), ["lint", ...charts], { cwd, env });
    const reports = stdout.split(/^==> Linting \d+$/m).slice(1);
    if (reports.length !== templates.length) throw new Error(`helm lint stopped early: ${stderr.slice(0, 2000)}`);
    return reports.map((text) => {
      const encoded = /no template "RESULT:([^"]*)"/.exec(text)?.[1];
      return encoded === undefined ? undefined : Buffer.from(encoded, "base64");
    });
  });
}

/** kubectl goes on to the next object after an error, so each template is an object. All of them must parse. */
export function renderWithKubectl(templates: readonly string[], dot: JsonObject): Promise<Answer[]> {
  // The marks are computed, because an error makes kubectl print the template's own text.
  const mark = (name: string): string => `{{ print "@@" "${name}" .n "@@" }}`;
  const cases = templates.map(
    (template, n) => `{{ if eq .n ${n} }}{{ block "case ${n}" .dot }}${template}{{ end }}{{ end }}`,
  );
  const objects = templates.map((_, n) => stringifyJson({ apiVersion: "test/v1", kind: "Case", n, dot }));
  return inScratchFolder(async (cwd) => {
    writeFileSync(join(cwd, "template"), mark("start") + cases.join("") + mark("end"));
    writeFileSync(join(cwd, "objects.json"), objects.join("\n"));
    const args = ["patch", "--local", "-f", "objects.json", "--type=merge", "-p", "{}", "-o=go-template-file=template"];
    const env = { KUBECONFIG: join(cwd, "none") };
    const { stdout, stderr } = await attempt(await program(packages.kubectl), args, { cwd, env });
    const outputs = stdout.split(/@@start\d+@@/).slice(1);
    if (outputs.length !== templates.length) throw new Error(`kubectl stopped early: ${stderr.slice(0, 2000)}`);
    return outputs.map((text, n) => {
      const end = text.indexOf(`@@end${n}@@`);
      return end < 0 ? undefined : Buffer.from(text.slice(0, end));
    });
  });
}
