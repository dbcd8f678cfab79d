import { pause } from "../../../../kube/async/timing.ts";
import type { NodeClient } from "../../redis/protocol/node-client.ts";
import { type Primary, readPrimariesAgain } from "../servers/primaries.ts";
import { waitForReplica } from "../servers/replicas.ts";
import { busyServerMs, readServerInfo, type ServerInfo } from "../servers/server-info.ts";
import type { Transfer } from "../transfer/transfer.ts";
import { KeyWriter } from "./key-writer.ts";
import { insufficientMemory } from "./refusals.ts";

/** A primary that is being filled. */
export interface Target {
  readonly primary: Primary;
  readonly writer: KeyWriter;
  /** For everything but keys. */
  readonly client: NodeClient;
}

const watchEveryMs = 500;

export async function openTarget(primary: Primary, transfer: Transfer): Promise<Target> {
  const client = await transfer.connect(primary.shard.primary);
  const writer = new KeyWriter(await transfer.connect(primary.shard.primary), transfer);
  checkUnchanged(primary, await readServerInfo(client));
  return { primary, client, writer };
}

/** Runs until the transfer ends, and ends it early if a server evicts keys or changes role. Never rejects. */
export async function watchTarget({ primary, client, writer }: Target, transfer: Transfer): Promise<void> {
  try {
    for (;;) {
      await pause(watchEveryMs, transfer.signal);
      transfer.signal.throwIfAborted();
      writer.keepAlive();
      checkUnchanged(primary, await readServerInfo(client, busyServerMs));
    }
  } catch (error) {
    transfer.fail(error);
  }
}

/** Resolves once every key that was added is on its primary and on that shard's replicas. */
export async function finishTargets(targets: readonly Target[], transfer: Transfer): Promise<void> {
  await transfer.map(targets, async ({ primary, client, writer }) => {
    await writer.finish();
    const filled = { ...primary, info: await readServerInfo(client, busyServerMs) };
    checkUnchanged(primary, filled.info);
    for (const pod of primary.shard.replicas)
      await transfer.withClient(pod, (replica) => waitForReplica(replica, filled, transfer.signal));
  });
  const primaries = targets.map(({ primary }) => primary);
  const now = await readPrimariesAgain(primaries, transfer);
  for (const [index, primary] of primaries.entries()) checkUnchanged(primary, (now[index] as Primary).info);
}

function checkUnchanged({ shard, info: before }: Primary, now: ServerInfo): void {
  const pod = `pod ${shard.primary.name}`;
  // A primary that was a replica for a while has a new replication ID, and may have lost keys.
  if (now.runId !== before.runId || now.role !== "primary" || now.replicationId !== before.replicationId)
    throw new Error(`${pod} restarted or changed its role during the restore`);
  if (now.evictedKeys > before.evictedKeys) throw insufficientMemory(`${pod} evicted keys during the restore`);
}
