import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../../src/formats/text.ts";
import { progress, run } from "../common/shell.ts";
import type { Release } from "./catalog.ts";

/** Puts a release into `prefix`. Nothing is unpacked or made executable unless its SHA-256 is the published one. */
export async function download(
  { url, checksums, archive }: Release,
  prefix: string,
  signal?: AbortSignal,
): Promise<void> {
  const name = basename(url);
  const expected = digestFor(name, await (await get(checksums, signal)).text());
  if (expected === undefined) throw new Error(`${checksums} lists no SHA-256 for ${name}`);
  const folder = join(prefix, archive?.into ?? "bin");
  const partial = join(prefix, `${name}.partial`);
  await mkdir(folder, { recursive: true });
  try {
    const actual = await save(await get(url, signal), partial, name);
    if (actual !== expected) throw new Error(`${url} has SHA-256 ${actual}, but ${expected} was published`);
    if (archive === undefined) await rename(partial, join(folder, name));
    else await run("tar", ["-xzf", partial, "-C", folder, `--strip-components=${archive.strip}`, "--no-same-owner"]);
  } finally {
    await rm(partial, { force: true });
  }
}

function digestFor(name: string, list: string): string | undefined {
  const rows = list
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+\*?/));
  const row = rows.find(([, file]) => (file === undefined ? rows.length === 1 : basename(file) === name));
  return /^[0-9a-f]{64}$/.exec(row?.[0] ?? "")?.[0];
}

async function get(url: string, signal: AbortSignal | undefined): Promise<Response> {
  const response = await fetch(url, { signal }).catch((error: Error) => {
    throw new Error(`cannot download ${url}: ${messageOf(error.cause ?? error)}`, { cause: error });
  });
  if (!response.ok) throw new Error(`cannot download ${url}: HTTP ${response.status}`);
  return response;
}

async function save(response: Response, path: string, name: string): Promise<string> {
  const hash = createHash("sha256");
  let bytes = 0;
  const reporter = setInterval(() => progress(`  ${name}: ${Math.round(bytes / 2 ** 20)} MiB`), 2000);
  async function* chunks(): AsyncGenerator<Uint8Array> {
    for await (const chunk of response.body ?? []) {
      hash.update(chunk);
      bytes += chunk.length;
      yield chunk;
    }
  }
  await pipeline(chunks(), createWriteStream(path, { mode: 0o755 })).finally(() => clearInterval(reporter));
  return hash.digest("hex");
}
