/** The CRDs in files, folders, standard input or git. Whatever else is there is skipped. */
import { execFile } from "node:child_process";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { maxFileBytes } from "../../formats/file-limits.ts";
import { isJsonObject, type Json, sameJson } from "../../formats/json.ts";
import { decodeText, messageOf } from "../../formats/text.ts";
import { parseDocuments } from "../../formats/yaml.ts";
import { Crd, crdIn } from "../../modules/crds/crd.ts";
import { readTexts } from "../files.ts";

const manifestName = /\.(ya?ml|json)$/;

export async function readCrds(sources: readonly string[]): Promise<Crd[]> {
  const found = new Map<string, { crd: Crd; origin: string }>();
  for (const source of sources) {
    for (const { name, text } of await textsOf(source)) {
      for (const { value, line } of parseDocuments(text, name)) {
        const origin = `${name}:${line}`;
        for (const crd of crdsIn(value, origin)) {
          const earlier = found.get(crd.metadata.name);
          if (earlier && !sameJson(earlier.crd.spec, crd.spec))
            throw new Error(`${origin}: ${crd.metadata.name} differs from the one at ${earlier.origin}`);
          found.set(crd.metadata.name, earlier ?? { crd, origin });
        }
      }
    }
  }
  return [...found.values()].map(({ crd }) => crd);
}

export async function requireCrds(sources: readonly string[]): Promise<Crd[]> {
  const crds = await readCrds(sources);
  const names = sources.map((source) => (source === "-" ? "standard input" : source));
  if (crds.length === 0) throw new Error(`there is no CustomResourceDefinition in ${names.join(", ")}`);
  return crds;
}

function crdsIn(value: Json, origin: string): Crd[] {
  if (!isJsonObject(value)) return [];
  const { kind, items } = value;
  if (kind === Crd.kind) return [crdIn(value, origin)];
  if (typeof kind !== "string" || !kind.endsWith("List") || !Array.isArray(items)) return [];
  // The items of a list of one kind, as the API serves it, do not name that kind.
  const implied = kind === `${Crd.kind}List` ? { apiVersion: value.apiVersion, kind: Crd.kind } : {};
  return items.flatMap((item) => crdsIn(isJsonObject(item) ? { ...implied, ...item } : null, origin));
}

async function textsOf(source: string): Promise<{ name: string; text: string }[]> {
  if (source.startsWith("git:")) return textsInGit(source);
  const isFolder = source !== "-" && (await stat(source).catch(() => undefined))?.isDirectory();
  return readTexts(isFolder ? await filesUnder(source) : [source]);
}

/** Hidden entries are left out, and links to folders are not followed. */
async function filesUnder(folder: string): Promise<string[]> {
  const entries = (await readdir(folder, { withFileTypes: true })).filter(({ name }) => !name.startsWith("."));
  const nested = entries.map((entry) => {
    const path = join(folder, entry.name);
    return entry.isDirectory() ? filesUnder(path) : manifestName.test(path) ? [path] : [];
  });
  return (await Promise.all(nested)).flat().sort();
}

async function textsInGit(source: string): Promise<{ name: string; text: string }[]> {
  const git = async (...args: string[]): Promise<Buffer> => {
    const options = { encoding: "buffer", maxBuffer: maxFileBytes } as const;
    const { stdout } = await promisify(execFile)("git", args, options).catch((cause: { stderr?: Buffer }) => {
      throw new Error(`cannot read ${source}: ${String(cause.stderr ?? "").trim() || messageOf(cause)}`, { cause });
    });
    return stdout;
  };
  const object = source.slice("git:".length);
  if (!/^[^-:][^:]*:/.test(object)) throw new Error(`cannot read ${source}: use git:REF:PATH`);
  if ((await git("cat-file", "-t", object)).toString().trim() === "blob")
    return [{ name: source, text: decodeText(await git("cat-file", "blob", object), source) }];
  const texts: { name: string; text: string }[] = [];
  for (const [, id = "", path = ""] of (await git("ls-tree", "-r", "-z", "--full-tree", object))
    .toString()
    .matchAll(/\d+ blob (\w+)\t([^\0]+)/g)) {
    if (manifestName.test(path) && !/(^|\/)\./.test(path))
      texts.push({
        name: `${source}/${path}`,
        text: decodeText(await git("cat-file", "blob", id), `${source}/${path}`),
      });
  }
  return texts;
}
