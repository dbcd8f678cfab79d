/** Reads the manifests of a plan. */
import { resolve } from "node:path";
import type { Source } from "../../formats/manifest-source.ts";
import { type Manifest, parseManifest } from "../../runtime/plan/manifests/manifest.ts";
import { readIfManifest } from "../input/detect-manifests.ts";
import { manifestsIn, nameOf, readSources } from "../input/files.ts";
import { type FolderEntry, listFolder } from "../input/folder.ts";
import { buildKustomization } from "../input/kustomize.ts";
import type { InputPath } from "../input/source.ts";
import type { InputFlags } from "./flags.ts";

export interface Change {
  readonly sources: readonly Source[];
  readonly manifests: readonly Manifest[];
  /** Absent if the user has not given the manifests as they were. */
  readonly base: readonly Manifest[] | undefined;
  readonly release: string | undefined;
}

export async function readChange({ filename = [], kustomize = [], base, release }: InputFlags): Promise<Change> {
  const inputs = [...filename, ...kustomize];
  if (inputs.length === 0) throw new Error("give the manifests with -f or -k");
  if ([...inputs, ...(base ?? [])].filter((input) => input === "-").length > 1)
    throw new Error("standard input can be given only once");
  const sources = [...(await read(filename)), ...(await read(kustomize))];
  const plain = sources.length > 0 && kustomize.length > 0 && !sources.some(({ from }) => from === "kustomization");
  if (plain)
    throw new Error(`${kustomize.map(nameOf).join(", ")} has no kustomization.yaml; give plain manifests with -f`);
  const manifests = manifestsIn(sources).map(parseManifest);
  if (manifests.length === 0 && base === undefined && release === undefined)
    throw new Error(`there is no manifest in ${inputs.map(nameOf).join(", ")}`);
  return { sources, manifests, base: base && manifestsIn(await read(base)).map(parseManifest), release };
}

async function read(inputs: readonly string[]): Promise<Source[]> {
  const sources = await readSources(inputs, { readTree, render: refuseChart });
  // A command that fails prints nothing, and that must not read as a change that deletes everything.
  const silent = sources.find(({ from, text }) => from === "pipe" && text === "");
  if (silent !== undefined) throw new Error(`${silent.name} is empty; did the command that writes it fail?`);
  return sources;
}

async function refuseChart({ name }: InputPath): Promise<never> {
  throw new Error(
    `${name} is a Helm chart, whose values are not known here; pipe in: helm template RELEASE CHART -f VALUES`,
  );
}

/** A kustomization stands for all that is in its folder, and is built unless another one has it as an input. */
async function readTree(folder: InputPath): Promise<Source[]> {
  const found = await walk(folder);
  const used = new Set(found.flatMap((one) => (one.is === "kustomization" ? one.inputs : [])));
  const sources: (Source | undefined)[] = [];
  for (const one of found.filter(({ location }) => !used.has(resolve(location.path)))) {
    if (one.is === "chart") await refuseChart(one.location);
    else if (one.is === "file") sources.push(await readIfManifest(one.location, []));
    else if (one.is === "kustomization" && (!one.isComponent || one.location === folder))
      sources.push(await buildKustomization(one.location));
  }
  return sources.filter((source) => source !== undefined);
}

async function walk(folder: InputPath): Promise<FolderEntry[]> {
  const { own, files, folders } = await listFolder(folder, true);
  if (own !== undefined) return [own];
  const found = files.map((location): FolderEntry => ({ is: "file", location }));
  for (const inner of folders) found.push(...(await walk(inner)));
  return found;
}
