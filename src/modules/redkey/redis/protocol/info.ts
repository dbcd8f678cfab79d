import type { NodeState } from "../../topology/model/types.ts";
import { countOf, UnreadableReply } from "./replies.ts";

export interface Info extends Pick<NodeState, "keys" | "usedBytes" | "maxmemoryBytes" | "replication"> {
  readonly isClustered: boolean;
  readonly isLoading: boolean;
  readonly isRewriting: boolean;
}

/** The `name:value` lines of INFO or CLUSTER INFO. */
export function fieldsInInfo(text: string): Map<string, string> {
  return new Map([...text.matchAll(/^([^#:\s]+):(.*)$/gm)].map(([, name = "", value = ""]) => [name, value]));
}

/** The databases besides 0 in which INFO lists keys. A cluster of Valkey 9 or later can have them. */
export function otherDatabasesIn(text: string): number[] {
  return [...text.matchAll(/^db([1-9]\d*):keys=[1-9]/gm)].map(([, number]) => Number(number));
}

/** Parses the default sections of INFO. It cannot tell which shard an unsynced replica's keys came from. */
export function parseInfo(text: string): Info {
  const fields = fieldsInInfo(text);
  // An empty server lists no database, so only the heading shows that the section is present.
  if (!/^# Keyspace$/m.test(text)) throw new UnreadableReply("the Keyspace section of INFO");
  let keys = 0;
  for (const [name, value] of fields) if (/^db\d+$/.test(name)) keys += countOf(/^keys=(\d+)/.exec(value)?.[1]);
  const info = {
    isClustered: countOf(fields.get("cluster_enabled")) === 1,
    isLoading: countOf(fields.get("loading")) === 1,
    // A rewrite that fails is scheduled again.
    isRewriting: fields.get("aof_rewrite_in_progress") === "1" || fields.get("aof_rewrite_scheduled") === "1",
    keys,
    usedBytes: countOf(fields.get("used_memory")),
    maxmemoryBytes: countOf(fields.get("maxmemory")),
  };
  if (fields.get("role") === "master") return info;
  const isSynced = fields.get("master_link_status") === "up" && fields.get("master_sync_in_progress") === "0";
  const wasLinked = fields.get("master_link_down_since_seconds") !== "-1";
  const isFollowed = isSynced || (wasLinked && keys > 0 && !info.isLoading);
  const copy = isFollowed ? "followed" : wasLinked || keys > 0 || info.isLoading ? "doubtful" : "none";
  const offset = countOf(fields.get("slave_repl_offset"));
  return { ...info, replication: { isSynced, copy, offset } };
}
