import { fieldsInInfo, parseInfo } from "../../redis/protocol/info.ts";
import type { NodeClient } from "../../redis/protocol/node-client.ts";
import { countOf, textOf, UnreadableReply } from "../../redis/protocol/replies.ts";

/** What a transfer needs from INFO. */
export interface ServerInfo {
  readonly engine: "Valkey" | "Redis";
  readonly version: string;
  /** Changes when the server restarts. */
  readonly runId: string;
  readonly timeMs: number;
  readonly isClustered: boolean;
  readonly isLoading: boolean;
  readonly role: "primary" | "synced replica" | "syncing replica" | "cut-off replica";
  /** The same on a primary and on the replicas that follow it. */
  readonly replicationId: string;
  readonly offset: number;
  readonly keys: number;
  readonly usedBytes: number;
  readonly evictedKeys: number;
}

/** A server answers nothing while it loads one large value. */
export const busyServerMs = 300_000;

export async function readServerInfo(client: NodeClient, extraMs = 0): Promise<ServerInfo> {
  const commands = [["INFO"]] as const;
  const text = textOf(client.throwOnError(commands, await client.tryRead(commands, extraMs))[0]);
  const fields = fieldsInInfo(text);
  const { isClustered, isLoading, keys, usedBytes, replication } = parseInfo(text);
  // Valkey also reports a `redis_version`, which is always 7.2.4.
  const version = /^\d{1,4}\.\d{1,4}\.\d{1,4}/.exec(fields.get("valkey_version") ?? fields.get("redis_version") ?? "");
  if (version === null) throw new UnreadableReply("a version");
  const unsynced = fields.get("master_sync_in_progress") === "1" ? "syncing replica" : "cut-off replica";
  return {
    engine: fields.has("valkey_version") ? "Valkey" : "Redis",
    version: version[0],
    runId: fields.get("run_id") ?? "",
    timeMs: Math.floor(countOf(fields.get("server_time_usec")) / 1000),
    isClustered,
    isLoading,
    role: replication === undefined ? "primary" : replication.isSynced ? "synced replica" : unsynced,
    replicationId: fields.get("master_replid") ?? "",
    offset: replication?.offset ?? countOf(fields.get("master_repl_offset")),
    keys,
    usedBytes,
    evictedKeys: countOf(fields.get("evicted_keys")),
  };
}

/** Above 0 if `a` is the later one. Patch releases do not count. */
export function compareReleases(a: string, b: string): number {
  const [[majorA = 0, minorA = 0], [majorB = 0, minorB = 0]] = [a.split(".").map(Number), b.split(".").map(Number)];
  return majorA - majorB || minorA - minorB;
}
