/** `manifest.json`, which is written last and so marks a backup as complete. */
import * as z from "zod/mini";
import { BlockedError } from "../../api/blocked-error.ts";
import { allSlots, areSameRanges, countSlots, mergeRanges } from "../../topology/model/slots.ts";
import { type SlotRange, slotCount } from "../../topology/model/types.ts";
import type { Summary } from "../transfer/types.ts";

export const manifestName = "manifest.json";
export const shardFileNames = /^shard-(\d{1,5})\.rdb$/;
export const manifestHeader = { kind: "RedkeyBackup", formatVersion: 1 } as const;

export function shardFileName(index: number): string {
  return `shard-${index}.rdb`;
}

const count = z.int().check(z.gte(0));

const shardSchema = z.object({
  file: z.string(),
  /** Absent for a server that was not in a cluster. */
  slots: z.optional(z.readonly(z.array(z.readonly(z.tuple([count, count]))))),
  bytes: count,
  sha256: z.string().check(z.regex(/^[0-9a-f]{64}$/)),
  keys: count,
  databases: z.array(count),
  /** The longest argument that a restore has to send. */
  largestValueBytes: count,
});

const manifestSchema = z.object({
  kind: z.literal(manifestHeader.kind),
  formatVersion: z.literal(manifestHeader.formatVersion),
  /** When the backup began. */
  time: z.string(),
  engine: z.enum(["Valkey", "Redis"]),
  engineVersion: z.string().check(z.regex(/^\d{1,4}\.\d{1,4}\.\d{1,4}$/)),
  rdbVersion: count.check(z.lte(9999)),
  shards: z.array(shardSchema),
});

export type Manifest = z.infer<typeof manifestSchema>;
export type ShardFile = z.infer<typeof shardSchema>;

/** `url` is that of the backup's folder. No error quotes the text. */
export function parseManifest(text: string, url: string): Manifest {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    throw damaged(url, `${manifestName} is not JSON`);
  }
  const header = z.object({ kind: z.literal(manifestHeader.kind), formatVersion: count }).safeParse(json).data;
  if (header === undefined)
    throw new BlockedError(
      "UnknownFormat",
      `${url}/${manifestName} is not that of a Redkey's backup; use another path`,
    );
  if (header.formatVersion !== manifestHeader.formatVersion) {
    const problem = `the backup at ${url} has format version ${header.formatVersion}, which this Keelson cannot read`;
    throw new BlockedError("UnknownFormat", `${problem}; upgrade Keelson`);
  }
  const manifest = manifestSchema.safeParse(json).data;
  if (manifest === undefined || manifest.shards.some(({ file }, index) => file !== shardFileName(index)))
    throw damaged(url, `${manifestName} has a missing or invalid field`);
  if (!holdEverySlotOnce(manifest.shards)) throw damaged(url, `${manifestName} does not give each slot to one shard`);
  return manifest;
}

/** A server that is not in a cluster holds all slots. */
export function holdEverySlotOnce(shards: readonly { readonly slots?: readonly SlotRange[] }[]): boolean {
  const ranges = shards.flatMap(({ slots = allSlots }) => slots);
  return countSlots(ranges) === slotCount && areSameRanges(mergeRanges(ranges), allSlots);
}

export function summaryOf({ time, shards, engine, engineVersion }: Manifest): Summary {
  return {
    time,
    keys: shards.reduce((sum, { keys }) => sum + keys, 0),
    bytes: shards.reduce((sum, { bytes }) => sum + bytes, 0),
    shards: shards.length,
    engine: `${engine} ${engineVersion}`,
  };
}

export function damaged(url: string, problem: string): BlockedError {
  const fix = "put an intact copy of its files there, or use another backup";
  return new BlockedError("BackupDamaged", `the backup at ${url} is damaged: ${problem}; ${fix}`);
}
