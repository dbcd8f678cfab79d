import { hasReason } from "../../api/blocked-error.ts";
import { readPrimaries, readPrimariesAgain } from "../servers/primaries.ts";
import { compareReleases } from "../servers/server-info.ts";
import type { Folder } from "../storage/folder.ts";
import { type Manifest, manifestHeader, manifestName, shardFileName, summaryOf } from "../storage/manifest.ts";
import { findManifest, readVerified, removeShardFiles, shardsAtOnce } from "../storage/stored-backup.ts";
import type { Transfer } from "../transfer/transfer.ts";
import type { Shard, Summary } from "../transfer/types.ts";
import { type CopiedShard, copyShard } from "./copy-shard.ts";

/** Copies every shard, reads the files back, and only then writes the manifest. */
export async function take(folder: Folder, shards: readonly Shard[], transfer: Transfer): Promise<Summary> {
  const earlier = await findManifest(folder);
  if (earlier !== undefined) {
    await verify(folder, earlier, transfer);
    return summaryOf(earlier);
  }
  await removeShardFiles(folder, shards.length);
  const manifest = await copyShards(folder, shards, transfer);
  await verify(folder, manifest, transfer).catch((cause: unknown) => {
    // With no manifest yet, the next attempt writes the files anew.
    if (!hasReason(cause, "BackupDamaged")) throw cause;
    throw new Error(`a file in ${folder.url} did not read back as it was written`, { cause });
  });
  await folder.put(manifestName, Buffer.from(`${JSON.stringify(manifest, undefined, 2)}\n`));
  return summaryOf(manifest);
}

async function copyShards(folder: Folder, shards: readonly Shard[], transfer: Transfer): Promise<Manifest> {
  const time = new Date().toISOString();
  const primaries = await readPrimaries(shards, transfer);
  const totalKeys = primaries.reduce((sum, { info }) => sum + info.keys, 0);
  const onCopied = transfer.copyCounter(totalKeys);
  onCopied(0, 0);
  const copies = await transfer.map(
    primaries,
    (primary, index) => copyShard(primary, shardFileName(index), { folder, transfer, onCopied }),
    shardsAtOnce,
  );
  await readPrimariesAgain(primaries, transfer);
  const { source, rdbVersion } = copies.reduce(newer);
  const files = copies.map(({ file }) => file);
  return { ...manifestHeader, time, engine: source.engine, engineVersion: source.version, rdbVersion, shards: files };
}

/** In the middle of an upgrade the shards differ, and a target has to read the newest. */
function newer(a: CopiedShard, b: CopiedShard): CopiedShard {
  return (b.rdbVersion - a.rdbVersion || compareReleases(b.source.version, a.source.version)) > 0 ? b : a;
}

async function verify(folder: Folder, manifest: Manifest, transfer: Transfer): Promise<void> {
  const { keys, bytes } = summaryOf(manifest);
  const progress = { stage: "Verifying" as const, keys, bytes, totalKeys: keys };
  await transfer.map(
    manifest.shards,
    async (shard) => {
      for await (const _ of readVerified(folder, shard)) transfer.report(progress);
    },
    shardsAtOnce,
  );
}
