import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import type { JsonObject } from "../formats/json.ts";
import { messageOf, textFrom } from "../formats/text.ts";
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
    for (const file of await filesAt(path).catch(unreadable(path)))
      all.push({ name: nameOf(file), text: await readText(file) });
  }
  return all;
}

/** One file, or standard input for `-`. */
export function readText(path: string): Promise<string> {
  return textFrom(chunksOf(path), nameOf(path));
}

async function* chunksOf(path: string): AsyncGenerator<Uint8Array> {
  try {
    yield* path === "-" ? process.stdin : createReadStream(path);
  } catch (cause) {
    unreadable(path)(cause);
  }
}

async function filesAt(path: string): Promise<string[]> {
  if (path === "-" || !(await stat(path)).isDirectory()) return [path];
  return (await readdir(path))
    .filter((name) => /\.(ya?ml|json)$/.test(name))
    .sort()
    .map((name) => join(path, name));
}

function nameOf(path: string): string {
  return path === "-" ? "standard input" : path;
}

function unreadable(path: string): (cause: unknown) => never {
  return (cause) => {
    throw new Error(`cannot read ${path}: ${messageOf(cause)}`, { cause });
  };
}
