/** Renders a Helm chart by running `helm`. */
import { readdir, readFile, stat } from "node:fs/promises";
import { join, resolve, sep } from "node:path";
import { isJsonObject, type JsonObject, stringifyJson } from "../../formats/json.ts";
import type { Source } from "../../formats/manifest-source.ts";
import { decodeText, messageOf } from "../../formats/text.ts";
import { parseDocuments } from "../../formats/yaml/manifests.ts";
import type { Capabilities } from "../../modules/crds/commands.ts";
import { MissingProgramError, runProgram } from "./program.ts";
import { type InputPath, parseSource, readTextAt } from "./source.ts";

export const chartFileName = "Chart.yaml";
export const chartArchiveName = /\.(tgz|tar\.gz)$/;

/** The release to render a chart as. What is absent gets Helm's default. */
export interface ChartSettings {
  readonly name?: string | undefined;
  readonly namespace?: string | undefined;
  /** The values of the installed release. With them, the chart is rendered as an upgrade. */
  readonly values?: JsonObject | undefined;
  readonly capabilities?: Capabilities | undefined;
}

/** `chart` is a folder or an archive. */
export async function renderChart(chart: InputPath, settings: ChartSettings = {}): Promise<Source> {
  const { name: release, namespace, values, capabilities } = settings;
  const args = [
    ...["template", resolve(chart.path), "--include-crds"],
    ...(release ? [`--name-template=${release}`] : []),
    ...(namespace ? [`--namespace=${namespace}`] : []),
    ...(values ? ["--is-upgrade", "--values=-"] : []),
    ...(capabilities ? [`--kube-version=${capabilities.kubeVersion}`] : []),
    ...(capabilities?.apiVersions.map((one) => `-a=${one}`) ?? []),
  ];
  // The values may hold passwords, so they are neither an argument nor a file.
  const input = values && stringifyJson(values);
  const output = await runProgram("helm", args, { input }).catch((cause: unknown) => {
    const fix = "pipe in the output of helm template --include-crds";
    if (cause instanceof MissingProgramError)
      throw new Error(`${chart.name} is a Helm chart, and helm is not on the PATH. Install it, or ${fix}`, { cause });
    // Helm's own message can quote a value.
    const problem = values
      ? `the values of release ${namespace}/${release}`
      : `its default values: ${messageOf(cause).replace(/\s*Use --debug flag.*/, "")}`;
    throw new Error(`cannot render the chart ${chart.name} with ${problem}\nTo choose the values, ${fix}`, { cause });
  });
  const name = `${chart.name} (rendered)`;
  return parseSource(name, "chart", decodeText(output, name));
}

/** Resolves to `undefined` if Helm cannot tell. */
export async function chartNameOf({ path, name }: InputPath): Promise<string | undefined> {
  const shown = await runProgram("helm", ["show", "chart", resolve(path)]).catch(() => "");
  const metadata = parseDocuments(shown.toString(), name)[0]?.value;
  return isJsonObject(metadata) ? String(metadata.name) : undefined;
}

/** A library chart has only helpers for other charts, and Helm refuses to render it. */
export async function isLibraryChart(chartFile: InputPath): Promise<boolean> {
  return /^type:\s*["']?library\b/m.test(await readTextAt(chartFile));
}

/** The files of a chart's folder that match `content`, but that gave no document to `rendered`. */
export async function unrenderedFiles({ path }: InputPath, rendered: Source, content: RegExp): Promise<string[]> {
  if (!(await stat(path)).isDirectory()) return [];
  const files = (await readdir(path, { recursive: true })).map((file) => file.replaceAll(sep, "/"));
  const unrendered: string[] = [];
  for (const file of files.sort()) {
    // A subchart may be rendered under an alias, so only the path within it is compared.
    const [, inChart] =
      /^(?:charts\/[^/]+\/)*((?:templates|crds)\/(?:.*\/)?[^_./][^/]*\.(?:ya?ml|json))$/.exec(file) ?? [];
    if (inChart === undefined || rendered.text.includes(`/${inChart}\n`)) continue;
    if (content.test(await readFile(join(path, file), "utf8"))) unrendered.push(file);
  }
  return unrendered;
}
