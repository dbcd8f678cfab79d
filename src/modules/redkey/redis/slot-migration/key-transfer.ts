/** Copies the keys of open slots from source to target with MIGRATE. */
import { ErrorReply } from "../protocol/connection.ts";
import type { NodeClient } from "../protocol/node-client.ts";
import { bytesOf, listOf } from "../protocol/replies.ts";
import type { Command } from "../protocol/resp.ts";
import { type Batch, type BatchGroup, batchGroupsOf, leadingSlots, type SizedKey } from "./key-batches.ts";

export interface Transfer {
  readonly source: NodeClient;
  readonly target: NodeClient;
  readonly port: number;
  /** Whose copy stays when both hold a key. It must be the one that clients have been served. */
  readonly winner: "source" | "target";
}

const keysPerRound = 4096;
/** A large key is allowed a millisecond for every so many bytes, on top of the usual deadline. */
const slowestBytesPerMs = 2000;

/**
 * Sends some of the keys of these open slots. Resolves to how many it found, and the slots that may still hold any.
 * A slot leaves that list only when the source has counted no key in it.
 */
export async function transferRound(
  transfer: Transfer,
  slots: readonly number[],
): Promise<{ keys: number; slots: number[] }> {
  const counts = await transfer.source.keyCountsInZero(slots);
  const nonEmpty = slots.filter((_, index) => counts[index] !== 0);
  if (nonEmpty.length === 0) return { keys: 0, slots: [] };
  // Whole slots, one after another: a MIGRATE takes the keys of one slot only, and each costs the source a round trip.
  const keys = await sizedKeys(transfer.source, leadingSlots(slots, counts, keysPerRound));
  const password = await transfer.target.authenticate();
  for (const group of batchGroupsOf(keys)) await send(transfer, group, password);
  return { keys: keys.length, slots: nonEmpty };
}

async function sizedKeys(source: NodeClient, slots: readonly number[]): Promise<SizedKey[]> {
  const lists = await source.read(slots.map((slot) => ["CLUSTER", "GETKEYSINSLOT", slot, keysPerRound]));
  const keys = slots.flatMap((slot, index) => listOf(lists[index]).map((name) => ({ slot, name: bytesOf(name) })));
  // There is no size for a key that has just expired, or a stray one. MIGRATE copes with both.
  const sizes = await source.tryRead(keys.map(({ name }) => ["MEMORY", "USAGE", name]));
  return keys.map(({ slot, name }, index) => {
    const size = sizes[index];
    return { slot, name, bytes: typeof size === "number" ? size : name.length };
  });
}

async function send(transfer: Transfer, { batches, bytes }: BatchGroup, password: string | undefined): Promise<void> {
  const { source, target, port, winner } = transfer;
  const extraMs = Math.ceil(bytes / slowestBytesPerMs);
  // Half of our own deadline, so that a silent target is reported by the source and not blamed on it.
  const idleMs = Math.ceil(source.session.commandTimeoutMs / 2) + extraMs;
  const options = [...(winner === "source" ? ["REPLACE"] : []), ...(password === undefined ? [] : ["AUTH", password])];
  const migrate = (batch: Batch): Command => {
    return ["MIGRATE", target.pod.ip, port, "", 0, idleMs, ...options, "KEYS", ...batch.map(({ name }) => name)];
  };
  const onBoth = /BUSYKEY/;
  const run = async (some: readonly Batch[]): Promise<Batch[]> => {
    const commands = some.map(migrate);
    const replies = await source.tryWrite(commands, extraMs);
    source.throwOnError(commands, replies, winner === "target" ? onBoth : undefined);
    return some.filter((_, index) => replies[index] instanceof ErrorReply);
  };
  const suspects = (await run(batches)).flat();
  // The reply does not say which key the target has too, so each is tried alone before the stale copy is dropped.
  const stale = (await run(suspects.map((key) => [key]))).flat();
  await source.write(stale.flatMap(({ name }): Command[] => [["ASKING"], ["UNLINK", name]]));
}
