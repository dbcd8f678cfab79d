/** A folder stands for what would be deployed from it: kustomizations are built, charts are rendered, the rest is read. */
import { readdir } from "node:fs/promises";
import { resolve, sep } from "node:path";
import { isJsonObject } from "../../formats/json.ts";
import { chartFileName, isLibraryChart, renderChart } from "./chart.ts";
import { buildKustomization, type Kustomization, kustomizationNames, readKustomization } from "./kustomize.ts";
import { type Place, type Source, unreadable, within } from "./source.ts";
import { readUnlessStray } from "./stray.ts";

export interface ReadOptions {
  /** Reads the folders within a folder too, but no link to one, and nothing hidden. */
  readonly isRecursive?: boolean;
  /** Top-level keys of the documents that the command takes though they have no kind. */
  readonly otherKeys?: readonly string[];
  /** Takes the place of rendering with the default values. */
  readonly render?: (chart: Place) => Promise<Source>;
}

type Found =
  | { readonly is: "file" | "chart"; readonly place: Place }
  | ({ readonly is: "kustomization"; readonly place: Place } & Kustomization);

export async function readFolder(folder: Place, options: ReadOptions): Promise<Source[]> {
  const { isRecursive = false, otherKeys = [], render = renderChart } = options;
  const { own, files } = await look(folder, isRecursive);
  const found = own ? [own] : deployed(await walk(folder, isRecursive));
  const sources: (Source | undefined)[] = [];
  for (const { is, place } of found) {
    if (is === "file") sources.push(await readUnlessStray(place, otherKeys));
    else if (is === "kustomization") sources.push(await buildKustomization(place));
    else if (own || !(await isLibraryChart(within(place, chartFileName)))) sources.push(await render(place));
  }
  if (own?.is === "kustomization" && otherKeys.length > 0)
    for (const file of files.filter(({ path }) => !own.inputs.includes(resolve(path))))
      sources.push(await readKindless(file, otherKeys));
  return sources.filter((source) => source !== undefined);
}

/** Kustomize cannot list a document with no kind, such as a pipeline's test, so one beside a kustomization still counts. */
async function readKindless(file: Place, keys: readonly string[]): Promise<Source | undefined> {
  const source = await readUnlessStray(file, keys);
  const documents = source?.documents.filter(
    ({ value }) => isJsonObject(value) && value.kind === undefined && keys.some((key) => key in value),
  );
  return source && documents && { ...source, documents };
}

/** `own` is the kustomization or chart that the folder itself is. */
async function look(folder: Place, skipsHidden: boolean): Promise<{ own?: Found; files: Place[]; folders: Place[] }> {
  const entries = await readdir(folder.path, { withFileTypes: true }).catch(unreadable(folder.name));
  const namesOf = (isFolder: boolean): string[] =>
    entries
      .flatMap((entry) =>
        entry.isDirectory() === isFolder && !(skipsHidden && entry.name.startsWith(".")) ? entry.name : [],
      )
      .sort();
  const names = namesOf(false);
  const files = names.filter((name) => /\.(ya?ml|json)$/i.test(name)).map((name) => within(folder, name));
  const folders = namesOf(true).map((name) => within(folder, name));
  const listed = kustomizationNames.find((name) => names.includes(name));
  const kustomization = listed && (await readKustomization(within(folder, listed)));
  if (kustomization) return { own: { is: "kustomization", place: folder, ...kustomization }, files, folders };
  return { own: names.includes(chartFileName) ? { is: "chart", place: folder } : undefined, files, folders };
}

/** It goes on into a kustomization's folder, where there may be overlays, but not into a chart's. */
async function walk(folder: Place, isRecursive: boolean): Promise<Found[]> {
  const { own, files, folders } = await look(folder, isRecursive);
  const found = own ? [own] : files.map((place): Found => ({ is: "file", place }));
  if (isRecursive && own?.is !== "chart") for (const inner of folders) found.push(...(await walk(inner, true)));
  return found;
}

/** Leaves out the bases, components and patches of kustomizations, since only the results of those are deployed. */
function deployed(found: readonly Found[]): Found[] {
  const kustomizations = found.filter((one) => one.is === "kustomization");
  const inputs = new Set(kustomizations.flatMap((one) => one.inputs));
  const homes = kustomizations.map(({ place }) => resolve(place.path) + sep);
  return found.filter((one) => {
    const path = resolve(one.place.path);
    if (inputs.has(path)) return false;
    return one.is === "kustomization" ? !one.isComponent : !homes.some((home) => path.startsWith(home));
  });
}
