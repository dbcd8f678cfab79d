/** Reads the CRDs of a folder and its subfolders. Hidden entries and links to folders are skipped. */

import { resolve, sep } from "node:path";
import { isJsonObject, type Json } from "../../../formats/json.ts";
import type { Source } from "../../../formats/manifest-source.ts";
import { Crd } from "../../../modules/crds/commands.ts";
import { printProgress } from "../../common/print.ts";
import { chartFileName, isLibraryChart } from "../../input/chart.ts";
import { readIfManifest, readIfRenderedManifest } from "../../input/detect-manifests.ts";
import { type FolderEntry, listFolder } from "../../input/folder.ts";
import { buildKustomization } from "../../input/kustomize.ts";
import { childPath, type InputPath } from "../../input/source.ts";
import { crdFilesOf, holdsCrd, mayAlterCrds } from "./kustomization.ts";

/**
 * `named` is an argument of the command, `nested` was found in a folder, and `unlisted` is in a kustomization's folder
 * but not in its build.
 */
export type Role = "named" | "nested" | "unlisted";

type Kustomized = Extract<FolderEntry, { is: "kustomization" }>;

export async function readTree(
  folder: InputPath,
  render: (chart: InputPath, role: Role) => Promise<Source | undefined>,
): Promise<Source[]> {
  const found = await walk(folder);
  const kustomizations = found.filter((one) => one.is === "kustomization");
  const named = kustomizations.find(({ location }) => location === folder);
  const { builds, used } = await buildAll(kustomizations, named);
  const inputs = new Set(kustomizations.flatMap((one) => one.inputs));
  const homes = kustomizations.map(({ location }) => resolve(location.path) + sep);
  const sources: Source[] = [];
  for (const one of found) {
    const { is, location } = one;
    const path = resolve(location.path);
    const isUnlisted = homes.some((home) => path.startsWith(home)) || (is === "file" && inputs.has(path));
    let source: Source | undefined;
    if (is === "kustomization") source = builds.get(one);
    else if (is === "file" && !isUnlisted) source = await readIfRenderedManifest(location);
    else if (is === "file") source = used.has(path) ? undefined : await readCompleteCrds(location);
    else if (location === folder) source = await render(location, "named");
    else if (!(await isLibraryChart(childPath(location, chartFileName))))
      source = await render(location, isUnlisted ? "unlisted" : "nested");
    const mayDiffer = named !== undefined || is !== "kustomization";
    if (source) sources.push(isUnlisted ? { ...source, unlisted: { mayDiffer } } : source);
  }
  return sources;
}

/** Descends into a kustomization's folder, but not into a chart's. */
async function walk(folder: InputPath): Promise<FolderEntry[]> {
  const { own, files, folders } = await listFolder(folder, true);
  if (own?.is === "chart") return [own];
  const found = [...(own ? [own] : []), ...files.map((location): FolderEntry => ({ is: "file", location }))];
  for (const inner of folders) found.push(...(await walk(inner)));
  return found;
}

/**
 * Builds the kustomizations that no other refers to, since only those are deployed. If one fails, its bases are built
 * instead, unless it could change a CRD. `used` holds the files with CRDs that went into a build.
 */
async function buildAll(
  all: readonly Kustomized[],
  named: Kustomized | undefined,
): Promise<{ builds: Map<FolderEntry, Source>; used: Set<string> }> {
  const [builds, failures, used] = [new Map<FolderEntry, Source>(), new Map<Kustomized, unknown>(), new Set<string>()];
  const isNext = (one: Kustomized): boolean => {
    if (builds.has(one) || failures.has(one)) return false;
    const path = resolve(one.location.path);
    const isBase = all.some((other) => !failures.has(other) && other.inputs.includes(path));
    return one === named || !(one.isComponent || isBase);
  };
  for (let one = all.find(isNext); one !== undefined; one = all.find(isNext)) {
    try {
      builds.set(one, await buildKustomization(one.location));
    } catch (error) {
      if (one === named) throw error;
      failures.set(one, error);
      continue;
    }
    for (const file of (await crdFilesOf(one.location.path)).files) used.add(file);
  }
  for (const [one, error] of failures) {
    const { files, isComplete } = await crdFilesOf(one.location.path);
    const altersOne = files.length > 0 && named === undefined && mayAlterCrds(one);
    if (!isComplete || altersOne || files.some((file) => !used.has(file))) throw error;
    printProgress(`Skipped ${one.location.name}, a kustomization that does not build and adds no CRD.`);
  }
  return { builds, used };
}

/** Skips patches of CRDs, which have the same kind but lack required fields. */
async function readCompleteCrds(file: InputPath): Promise<Source | undefined> {
  if (!(await holdsCrd(file.path, /\bplural["']?\s*:/))) return undefined;
  const isPatch = (value: Json): boolean =>
    isJsonObject(value) &&
    value.kind === Crd.kind &&
    !(isJsonObject(value.spec) && value.spec.group && value.spec.names && value.spec.versions);
  const source = await readIfManifest(file, []);
  return source && { ...source, documents: source.documents.filter(({ value }) => !isPatch(value)) };
}
