/** Decides whether a file in a folder holds manifests, or is unrelated, like values.yaml or package.json. */
import { readFile } from "node:fs/promises";
import { isJsonObject, isList, type Json } from "../../formats/json.ts";
import type { Source } from "../../formats/manifest-source.ts";
import { messageOf } from "../../formats/text.ts";
import { unrenderedTemplate } from "../../formats/yaml/documents.ts";
import { printProgress } from "../common/print.ts";
import { type InputPath, parseSource, readTextAt } from "./source.ts";

export const crdKind = /\bkind["']?\s*:\s*["']?CustomResourceDefinition/;

/**
 * Resolves to `undefined` for an unrelated file. A broken file that looks like a manifest is an error, because
 * leaving it out would change the result. A document with one of `otherKeys` counts as a manifest.
 */
export async function readIfManifest(file: InputPath, otherKeys: readonly string[]): Promise<Source | undefined> {
  let source: Source;
  try {
    source = parseSource(file.name, "folder", await readTextAt(file));
  } catch (error) {
    // As Latin-1 with the NULs removed, ASCII words can be found whatever the encoding is.
    const text = await readFile(file.path, "latin1").catch(() => undefined);
    if (text === undefined || looksLikeManifest(text.replace(/^[^\n -~]+|\0/g, ""), otherKeys)) throw error;
    printProgress(`Skipped a file that holds no manifest: ${messageOf(error)}`);
    return undefined;
  }
  if (source.text.startsWith("version https://git-lfs."))
    throw new Error(`${file.name} is only a pointer to Git LFS; run git lfs pull`);
  return source.documents.some(({ value }) => isManifest(value, otherKeys)) ? source : undefined;
}

/** For a command that wants only CRDs. It also skips a manifest with `{{ … }}` placeholders, unless that has a CRD. */
export function readIfRenderedManifest(file: InputPath): Promise<Source | undefined> {
  return readIfManifest(file, []).catch(async (error: unknown) => {
    if (!messageOf(error).includes(unrenderedTemplate) || crdKind.test(await readTextAt(file))) throw error;
    printProgress(`Skipped a template that holds no CRD: ${messageOf(error)}`);
    return undefined;
  });
}

/** Also true of a manifest that lacks its kind, which the command then refuses. */
export function isManifest(value: Json, otherKeys: readonly string[]): boolean {
  if (isList(value)) return value.some((item) => isJsonObject(item) && "apiVersion" in item && "metadata" in item);
  // A space that is missing after each colon, or a pasted page, makes one long string.
  if (typeof value === "string") return hasKey(value, "apiVersion") && hasKey(value, "kind");
  if (!isJsonObject(value)) return false;
  if (typeof value.kind === "string" || otherKeys.some((key) => key in value)) return true;
  return "apiVersion" in value && ("metadata" in value || "spec" in value);
}

function looksLikeManifest(text: string, otherKeys: readonly string[]): boolean {
  const atTop = new RegExp(
    `(?:^|^\\s{0,8}\\{\\s*)["']?(?:${["apiVersion", "kind", ...otherKeys].join("|")})["']?\\s*:`,
    "m",
  );
  if (atTop.test(text) || hasKey(text, "openAPIV3Schema")) return true;
  return hasKey(text, "apiVersion") && (crdKind.test(text) || hasKindBesideMetadata(text));
}

/** Values often have an `apiVersion` and a `kind` somewhere, to refer to an object. An object itself has `metadata` too. */
function hasKindBesideMetadata(text: string): boolean {
  // For each column, which of the two keys the map that is open in that column has so far.
  const open: string[] = [];
  return text.split("\n").some((line) => {
    const column = line.search(/[^\s-]/);
    if (column < 0 || line[column] === "#") return false;
    open.length = line.slice(0, column).includes("-") ? column : column + 1;
    const keys = ["kind", "metadata"].filter((key) => hasKey(line, key) && !open[column]?.includes(key));
    open[column] = (open[column] ?? "") + keys.join();
    return open[column].includes("kind") && open[column].includes("metadata");
  });
}

function hasKey(text: string, key: string): boolean {
  return new RegExp(`\\b${key}["']?\\s*:`).test(text);
}
