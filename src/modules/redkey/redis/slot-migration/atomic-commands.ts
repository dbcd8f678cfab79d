import type { NodeView, SlotRange } from "../../topology/model/types.ts";
import type { NodeConnection } from "../protocol/connection.ts";
import { type Migration, parseRedisMigrations, parseValkeyMigrations } from "../protocol/migration-status.ts";
import type { Link } from "../protocol/node-client.ts";
import { listOf, textOf, UnreadableReply } from "../protocol/replies.ts";

/** One engine's commands for atomic slot migration. */
export interface Engine {
  readonly name: Exclude<NodeView["moves"], "pipelined">;
  /** The end that takes the commands. */
  readonly driver: "source" | "target";
  /** Whether several sources may feed one target at once. */
  readonly sharesTargets: boolean;
  /** A migration brings the source's function libraries along, in place of the target's of the same names. */
  readonly replacesLibraries: boolean;
  list(link: Link): Promise<Migration[]>;
  /** Resolves to the migration's ID. */
  start(link: Link, slots: readonly SlotRange[], targetId: string): Promise<string>;
  cancel(link: Link, id: string): Promise<void>;
}

const valkey: Engine = {
  name: "valkey-atomic",
  driver: "source",
  sharesTargets: true,
  replacesLibraries: false,
  async list(link: Link): Promise<Migration[]> {
    const [reply] = await link.read([["CLUSTER", "GETSLOTMIGRATIONS"]]);
    return parseValkeyMigrations(reply);
  },
  async start(link: Link, slots: readonly SlotRange[], targetId: string): Promise<string> {
    // The command returns no ID, so the new migration is the one that was not listed before.
    const [before, , after] = await link.change([
      ["CLUSTER", "GETSLOTMIGRATIONS"],
      ["CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", ...slots.flat(), "NODE", targetId],
      ["CLUSTER", "GETSLOTMIGRATIONS"],
    ]);
    const known = new Set(parseValkeyMigrations(before).map(({ id }) => id));
    const started = parseValkeyMigrations(after).find((one) => one.targetId === targetId && !known.has(one.id));
    if (started === undefined) throw new UnreadableReply("the migration that was just started");
    return started.id;
  },
  async cancel(link: Link): Promise<void> {
    await link.change([["CLUSTER", "CANCELSLOTMIGRATIONS"]], /No migrations ongoing/i);
  },
};

const redis: Engine = {
  name: "redis-atomic",
  driver: "target",
  sharesTargets: false,
  replacesLibraries: true,
  async list(link: Link): Promise<Migration[]> {
    const [reply] = await link.read([["CLUSTER", "MIGRATION", "STATUS", "ALL"]]);
    return parseRedisMigrations(reply);
  },
  async start(link: Link, slots: readonly SlotRange[]): Promise<string> {
    const [id] = await link.change([["CLUSTER", "MIGRATION", "IMPORT", ...slots.flat()]]);
    return textOf(id);
  },
  async cancel(link: Link, id: string): Promise<void> {
    await link.change([["CLUSTER", "MIGRATION", "CANCEL", "ID", id]]);
  },
};

const detected = new WeakMap<NodeConnection, Engine | undefined>();

/** Asks which commands the server has, since Valkey reports a Redis version that says nothing of them. */
export async function engineOf(link: Link): Promise<Engine | undefined> {
  if (!detected.has(link.connection)) {
    const [reply] = await link.read([["COMMAND", "INFO", "cluster|migrateslots", "cluster|migration"]]);
    const [ofValkey, ofRedis] = listOf(reply);
    detected.set(link.connection, ofValkey ? valkey : ofRedis ? redis : undefined);
  }
  return detected.get(link.connection);
}
