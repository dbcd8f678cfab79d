import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import type { JsonObject } from "../formats/json.ts";
import { decodeText, messageOf } from "../formats/text.ts";
import { parseManifests } from "../formats/yaml.ts";

export interface FileObject {
  readonly object: JsonObject;
  /** File and line, for messages. */
  readonly origin: string;
}

/** What `-f` names: files, folders of manifests, or `-` for standard input. */
export async function readManifests(paths: readonly string[]): Promise<FileObject[]> {
  return (await readTexts(paths)).flatMap(({ name, text }) =>
    parseManifests(text, name).map(({ object, line }) => ({ object, origin: `${name}:${line}` })),
  );
}

export async function readTexts(paths: readonly string[]): Promise<{ name: string; text: string }[]> {
  const all: { name: string; text: string }[] = [];
  for (const path of paths) {
    const texts = await textsAt(path).catch((cause: unknown) => {
      throw new Error(`cannot read ${path}: ${messageOf(cause)}`, { cause });
    });
    for (const [name, bytes] of texts) all.push({ name, text: decodeText(bytes) });
  }
  return all;
}

/** One file, or standard input for `-`. */
export async function readText(path: string): Promise<string> {
  const bytes = await (path === "-" ? buffer(process.stdin) : readFile(path)).catch((cause: unknown) => {
    throw new Error(`cannot read ${path}: ${messageOf(cause)}`, { cause });
  });
  return decodeText(bytes);
}

async function textsAt(path: string): Promise<(readonly [string, Buffer])[]> {
  if (path === "-") return [["standard input", await buffer(process.stdin)]];
  if (!(await stat(path)).isDirectory()) return [[path, await readFile(path)]];
  const files = (await readdir(path))
    .filter((name) => /\.(ya?ml|json)$/.test(name))
    .sort()
    .map((name) => join(path, name));
  return Promise.all(files.map(async (file) => [file, await readFile(file)] as const));
}
