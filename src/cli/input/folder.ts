/** A folder stands for what would be deployed from it: kustomizations are built, charts are rendered, the rest is read. */
import { readdir } from "node:fs/promises";
import { resolve } from "node:path";
import { isJsonObject } from "../../formats/json.ts";
import type { Source } from "../../formats/manifest-source.ts";
import { chartFileName, renderChart } from "./chart.ts";
import { readIfManifest } from "./detect-manifests.ts";
import { buildKustomization, type Kustomization, kustomizationNames, readKustomization } from "./kustomize.ts";
import { childPath, type InputPath, throwUnreadable } from "./source.ts";

export interface ReadOptions {
  /** Top-level keys of the documents that the command takes though they have no kind. */
  readonly otherKeys?: readonly string[];
  /** Renders a chart. By default, a chart is rendered with its default values. */
  readonly render?: (chart: InputPath) => Promise<Source>;
  /** Reads a folder. By default, its subfolders are not read. */
  readonly readTree?: (folder: InputPath) => Promise<Source[]>;
}

export type FolderEntry =
  | { readonly is: "file" | "chart"; readonly location: InputPath }
  | ({ readonly is: "kustomization"; readonly location: InputPath } & Kustomization);

export async function readFolder(folder: InputPath, options: ReadOptions): Promise<Source[]> {
  const { otherKeys = [], render = renderChart } = options;
  const { own, files } = await listFolder(folder, false);
  if (own?.is === "chart") return [await render(folder)];
  const sources: (Source | undefined)[] = own ? [await buildKustomization(folder)] : [];
  if (!own) for (const file of files) sources.push(await readIfManifest(file, otherKeys));
  if (own?.is === "kustomization" && otherKeys.length > 0)
    for (const file of files.filter(({ path }) => !own.inputs.includes(resolve(path))))
      sources.push(await readDocumentsWithoutKind(file, otherKeys));
  return sources.filter((source) => source !== undefined);
}

/** Kustomize cannot list a document with no kind, such as a pipeline's test, so one beside a kustomization still counts. */
async function readDocumentsWithoutKind(file: InputPath, keys: readonly string[]): Promise<Source | undefined> {
  const source = await readIfManifest(file, keys);
  const documents = source?.documents.filter(
    ({ value }) => isJsonObject(value) && value.kind === undefined && keys.some((key) => key in value),
  );
  return source && documents && { ...source, documents };
}

/** The YAML and JSON files and the subfolders of a folder. `own` is set if the folder is a kustomization or a chart. */
export async function listFolder(
  folder: InputPath,
  skipsHidden: boolean,
): Promise<{ own?: FolderEntry; files: InputPath[]; folders: InputPath[] }> {
  const entries = await readdir(folder.path, { withFileTypes: true }).catch(throwUnreadable(folder.name));
  const namesOf = (isFolder: boolean): string[] =>
    entries
      .flatMap((entry) =>
        entry.isDirectory() === isFolder && !(skipsHidden && entry.name.startsWith(".")) ? entry.name : [],
      )
      .sort();
  const names = namesOf(false);
  const files = names.filter((name) => /\.(ya?ml|json)$/i.test(name)).map((name) => childPath(folder, name));
  const folders = namesOf(true).map((name) => childPath(folder, name));
  const listed = kustomizationNames.find((name) => names.includes(name));
  const kustomization = listed && (await readKustomization(childPath(folder, listed)));
  if (kustomization) return { own: { is: "kustomization", location: folder, ...kustomization }, files, folders };
  return { own: names.includes(chartFileName) ? { is: "chart", location: folder } : undefined, files, folders };
}
