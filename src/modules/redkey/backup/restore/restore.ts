import { RdbScanner } from "../rdb/scanner.ts";
import { readPrimaries } from "../servers/primaries.ts";
import type { Folder } from "../storage/folder.ts";
import { type Manifest, summaryOf } from "../storage/manifest.ts";
import { checkSizes, readManifest, readVerified, shardsAtOnce } from "../storage/stored-backup.ts";
import type { Transfer } from "../transfer/transfer.ts";
import type { Shard, Summary } from "../transfer/types.ts";
import { checkTarget } from "./check-target.ts";
import { loadLibraries } from "./libraries.ts";
import { restoreFile, scan, type VerifiedFile } from "./restore-file.ts";
import { finishTargets, openTarget, watchTarget } from "./targets.ts";

/** Checks the servers and reads every file through before it writes anything. */
export async function restore(folder: Folder, shards: readonly Shard[], transfer: Transfer): Promise<Summary> {
  const manifest = await readManifest(folder);
  await checkSizes(folder, manifest.shards);
  const primaries = await readPrimaries(shards, transfer);
  await transfer.map(primaries, ({ shard, info }) =>
    transfer.withClient(shard.primary, (client) => checkTarget(client, info, manifest)),
  );
  const { files, libraries } = await verify(folder, manifest, transfer);

  const targets = await transfer.map(primaries, (primary) => openTarget(primary, transfer));
  for (const target of targets) void watchTarget(target, transfer);
  await transfer.map(targets, ({ client }) => loadLibraries(client, libraries));
  const summary = summaryOf(manifest);
  const onRestored = transfer.copyCounter(summary.keys);
  const context = { folder, transfer, targets, onRestored };
  const counts = await transfer.map(files, (file) => restoreFile(file, context), shardsAtOnce);
  await finishTargets(targets, transfer);
  return { ...summary, keys: counts.reduce((sum, count) => sum + count, 0) };
}

/** Also collects the distinct function libraries, in the order of the shards. A file has them before its first key. */
async function verify(
  folder: Folder,
  manifest: Manifest,
  transfer: Transfer,
): Promise<{ files: VerifiedFile[]; libraries: Buffer[] }> {
  const progress = { stage: "Verifying" as const, keys: 0, bytes: 0, totalKeys: summaryOf(manifest).keys };
  const distinct: Buffer[] = [];
  const intern = (code: Buffer): Buffer => {
    const known = distinct.find((other) => other.equals(code));
    if (known === undefined) distinct.push(code);
    return known ?? code;
  };
  const files = await transfer.map(
    manifest.shards,
    async (shard) => {
      const version = { name: shard.file };
      const libraries: Buffer[] = [];
      let hasSeenKey = false;
      const onKey = (): void => {
        hasSeenKey = true;
      };
      const scanner = new RdbScanner({ onKey, onLibrary: (code) => libraries.push(intern(code)) }, 0);
      let unreadable: unknown;
      for await (const chunk of readVerified(folder, shard, version)) {
        try {
          if (!hasSeenKey && unreadable === undefined) scan(scanner, chunk, folder, shard);
        } catch (error) {
          // Damage can look like an unknown type, so the checksum is heard first.
          unreadable = error;
        }
        progress.bytes += chunk.length;
        transfer.report(progress);
      }
      if (unreadable !== undefined) throw unreadable;
      return { shard, version, libraries };
    },
    shardsAtOnce,
  );
  return { files, libraries: [...new Set(files.flatMap(({ libraries }) => libraries))] };
}
