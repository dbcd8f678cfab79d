/**
 * Takes, restores, checks and deletes backups in S3-compatible storage. Every call may be killed at any moment, and be
 * made again with the same location. A cause that a person must fix is a `BlockedError`, and any other is transient.
 * No error holds a credential, a key's name, a value or the body of a reply from the endpoint.
 */
import { restore } from "./restore/restore.ts";
import { Folder, type StorageContext } from "./storage/folder.ts";
import { summaryOf } from "./storage/manifest.ts";
import { checkSizes, readManifest, removeBackup } from "./storage/stored-backup.ts";
import { take } from "./take/take.ts";
import { Transfer } from "./transfer/transfer.ts";
import type { Location, Shard, Summary, TransferContext } from "./transfer/types.ts";

/** If the location already has a complete backup, it verifies that one and returns its summary. */
export function takeBackup(location: Location, shards: readonly Shard[], context: TransferContext): Promise<Summary> {
  const transfer = new Transfer(context);
  return transfer.run(() => inFolder(location, transfer, (folder) => take(folder, shards, transfer)));
}

/** Never overwrites a key. The summary counts the backup's keys that had not expired, and that the servers now have. */
export function restoreBackup(
  location: Location,
  shards: readonly Shard[],
  context: TransferContext,
): Promise<Summary> {
  const transfer = new Transfer(context);
  return transfer.run(() => inFolder(location, transfer, (folder) => restore(folder, shards, transfer)));
}

/** Throws unless the manifest reads and each file is there with its size. It does not read the files. */
export function checkBackup(location: Location, signal: AbortSignal): Promise<Summary> {
  return inFolder(location, { signal, beforeWrite: () => {} }, async (folder) => {
    const manifest = await readManifest(folder);
    await checkSizes(folder, manifest.shards);
    return summaryOf(manifest);
  });
}

/** Deletes a backup, or what an unfinished one left. Other files in its folder stay. */
export function deleteBackup(location: Location, context: StorageContext): Promise<void> {
  return inFolder(location, context, removeBackup);
}

async function inFolder<T>(
  location: Location,
  context: StorageContext,
  work: (folder: Folder) => Promise<T>,
): Promise<T> {
  const folder = new Folder(location, context);
  try {
    return await work(folder);
  } finally {
    folder.close();
  }
}
