/**
 * CLUSTER RESET empties a replica's memory only. Its append-only file or its dump would bring the keys back at the next
 * restart, and a server that looks blank is not reset again. So the disk is emptied in the same batch of commands,
 * which the server runs before it saves its new identity.
 */
import { pause } from "../../../../kube/async/timing.ts";
import type { NodeRef } from "../../topology/model/types.ts";
import { ErrorReply } from "../protocol/connection.ts";
import { fieldsInInfo, parseInfo } from "../protocol/info.ts";
import type { NodeClient } from "../protocol/node-client.ts";
import { countOf, fieldsOf } from "../protocol/replies.ts";
import type { Command } from "../protocol/resp.ts";
import type { StepContext } from "./step-context.ts";

/** A soft reset would keep the node ID, which FORGET bans for a minute, and in Redis also the old shard ID. */
const hardReset: Command = ["CLUSTER", "RESET", "HARD"];
/** The reset is refused for a replica that has just become a primary, and this then leaves its keys alone. */
const flushIfEmpty: Command = [
  "EVAL",
  "if not string.find(redis.call('INFO', 'keyspace'), 'keys=') then redis.call('FLUSHALL') end",
  0,
];
const childFields = ["aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress"];

/** Does nothing to a replica that is still writing its keys to disk when the step's deadline passes. */
export async function reset(node: NodeRef, context: StepContext): Promise<void> {
  const client = await context.verifiedClient(node);
  // A child process writes out the keys that it was forked with, and no other write-out can start beside it.
  if (parseInfo(await client.info()).replication !== undefined && !(await awaitChildren(client, context))) {
    context.log.info({ pod: node.name }, "waiting for a save or an AOF rewrite to end before the reset");
    return;
  }
  const writable = await writeGuardOf(client);
  const info = await client.info();
  const { keys, replication, isLoading } = parseInfo(info);
  if ((await client.clusterNodes()).self.slots.length > 0)
    throw new Error(`will not reset pod ${node.name}: it owns slots`);
  if (replication === undefined && (keys > 0 || isLoading))
    throw new Error(`will not reset pod ${node.name}: it is a primary that holds keys`);
  // Starting a rewrite also syncs the flush to the current file.
  const writeOut: Command = [hasAof(info) ? "BGREWRITEAOF" : "SAVE"];
  const emptyDisk = replication === undefined ? [] : [...writable([flushIfEmpty]), writeOut];
  client.throwOnError([hardReset], await client.tryWrite([hardReset, ...emptyDisk]));
  await finishEmptying(client, writable, context);
}

type WriteGuard = (commands: readonly Command[]) => Command[];

/** Covers a server without EVAL, a rewrite that began just before the reset, and function libraries. */
async function finishEmptying(client: NodeClient, writable: WriteGuard, context: StepContext): Promise<void> {
  const flushes = writable([["FLUSHALL"], ["FUNCTION", "FLUSH"]]);
  const replies = await client.write([...flushes, ["SAVE"], ["CLUSTER", "SAVECONFIG"]], /unknown command|^NOPERM/);
  // During the first rewrite after a full sync, the flushes go to a file that counts only once that rewrite has ended.
  await awaitChildren(client, context);
  // Hardened configs take these commands away. Rewriting the file from an empty memory does as well.
  if (replies.some((reply) => reply instanceof ErrorReply) && hasAof(await client.info())) {
    await client.tryWrite([["BGREWRITEAOF"]]);
    await awaitChildren(client, context);
  }
}

/** A server that has been reset has no replica, so `min-replicas-to-write` is lifted for the length of one batch. */
async function writeGuardOf(client: NodeClient): Promise<WriteGuard> {
  const directive = "min-replicas-to-write";
  const [reply] = await client.read([["CONFIG", "GET", directive]]);
  const needed = countOf(fieldsOf(reply).get(directive));
  const set = (value: number): Command[] => (needed === 0 ? [] : [["CONFIG", "SET", directive, value]]);
  return (commands) => [...set(0), ...commands, ...set(needed)];
}

/** False if the step's deadline passes first. */
async function awaitChildren(client: NodeClient, context: StepContext): Promise<boolean> {
  for (;;) {
    const fields = fieldsInInfo(await client.info());
    if (childFields.every((name) => fields.get(name) !== "1")) return true;
    if (context.isPastDeadline()) {
      if (fields.get("aof_last_bgrewrite_status") !== "err") return false;
      throw new Error(`cannot reset pod ${client.pod.name}: its AOF rewrite keeps failing; check its volume for space`);
    }
    await pause(20, context.signal);
  }
}

function hasAof(info: string): boolean {
  return fieldsInInfo(info).get("aof_enabled") === "1";
}
