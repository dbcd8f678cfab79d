import { createHash } from "node:crypto";
import { BlockedError } from "../../api/blocked-error.ts";
import type { NodeClient } from "../../redis/protocol/node-client.ts";
import { Crc64 } from "../../redis/slot-migration/dump-format.ts";
import type { Entry } from "../rdb/entry.ts";
import { DamagedRdb, UnsupportedRdb } from "../rdb/errors.ts";
import { type RdbListener, RdbScanner } from "../rdb/scanner.ts";
import { slotTable } from "../rdb/slot-table.ts";
import type { Primary } from "../servers/primaries.ts";
import { waitForReplica } from "../servers/replicas.ts";
import { readServerInfo, type ServerInfo } from "../servers/server-info.ts";
import { snapshotOf } from "../servers/snapshot.ts";
import type { Folder } from "../storage/folder.ts";
import type { ShardFile } from "../storage/manifest.ts";
import { Upload } from "../storage/upload.ts";
import type { Transfer } from "../transfer/transfer.ts";
import type { Shard } from "../transfer/types.ts";

export interface CopiedShard {
  readonly file: ShardFile;
  readonly source: ServerInfo;
  readonly rdbVersion: number;
}

export interface CopyContext {
  readonly folder: Folder;
  readonly transfer: Transfer;
  /** Called with what has been added since the last call. */
  onCopied(keys: number, bytes: number): void;
}

/** Streams one shard's snapshot to a file, which appears only if the snapshot was whole and can be restored. */
export async function copyShard(primary: Primary, name: string, context: CopyContext): Promise<CopiedShard> {
  const { client, source } = await chooseSource(primary, context.transfer);
  const snapshot = `the snapshot of pod ${client.pod.name}`;
  const contents = new Contents(primary.shard);
  const scanner = new RdbScanner(contents, 0);
  const upload = new Upload(context.folder, name, source.usedBytes);
  const [hash, crc] = [createHash("sha256"), new Crc64()];
  let [keys, bytes] = [0, 0];
  try {
    for await (const chunk of snapshotOf(client, source, scanner)) {
      hash.update(chunk);
      crc.update(chunk);
      await upload.write(chunk);
      context.onCopied(contents.keys - keys, chunk.length);
      keys = contents.keys;
      bytes += chunk.length;
    }
  } catch (error) {
    if (error instanceof DamagedRdb) throw new Error(`${snapshot} is damaged: ${error.message}`, { cause: error });
    if (!(error instanceof UnsupportedRdb)) throw error;
    const problem = `Keelson could not restore ${snapshot} (${source.engine} ${source.version}): ${error.message}`;
    throw new BlockedError("UnknownFormat", `${problem}; upgrade Keelson, or remove that data`);
  } finally {
    context.transfer.release(client);
  }
  // The checksum of a file that ends in its own checksum is 0.
  if (scanner.hasChecksum && (crc.low !== 0 || crc.high !== 0)) throw new Error(`${snapshot} fails its own checksum`);
  // A server that saves to disk may hand out a snapshot that it had begun earlier for another replica.
  if (contents.offset !== undefined && contents.offset < primary.info.offset)
    throw new Error(`${snapshot} is from before the backup began`);
  if (source.role !== "primary" && (contents.replicationId ?? source.replicationId) !== source.replicationId)
    throw new Error(`${snapshot} is not a copy of pod ${primary.shard.primary.name}`);
  await upload.finish();
  const { slots } = primary.shard;
  const { largestValueBytes } = contents;
  const databases = [...contents.databases];
  const file = { file: name, slots, bytes, sha256: hash.digest("hex"), keys, databases, largestValueBytes };
  return { file, source, rdbVersion: scanner.version };
}

/** The first replica that has caught up. A primary forks only if it has none, since that slows its clients. */
async function chooseSource(primary: Primary, transfer: Transfer): Promise<{ client: NodeClient; source: ServerInfo }> {
  const { shard } = primary;
  const problems: unknown[] = [];
  for (const pod of shard.replicas) {
    let client: NodeClient | undefined;
    try {
      client = await transfer.connect(pod);
      return { client, source: await waitForReplica(client, primary, transfer.signal) };
    } catch (error) {
      if (client !== undefined) transfer.release(client);
      problems.push(error);
    }
  }
  if (problems.length > 0) throw problems[0];
  const client = await transfer.connect(shard.primary);
  const source = await readServerInfo(client);
  if (source.runId !== primary.info.runId || source.role !== "primary")
    throw new Error(`pod ${shard.primary.name} has restarted or is no longer a primary`);
  return { client, source };
}

/** What the manifest says of a snapshot. Keys outside the shard's slots are leftovers of a move, and do not count. */
class Contents implements RdbListener {
  keys = 0;
  largestValueBytes = 0;
  readonly databases = new Set<number>();
  offset: number | undefined;
  replicationId: string | undefined;
  readonly #slots: Int16Array;
  #lastDatabase = -1;

  constructor(shard: Shard) {
    this.#slots = slotTable([shard]);
  }

  onKey(entry: Entry): void {
    if (this.#slots[entry.slot()] !== 0) return;
    this.keys += 1;
    this.largestValueBytes = Math.max(this.largestValueBytes, entry.dumpBytes(), entry.keyEnd - entry.keyStart);
    if (entry.database === this.#lastDatabase) return;
    this.#lastDatabase = entry.database;
    this.databases.add(entry.database);
  }

  onLibrary(code: Buffer): void {
    this.largestValueBytes = Math.max(this.largestValueBytes, code.length);
  }

  onAuxiliary(name: string, value: Buffer): void {
    if (name === "repl-offset") this.offset = Number(`${value}`);
    if (name === "repl-id") this.replicationId = `${value}`;
  }
}
