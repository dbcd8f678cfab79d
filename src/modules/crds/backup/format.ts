/** A backup on disk. Its index is written last, so a folder with no index is a backup that was never finished. */

import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { open, readFile, rename } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod/mini";
import { type JsonObject, parseJson } from "../../../formats/json.ts";
import { messageOf } from "../../../formats/text.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import { LineSplitter } from "../../../kube/transport/line-splitter.ts";
import { type Crd, crdIn, groupOfCrdName } from "../api/crd.ts";

const indexName = "index.json";

const part = z.object({ file: z.string().check(z.regex(/^\w[\w.-]*$/)), sha256: z.string() });
/** The objects of one CRD that is not in the backup, which the backup's objects own. */
const children = z.object({
  crd: z.string(),
  kind: z.string(),
  controllers: z.array(z.string()),
  /** `owners` are the UIDs of those of its owners that are in the backup. */
  objects: z.array(z.object({ namespace: z.optional(z.string()), name: z.string(), owners: z.array(z.string()) })),
});
const formatOne = z.object({
  version: z.literal(1),
  created: z.string(),
  owned: z.optional(z.never()),
  /** Of the Secrets, ConfigMaps and PersistentVolumeClaims that the objects own: how many of each were not saved. */
  left: z.optional(z.record(z.string(), z.int())),
  /** The kinds among them that could not be listed, each with the reason. */
  unread: z.optional(z.array(z.string())),
  children: z.optional(z.array(children)),
  /** The CRDs in which `children` could not be looked for, each with the reason. */
  unreadChildren: z.optional(z.array(z.string())),
  crds: z.array(
    z.object({
      name: z.string(),
      definition: part,
      /** The first is the one to restore from, unless the user picks another. */
      objects: z.array(z.extend(part, { version: z.string(), count: z.int() })).check(z.minLength(1)),
      /** Served versions that could not be listed. */
      missing: z.optional(z.array(z.object({ version: z.string(), reason: z.string() }))),
    }),
  ),
});
/** A reader of format 1 would pass over `owned` and restore half of the backup, so this has a version of its own. */
const formatTwo = z.extend(formatOne, { version: z.literal(2), owned: z.extend(part, { count: z.int() }) });
const index = z.union([formatOne, formatTwo]);
export type BackupIndex = z.infer<typeof index>;
export type IndexEntry = BackupIndex["crds"][number];
export type Children = z.infer<typeof children>;

export interface Backup {
  readonly folder: string;
  readonly index: BackupIndex;
}

/** Resolves to its SHA-256 once it is on disk. */
export async function writePrivately(path: string, chunks: AsyncIterable<string> | Iterable<string>): Promise<string> {
  const hash = createHash("sha256");
  const file = await open(path, "w", 0o600);
  try {
    for await (const chunk of chunks) {
      hash.update(chunk);
      await file.writeFile(chunk);
    }
    await file.sync();
  } finally {
    await file.close();
  }
  return hash.digest("hex");
}

/** Replaces the index in one step. The files that it names must be on disk already. */
export async function writeIndex({ folder, index }: Backup): Promise<void> {
  const draft = join(folder, `${indexName}.part`);
  await writePrivately(draft, [`${JSON.stringify(index, null, 2)}\n`]);
  await rename(draft, join(folder, indexName));
}

/** One sentence for each served version that the backup lacks. */
export function missingVersionsIn({ index }: Backup): string[] {
  return index.crds.flatMap(({ name, missing = [] }) =>
    missing.map(({ version, reason }) => `${name}: version ${version} is not in the backup, as ${reason}`),
  );
}

/** One sentence for each part of what the objects own that the backup lacks, or may lack. */
export function ownedGapsIn({ index }: Backup): string[] {
  const { left = {}, unread = [], children = [], unreadChildren = [] } = index;
  const gap = (counts: readonly (readonly [string, number])[], flag: string): string[] => {
    const text = counts.map(([kind, count]) => `${count} ${kind}${count === 1 ? "" : "s"}`).join(", ");
    return text
      ? [`Not in the backup, though its objects own them: ${text}; keelson crd backup ${flag} saves them`]
      : [];
  };
  return [
    ...gap(Object.entries(left), "--owned"),
    ...children.flatMap(({ crd, kind, objects }) => gap([[kind, objects.length]], `--group ${groupOfCrdName(crd)}`)),
    ...[...unread, ...unreadChildren].map((reason) => `It is not known what the backup's objects own among ${reason}`),
  ];
}

/** Throws unless every file is there, and is as it was written. */
export async function openBackup(folder: string): Promise<Backup> {
  const damaged = (why: string): Error => damagedBackupError(folder, why);
  const text = await readFile(join(folder, indexName), "utf8").catch((error: unknown) => {
    throw damaged(messageOf(error));
  });
  const data = parseIndex(text, folder);
  const parts = data.crds.flatMap(({ definition, objects }) => [definition, ...objects]);
  for (const one of [...parts, ...(data.owned ? [data.owned] : [])]) {
    const { sha256, lines } = await measure(join(folder, one.file)).catch((error: unknown) => {
      throw damaged(messageOf(error));
    });
    if (sha256 !== one.sha256) throw damaged(`${one.file} does not match its checksum`);
    if ("count" in one && lines !== one.count) throw damaged(`${one.file} has ${lines} objects, not ${one.count}`);
  }
  const backup = { folder, index: data };
  // No checksum covers the index itself.
  for (const entry of data.crds) {
    if ((await definitionIn(backup, entry)).metadata.name !== entry.name)
      throw damaged(`${entry.definition.file} is not the definition of ${entry.name}`);
    const stray = entry.objects.find(({ file, version }) => !file.endsWith(`.${version}.jsonl`));
    if (stray !== undefined) throw damaged(`${stray.file} was not saved as version ${stray.version}`);
  }
  return backup;
}

export function parseIndex(text: string, folder: string): BackupIndex {
  let found: { readonly version?: unknown } | null;
  try {
    found = JSON.parse(text);
  } catch {
    throw damagedBackupError(folder, `${indexName} is not JSON`);
  }
  const version = typeof found?.version === "number" ? found.version : 1;
  if (version !== 1 && version !== 2)
    throw new Error(`${folder} is in format ${version}, which this Keelson does not know`);
  const { data } = index.safeParse(found);
  if (data === undefined) throw damagedBackupError(folder, `${indexName} is not an index in format ${version}`);
  return data;
}

function damagedBackupError(folder: string, why: string): Error {
  return new Error(`${folder} is not a whole backup: ${why}`);
}

export async function definitionIn({ folder }: Backup, { definition }: IndexEntry): Promise<Crd> {
  const path = join(folder, definition.file);
  return crdIn(parseJson(await readFile(path, "utf8")) as JsonObject, path);
}

export async function* savedObjectsOf(
  { folder }: Backup,
  { file }: { readonly file: string },
): AsyncGenerator<KubeObject> {
  // Not readline, which also ends a line at U+2028.
  const lines = new LineSplitter();
  for await (const chunk of createReadStream(join(folder, file))) {
    for (const line of lines.push(chunk)) yield parseJson(line) as unknown as KubeObject;
  }
}

async function measure(path: string): Promise<{ sha256: string; lines: number }> {
  const hash = createHash("sha256");
  let lines = 0;
  for await (const chunk of createReadStream(path) as AsyncIterable<Buffer>) {
    hash.update(chunk);
    for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) lines += 1;
  }
  return { sha256: hash.digest("hex"), lines };
}
