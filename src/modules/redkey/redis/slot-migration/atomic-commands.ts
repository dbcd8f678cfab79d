import type { NodeState, SlotRange } from "../../topology/model/types.ts";
import type { NodeConnection } from "../protocol/connection.ts";
import { type Migration, parseRedisMigrations, parseValkeyMigrations } from "../protocol/migration-status.ts";
import type { NodeClient } from "../protocol/node-client.ts";
import { listOf, textOf, UnreadableReply } from "../protocol/replies.ts";

/** The commands for atomic slot migration, which differ between Valkey and Redis. */
export interface AtomicCommands {
  readonly name: Exclude<NodeState["moves"], "pipelined">;
  /** Which node the commands are sent to. */
  readonly driver: "source" | "target";
  /** Whether several sources may feed one target at once. */
  readonly sharesTargets: boolean;
  /** A migration brings the source's function libraries along, in place of the target's of the same names. */
  readonly replacesLibraries: boolean;
  list(client: NodeClient): Promise<Migration[]>;
  /** Resolves to the migration's ID. */
  start(client: NodeClient, slots: readonly SlotRange[], targetId: string): Promise<string>;
  cancel(client: NodeClient, id: string): Promise<void>;
}

const valkey: AtomicCommands = {
  name: "valkey-atomic",
  driver: "source",
  sharesTargets: true,
  replacesLibraries: false,
  async list(client: NodeClient): Promise<Migration[]> {
    const [reply] = await client.read([["CLUSTER", "GETSLOTMIGRATIONS"]]);
    return parseValkeyMigrations(reply);
  },
  async start(client: NodeClient, slots: readonly SlotRange[], targetId: string): Promise<string> {
    // The command returns no ID, so the new migration is the one that was not listed before.
    const [before, , after] = await client.write([
      ["CLUSTER", "GETSLOTMIGRATIONS"],
      ["CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", ...slots.flat(), "NODE", targetId],
      ["CLUSTER", "GETSLOTMIGRATIONS"],
    ]);
    const known = new Set(parseValkeyMigrations(before).map(({ id }) => id));
    const started = parseValkeyMigrations(after).find((one) => one.targetId === targetId && !known.has(one.id));
    if (started === undefined) throw new UnreadableReply("the migration that was just started");
    return started.id;
  },
  async cancel(client: NodeClient): Promise<void> {
    await client.write([["CLUSTER", "CANCELSLOTMIGRATIONS"]], /No migrations ongoing/i);
  },
};

const redis: AtomicCommands = {
  name: "redis-atomic",
  driver: "target",
  sharesTargets: false,
  replacesLibraries: true,
  async list(client: NodeClient): Promise<Migration[]> {
    const [reply] = await client.read([["CLUSTER", "MIGRATION", "STATUS", "ALL"]]);
    return parseRedisMigrations(reply);
  },
  async start(client: NodeClient, slots: readonly SlotRange[]): Promise<string> {
    const [id] = await client.write([["CLUSTER", "MIGRATION", "IMPORT", ...slots.flat()]]);
    return textOf(id);
  },
  async cancel(client: NodeClient, id: string): Promise<void> {
    await client.write([["CLUSTER", "MIGRATION", "CANCEL", "ID", id]]);
  },
};

const detected = new WeakMap<NodeConnection, AtomicCommands | undefined>();

/** Detects support by COMMAND INFO, since Valkey reports a `redis_version` that says nothing about it. */
export async function atomicCommandsOf(client: NodeClient): Promise<AtomicCommands | undefined> {
  if (!detected.has(client.connection)) {
    const [reply] = await client.read([["COMMAND", "INFO", "cluster|migrateslots", "cluster|migration"]]);
    const [ofValkey, ofRedis] = listOf(reply);
    detected.set(client.connection, ofValkey ? valkey : ofRedis ? redis : undefined);
  }
  return detected.get(client.connection);
}
