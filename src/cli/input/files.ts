/** What every command reads: files, folders, kustomizations, charts, standard input, git and URLs. */
import { stat, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import type { JsonObject } from "../../formats/json.ts";
import type { Source } from "../../formats/manifest-source.ts";
import { decodeText } from "../../formats/text.ts";
import { objectsIn } from "../../formats/yaml/manifests.ts";
import { chartArchiveName, chartFileName, renderChart } from "./chart.ts";
import { type ReadOptions, readFolder } from "./folder.ts";
import { withGitCopy } from "./git.ts";
import { buildKustomization, type Kustomization, kustomizationNames, readKustomization } from "./kustomize.ts";
import { type InputPath, parseSource, readTextAt, throwUnreadable, withTempFolder } from "./source.ts";

export interface FileObject {
  readonly object: JsonObject;
  /** File and line, for messages. */
  readonly origin: string;
}

const urlStart = /^[a-z][a-z0-9+]+:\/\//i;

export async function readManifests(inputs: readonly string[]): Promise<FileObject[]> {
  return manifestsIn(await readSources(inputs));
}

export function manifestsIn(sources: readonly Source[]): FileObject[] {
  return sources.flatMap(({ name, documents }) =>
    documents.flatMap(({ value, line }) => {
      const origin = `${name}:${line}`;
      return objectsIn(value, origin).map((object) => ({ object, origin }));
    }),
  );
}

export async function readSources(inputs: readonly string[], options: ReadOptions = {}): Promise<Source[]> {
  const sources: Source[] = [];
  for (const input of await withoutKustomizationInputs(inputs)) sources.push(...(await readInput(input, options)));
  return sources;
}

/** One file, or standard input for `-`. */
export function readText(path: string): Promise<string> {
  return readTextAt({ path, name: nameOf(path) });
}

/** An input as messages name it. A URL loses its user, password and query, which may be credentials. */
export function nameOf(input: string): string {
  if (!urlStart.test(input)) return input === "-" ? "standard input" : input;
  if (!URL.canParse(input)) return "a URL";
  const { protocol, host, pathname } = new URL(input);
  return `${protocol}//${host}${pathname}`;
}

/** A shell's `folder/*` names a kustomization and the files that it is built from. Only the build is read. */
async function withoutKustomizationInputs(inputs: readonly string[]): Promise<string[]> {
  const local = inputs.filter((input) => !urlStart.test(input) && !input.startsWith("git:"));
  const kustomizations = await Promise.all(local.map((path) => kustomizationAt({ path, name: path })));
  const raw = new Set(kustomizations.flatMap((one) => one?.inputs ?? []));
  return inputs.filter((input) => !raw.has(resolve(input)));
}

async function kustomizationAt(location: InputPath): Promise<Kustomization | undefined> {
  return kustomizationNames.includes(basename(location.path)) ? readKustomization(location) : undefined;
}

async function readInput(input: string, options: ReadOptions): Promise<Source[]> {
  if (input === "-") return [parseSource(nameOf(input), "pipe", await readText(input))];
  if (urlStart.test(input)) return readUrl(input, options);
  if (input.startsWith("git:")) return withGitCopy(input, (location) => readLocalPath(location, options));
  return readLocalPath({ path: input, name: input }, options);
}

async function readLocalPath(location: InputPath, options: ReadOptions): Promise<Source[]> {
  const { path, name } = location;
  const { render = renderChart } = options;
  const stats = await stat(path).catch(throwUnreadable(name));
  if (stats.isDirectory()) return options.readTree?.(location) ?? readFolder(location, options);
  if (chartArchiveName.test(path)) return [await render(location)];
  if (basename(path) === chartFileName) return [await render({ path: dirname(path), name })];
  if (await kustomizationAt(location)) return [await buildKustomization({ path: dirname(path), name })];
  return [parseSource(name, stats.isFile() ? "file" : "pipe", await readTextAt(location))];
}

async function readUrl(input: string, options: ReadOptions): Promise<Source[]> {
  const name = nameOf(input);
  if (!/^https?:/i.test(input))
    throw new Error(`cannot read ${name}: use https or http; for a chart, pipe in helm template --include-crds`);
  if (!URL.canParse(input)) throw new Error("a URL is not valid; percent-encode any / ? or # in its password");
  const bytes = await (await import("./url.ts")).download(new URL(input), name);
  if (chartArchiveName.test(name))
    return withTempFolder(async (folder) => {
      const path = join(folder, "chart.tgz");
      await writeFile(path, bytes);
      return readLocalPath({ path, name }, options);
    });
  const text = decodeText(bytes, name);
  if (/^\s*<(!doctype html|html)/i.test(text)) throw new Error(`${name} is a web page; use the URL of the raw file`);
  if (kustomizationNames.includes(basename(name)) && /^(resources|bases):/m.test(text))
    throw new Error(`${name} is a kustomization, which needs its folder; pipe in the output of kustomize build`);
  return [parseSource(name, "file", text)];
}
