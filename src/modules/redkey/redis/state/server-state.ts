/** Reads a server's INFO, config and passwords, whether it is standalone or in a cluster. */

import type { ReplicationLink } from "../../topology/model/types.ts";
import { fieldsInInfo, parseInfo } from "../protocol/info.ts";
import type { NodeClient } from "../protocol/node-client.ts";
import { fieldsOf, listOf, textOf } from "../protocol/replies.ts";
import { usersDigestOf } from "../steps/users.ts";

export const observedDirectives = [
  "client-output-buffer-limit",
  "proc-title-template",
  "repl-backlog-size",
  "repl-diskless-sync-delay",
  "save",
  "shutdown-on-sigterm",
  "min-replicas-to-write",
  "min-replicas-max-lag",
  "replica-announce-ip",
  "tls-cluster",
  "tls-ca-cert-file",
  "cluster-announce-hostname",
  "cluster-announce-ip",
  "cluster-announce-port",
  "cluster-announce-tls-port",
  "cluster-preferred-endpoint-type",
] as const;

interface Auth {
  /** SHA-256, in hex. Empty if it needs no password. */
  readonly passwordHashes: readonly string[];
  /** Empty for none. */
  readonly masterauth: string;
  /** Differs whenever any user but the default one does. */
  readonly usersDigest: string;
}

export interface ServerState extends Auth {
  /** New at each start of the process. */
  readonly runId: string;
  readonly engine: "Redis" | "Valkey";
  readonly version: string;
  readonly isLoading: boolean;
  readonly keys: number;
  /** What counts against `maxmemoryBytes`. */
  readonly usedBytes: number;
  /** The part of that which another server would need for the same keys. */
  readonly dataBytes: number;
  /** 0 for no limit. */
  readonly maxmemoryBytes: number;
  /** At `maxmemoryBytes` it drops keys, and so goes on taking writes. */
  readonly evicts: boolean;
  readonly replication?: ReplicationLink;
  /** The addresses of the replicas that follow it and have finished their sync. */
  readonly replicaIps: readonly string[];
  readonly isAppendOnly: boolean;
  /** An AOF rewrite is running or scheduled. */
  readonly isRewriting: boolean;
  readonly isSnapshotting: boolean;
  /** The disk write that last failed, as a phrase for messages. */
  readonly diskFailure?: string;
  /** Empty for one that this version does not have. */
  readonly config: Readonly<Record<(typeof observedDirectives)[number], string>>;
}

export async function readServerState(client: NodeClient, info: string): Promise<ServerState> {
  const [auth, replies] = await Promise.all([
    authOf(client),
    client.read(observedDirectives.map((name) => ["CONFIG", "GET", name])),
  ]);
  const values = observedDirectives.map((name, index) => [
    name,
    textOf(fieldsOf(replies[index]).get(name) ?? Buffer.alloc(0)),
  ]);
  return { ...auth, ...parseServerState(info, Object.fromEntries(values)) };
}

function parseServerState(info: string, config: ServerState["config"]): Omit<ServerState, keyof Auth> {
  const { keys, maxmemoryBytes, replication, isLoading, isRewriting } = parseInfo(info);
  const fields = fieldsInInfo(info);
  const count = (name: string): number => Number(fields.get(name) ?? 0);
  const hasFailed = (name: string): boolean => fields.get(name) === "err";
  const policy = fields.get("maxmemory_policy") ?? "";
  const isAppendOnly = count("aof_enabled") === 1;
  const usedBytes = count("used_memory") - count("mem_not_counted_for_evict");
  const overheadBytes = count("used_memory_startup") + count("mem_replication_backlog") + count("mem_clients_normal");
  const failures = [
    isAppendOnly && hasFailed("aof_last_write_status") && "write its append-only file",
    isAppendOnly && hasFailed("aof_last_bgrewrite_status") && "rewrite its append-only file",
    config.save !== "" && hasFailed("rdb_last_bgsave_status") && "save its snapshot",
  ];
  return {
    runId: fields.get("run_id") ?? "",
    engine: fields.has("valkey_version") ? "Valkey" : "Redis",
    version: fields.get("valkey_version") ?? fields.get("redis_version") ?? "",
    isLoading,
    keys,
    usedBytes,
    dataBytes: keys === 0 ? 0 : Math.max(0, usedBytes - overheadBytes),
    maxmemoryBytes,
    evicts: policy.startsWith("allkeys-") || (policy.startsWith("volatile-") && /^db\d+:.*,expires=[1-9]/m.test(info)),
    replication: replication && {
      ...replication,
      host: fields.get("master_host") ?? "",
      port: count("master_port"),
      historyId: fields.get("master_replid"),
      silentSeconds: count("master_last_io_seconds_ago"),
      downSeconds: count("master_link_down_since_seconds"),
    },
    replicaIps: [...info.matchAll(/^slave\d+:ip=([^,]+),.*state=online/gm)].map(([, ip = ""]) => ip),
    isAppendOnly,
    isRewriting,
    isSnapshotting: count("rdb_bgsave_in_progress") > 0,
    diskFailure: failures.find(Boolean) || undefined,
    config,
  };
}

async function authOf(client: NodeClient): Promise<Auth> {
  const [user, config, users] = await client.read([
    ["ACL", "GETUSER", "default"],
    ["CONFIG", "GET", "masterauth"],
    ["ACL", "LIST"],
  ]);
  return {
    passwordHashes: listOf(fieldsOf(user).get("passwords")).map(textOf),
    usersDigest: usersDigestOf(users),
    masterauth: textOf(fieldsOf(config).get("masterauth") ?? Buffer.alloc(0)),
  };
}

/** Whether it has TLS on its port. Keelson sets `tls-cluster` together with that, in every mode. */
export function usesTls({ config }: Pick<ServerState, "config">): boolean {
  return config["tls-cluster"] === "yes";
}
