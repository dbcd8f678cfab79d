import type { NodeView } from "../topology/contract.ts";
import { countOf, UnreadableReply } from "./replies.ts";

export interface Info extends Pick<NodeView, "keys" | "usedBytes" | "maxBytes" | "replication"> {
  readonly isClustered: boolean;
  readonly isLoading: boolean;
}

/** Reads the default sections of INFO. */
export function parseInfo(text: string): Info {
  const fields = new Map<string, string>();
  for (const [, name = "", value = ""] of text.matchAll(/^(\w+):(.*)$/gm)) fields.set(name, value);
  // An empty server lists no database, so only the heading tells "no keys" from "not told".
  if (!/^# Keyspace$/m.test(text)) throw new UnreadableReply("the Keyspace section of INFO");
  let keys = 0;
  for (const [name, value] of fields) if (/^db\d+$/.test(name)) keys += countOf(/^keys=(\d+)/.exec(value)?.[1]);
  const info = {
    isClustered: countOf(fields.get("cluster_enabled")) === 1,
    isLoading: countOf(fields.get("loading")) === 1,
    keys,
    usedBytes: countOf(fields.get("used_memory")),
    maxBytes: countOf(fields.get("maxmemory")),
  };
  if (fields.get("role") === "master") return info;
  const isSynced = fields.get("master_link_status") === "up" && fields.get("master_sync_in_progress") === "0";
  return { ...info, replication: { isSynced, offset: countOf(fields.get("slave_repl_offset")) } };
}
