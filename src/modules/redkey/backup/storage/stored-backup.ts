/** Reads, checks and removes the files of a backup. */
import { createHash } from "node:crypto";
import { BlockedError, hasReason } from "../../api/blocked-error.ts";
import type { FileVersion, Folder } from "./folder.ts";
import {
  damaged,
  type Manifest,
  manifestName,
  parseManifest,
  type ShardFile,
  shardFileName,
  shardFileNames,
} from "./manifest.ts";
import { NotInBucket } from "./storage-errors.ts";
import { abortUploads } from "./upload.ts";

/** How many shards are copied at once. It bounds the memory of a transfer. */
export const shardsAtOnce = 3;
const maxManifestBytes = 4 * 2 ** 20;

export async function findManifest(folder: Folder): Promise<Manifest | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of folder.read({ name: manifestName })) {
      size += chunk.length;
      if (size > maxManifestBytes)
        throw new BlockedError("UnknownFormat", `${folder.url}/${manifestName} is too long; use another path`);
      chunks.push(chunk);
    }
  } catch (error) {
    if (error instanceof NotInBucket) return undefined;
    throw error;
  }
  return parseManifest(Buffer.concat(chunks).toString(), folder.url);
}

export async function readManifest(folder: Folder): Promise<Manifest> {
  const manifest = await findManifest(folder);
  if (manifest !== undefined) return manifest;
  const newest = (await folder.list(""))
    .filter(({ name }) => name.endsWith(`/${manifestName}`) && /^[\w./:@=+-]{1,400}$/.test(name))
    .sort((a, b) => b.modifiedAtMs - a.modifiedAtMs)
    .slice(0, 3)
    .map(({ name }) => folder.prefix + name.slice(0, -manifestName.length - 1));
  const fix = newest.length > 0 ? `give the path of one, such as the newest: ${newest.join(", ")}` : "check the path";
  throw new BlockedError("BackupNotFound", `there is no complete backup at ${folder.url}; ${fix}`);
}

export async function checkSizes(folder: Folder, shards: readonly ShardFile[]): Promise<void> {
  const sizes = new Map((await folder.list("shard-")).map(({ name, bytes }) => [name, bytes]));
  for (const { file, bytes } of shards) {
    const size = sizes.get(file);
    if (size === undefined) throw damaged(folder.url, `${file} is missing`);
    if (size !== bytes) throw damaged(folder.url, `${file} has ${size} bytes, not ${bytes}`);
  }
}

/** A shard's file. After the last chunk, it throws unless they were the bytes that the manifest describes. */
export async function* readVerified(
  folder: Folder,
  shard: ShardFile,
  version: FileVersion = { name: shard.file },
): AsyncGenerator<Buffer, void> {
  const hash = createHash("sha256");
  let size = 0;
  try {
    for await (const chunk of folder.read(version)) {
      size += chunk.length;
      if (size > shard.bytes) break;
      hash.update(chunk);
      yield chunk;
    }
  } catch (error) {
    throw error instanceof NotInBucket ? damaged(folder.url, `${shard.file} is missing`) : error;
  }
  if (size !== shard.bytes || hash.digest("hex") !== shard.sha256)
    throw damaged(folder.url, `${shard.file} does not match its checksum`);
}

/** Aborts all unfinished uploads of shards' files, and deletes those files from number `firstRemoved` on. */
export async function removeShardFiles(folder: Folder, firstRemoved: number): Promise<void> {
  const files = (await folder.list("shard-")).flatMap(({ name }) => {
    const digits = shardFileNames.exec(name)?.[1];
    return digits === undefined ? [] : [{ name, index: Number(digits) }];
  });
  await abortUploads(folder, "shard-", shardFileNames);
  // MinIO lists uploads only by a file's whole name. Files are begun in order, and only a few are unfinished at once.
  const begun = Math.max(files.length + shardsAtOnce, firstRemoved);
  for (let index = 0; index < begun; index += 1) await abortUploads(folder, shardFileName(index), shardFileNames);
  for (const { name, index } of files) if (index >= firstRemoved) await folder.remove(name);
}

/** The manifest goes first, so that what is left after a kill never passes for a backup. */
export async function removeBackup(folder: Folder): Promise<void> {
  // A manifest of an unknown format is another program's, or lists files that this version does not know.
  const hasManifest = await findManifest(folder).then(Boolean, (error: unknown) => {
    if (hasReason(error, "BackupDamaged")) return true;
    throw error;
  });
  if (hasManifest) await folder.remove(manifestName);
  await removeShardFiles(folder, 0);
}
