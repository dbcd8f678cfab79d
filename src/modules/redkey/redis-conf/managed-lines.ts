/**
 * The lines that Keelson appends to redis.conf and changes live: a derived maxmemory, the sync gate, and those for
 * replication mode and TLS. They are ignored when configs are compared.
 * The sync gate protects replicas from a primary that restarts empty. A server without an AOF on a volume starts with
 * the gate closed: it delays every full sync, and as a primary with replicas it refuses writes. Keelson opens the gate
 * once no replica has keys that the server lacks.
 */

import { clientPort, tlsFolder } from "../api/names.ts";
import { isEphemeral } from "../api/revision-spec.ts";
import type { RevisionSpec } from "../api/schema.ts";
import { valueIn } from "./change.ts";
import { isAppendOnly } from "./data-files.ts";
import { maxmemoryFor, maxmemoryIn } from "./memory.ts";

const heading = "# Keelson sets the rest, and changes it while a server runs.\n";

/** In seconds. It is the largest value that a server accepts. */
export const closedSyncGateDelay = "2147483647";

export interface ManagedSettings {
  /** The Redkey's. */
  readonly name: string;
  readonly limitBytes: number | undefined;
  /**
   * A standalone server is moving between pods. The new pod must take no write, because it is about to replace its keys
   * with the old pod's.
   */
  readonly isHandingOver?: boolean;
  /** Some pods mount the certificate. */
  readonly hasTls?: boolean;
}

/** `conf` has no password lines. */
export function withManagedLines(conf: string, spec: RevisionSpec, settings: ManagedSettings): string {
  const { name, limitBytes, isHandingOver, hasTls } = settings;
  const maxmemoryBytes = maxmemoryFor(conf, limitBytes);
  const isReplication = spec.mode === "replication";
  const isGated = !isReplication && (isEphemeral(spec) || !isAppendOnly(conf) || isHandingOver);
  const lines = [
    limitBytes !== undefined && maxmemoryBytes !== maxmemoryIn(conf) && `maxmemory ${maxmemoryBytes}`,
    isGated && `repl-diskless-sync yes\nrepl-diskless-sync-delay ${closedSyncGateDelay}`,
    isGated && valueIn(conf, "repl-diskless-sync-max-replicas") && "repl-diskless-sync-max-replicas 0",
    isGated && (spec.replicasPerPrimary || isHandingOver) && "min-replicas-to-write 1",
    // In place of the gate, each server starts as a replica of the Service. One that the Service selects follows
    // itself, and so takes no write and gives no sync until Keelson promotes it.
    isReplication && `replicaof ${name} ${clientPort}`,
    ...(isReplication ? replicationConfig(conf).map((pair) => pair.join(" ")) : []),
    // A pattern, since pods of an earlier template have no such file.
    hasTls && `include ${tlsFolder}/*.conf`,
  ].filter(Boolean);
  return lines.length === 0 ? conf : `${conf}${heading}${lines.join("\n")}\n`;
}

/** How long a primary in replication mode goes on taking writes after its replicas have fallen silent. */
export const maxLagSeconds = 3;

/** What every server has in replication mode. */
export function replicationConfig(conf: string): [directive: string, value: string][] {
  const unlessGiven = (name: string, value: string): [string, string][] =>
    valueIn(conf, name) === undefined ? [[name, value]] : [];
  return [
    ["min-replicas-max-lag", `${maxLagSeconds}`],
    ["repl-ping-replica-period", "1"],
    // A replica that has lost its link, or has restarted empty, answers with an error and not with wrong data.
    ...unlessGiven("replica-serve-stale-data", "no"),
    ...unlessGiven("repl-diskless-sync-delay", "0"),
  ];
}

export function withoutManagedLines(file: string): string {
  const at = file.lastIndexOf(`\n${heading}`);
  return at < 0 ? file : file.slice(0, at + 1);
}

/** The directives that open the gate. The delay comes last, since Keelson reads it to see if the gate is closed. */
export function syncGateOpeningConfig(conf: string): [directive: string, value: string][] {
  const withRequiredFields = (name: string, otherwise: string): [string, string] => [
    name,
    valueIn(conf, name) ?? otherwise,
  ];
  const waitsForReplicas = valueIn(conf, "repl-diskless-sync-max-replicas") !== undefined;
  const delay = valueIn(conf, "repl-diskless-sync-delay");
  return [
    withRequiredFields("min-replicas-to-write", "0"),
    withRequiredFields("repl-diskless-sync", "yes"),
    ...(waitsForReplicas ? [withRequiredFields("repl-diskless-sync-max-replicas", "0")] : []),
    ["repl-diskless-sync-delay", delay === undefined || delay === closedSyncGateDelay ? "0" : delay],
  ];
}
