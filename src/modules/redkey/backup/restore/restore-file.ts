import { BlockedError } from "../../api/blocked-error.ts";
import type { Entry } from "../rdb/entry.ts";
import { DamagedRdb, UnsupportedRdb } from "../rdb/errors.ts";
import { type RdbListener, RdbScanner } from "../rdb/scanner.ts";
import { slotTable } from "../rdb/slot-table.ts";
import type { FileVersion, Folder } from "../storage/folder.ts";
import { damaged, type ShardFile } from "../storage/manifest.ts";
import { readVerified } from "../storage/stored-backup.ts";
import type { Transfer } from "../transfer/transfer.ts";
import { type LargeValue, largeValueOf, restoreLargeValue } from "./large-value.ts";
import type { Target } from "./targets.ts";

export interface VerifiedFile {
  readonly shard: ShardFile;
  readonly version: FileVersion;
}

export interface RestoreContext {
  readonly folder: Folder;
  readonly transfer: Transfer;
  readonly targets: readonly Target[];
  /** Called with what has been added since the last call. */
  onRestored(keys: number, bytes: number): void;
}

/** For all targets together. */
const maxUnansweredBytes = 2 * 2 ** 20;

/** Hands a file's keys to the targets' writers, and resolves to how many had not expired. */
export async function restoreFile({ shard, version }: VerifiedFile, context: RestoreContext): Promise<number> {
  const { folder, transfer, targets } = context;
  const router = new Router(shard, targets);
  const limit = Math.max(maxUnansweredBytes / targets.length, 256 * 1024);
  let reported = 0;
  for await (const chunk of readVerified(folder, shard, version)) {
    scan(router.scanner, chunk, folder, shard);
    for (const { target, value } of router.largeValues.splice(0)) {
      const contents = folder.read(version, value.valueOffset, value.valueBytes);
      const pod = target.primary.shard.primary;
      await transfer.withClient(pod, (client) => restoreLargeValue(client, value, contents, transfer));
    }
    for (const { writer } of targets) if (writer.isAbove(limit)) await writer.drainTo(limit);
    context.onRestored(router.keys - reported, chunk.length);
    reported = router.keys;
  }
  if (!router.scanner.hasEnded || router.keys !== shard.keys)
    throw damaged(folder.url, `${shard.file} does not hold the ${shard.keys} keys that the manifest gives it`);
  return router.keys - router.expiredKeys;
}

export function scan(scanner: RdbScanner, chunk: Buffer, folder: Folder, { file }: ShardFile): void {
  try {
    scanner.push(chunk);
  } catch (error) {
    if (error instanceof DamagedRdb) throw damaged(folder.url, `${file} cannot be read, as ${error.message}`);
    if (!(error instanceof UnsupportedRdb)) throw error;
    throw new BlockedError("UnknownFormat", `cannot restore ${folder.url}/${file}: ${error.message}; upgrade Keelson`);
  }
}

/** Sends each key to the target that holds its slot. */
class Router implements RdbListener {
  readonly scanner = new RdbScanner(this);
  readonly largeValues: { readonly target: Target; readonly value: LargeValue }[] = [];
  keys = 0;
  expiredKeys = 0;
  readonly #fileSlots: Int16Array;
  readonly #targetSlots: Int16Array;
  readonly #targets: readonly Target[];
  readonly #isClustered: boolean;
  /** By the servers' clocks, since Keelson's may be ahead. They drop a key that expires later by themselves. */
  readonly #startedAtMs: number;

  constructor(shard: ShardFile, targets: readonly Target[]) {
    this.#fileSlots = slotTable([shard]);
    this.#targetSlots = slotTable(targets.map(({ primary }) => primary.shard));
    this.#targets = targets;
    this.#isClustered = targets.some(({ primary }) => primary.info.isClustered);
    this.#startedAtMs = Math.min(...targets.map(({ primary }) => primary.info.timeMs));
  }

  onKey(entry: Entry): void {
    const slot = entry.slot();
    if (this.#fileSlots[slot] !== 0) return;
    this.keys += 1;
    const target = this.#targets[this.#targetSlots[slot] as number] as Target;
    if (entry.expiresAtMs !== undefined && entry.expiresAtMs < this.#startedAtMs) this.expiredKeys += 1;
    else if (entry.isBuffered) target.writer.add(entry, this.#isClustered ? slot : 0, this.scanner.version);
    else this.largeValues.push({ target, value: largeValueOf(entry, this.scanner.version) });
  }
}
