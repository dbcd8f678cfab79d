/** What the readers of files, folders, git and URLs have in common. */
import { createReadStream } from "node:fs";
import { mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Source } from "../../formats/manifest-source.ts";
import { messageOf, readLimitedText } from "../../formats/text.ts";
import { parseDocuments } from "../../formats/yaml/manifests.ts";

/** A file or folder on this machine, and the name that messages use for it. The two differ for a copy from git or a URL. */
export interface InputPath {
  readonly path: string;
  readonly name: string;
}

export function parseSource(name: string, from: Source["from"], text: string): Source {
  return { name, from, text, documents: parseDocuments(text, name) };
}

export function childPath({ path, name }: InputPath, entry: string): InputPath {
  return { path: join(path, entry), name: path === name ? join(name, entry) : name.replace(/(?<![:/])$/, "/") + entry };
}

/** Standard input for the path `-`. */
export function readTextAt(location: InputPath): Promise<string> {
  return readLimitedText(chunksOf(location), location.name);
}

async function* chunksOf({ path, name }: InputPath): AsyncGenerator<Uint8Array> {
  try {
    yield* path === "-" ? process.stdin : createReadStream(path);
  } catch (cause) {
    throwUnreadable(name)(cause);
  }
}

export function throwUnreadable(name: string): (cause: unknown) => never {
  return (cause) => {
    throw new Error(`cannot read ${name}: ${messageOf(cause)}`, { cause });
  };
}

export async function withTempFolder<T>(use: (folder: string) => Promise<T>): Promise<T> {
  const folder = await realpath(await mkdtemp(join(tmpdir(), "keelson-")));
  return use(folder).finally(() => rm(folder, { recursive: true, force: true }));
}
