/** Checks that the servers are the shards that the caller says they are. */
import type { NodeClient } from "../../redis/protocol/node-client.ts";
import { atomicCommandsOf } from "../../redis/slot-migration/atomic-commands.ts";
import { areSameRanges, mergeRanges } from "../../topology/model/slots.ts";
import { holdEverySlotOnce } from "../storage/manifest.ts";
import type { Transfer } from "../transfer/transfer.ts";
import type { Shard } from "../transfer/types.ts";
import { readServerInfo, type ServerInfo } from "./server-info.ts";

export interface Primary {
  readonly shard: Shard;
  readonly info: ServerInfo;
  /** Its config epoch, which rises when it takes a slot or takes over. 0 outside a cluster. */
  readonly epoch: number;
}

/** Throws unless each is a primary that holds exactly its shard's slots, with none open or migrating. */
export async function readPrimaries(shards: readonly Shard[], transfer: Transfer): Promise<Primary[]> {
  if (!holdEverySlotOnce(shards)) throw new Error("the shards do not hold every slot exactly once");
  return transfer.map(shards, (shard) => transfer.withClient(shard.primary, (client) => readPrimary(shard, client)));
}

/** As `readPrimaries`, and also throws if one has restarted or changed its slots since `before`. */
export async function readPrimariesAgain(before: readonly Primary[], transfer: Transfer): Promise<Primary[]> {
  return transfer.map(before, async ({ shard, info, epoch }) => {
    const now = await transfer.withClient(shard.primary, (client) => readPrimary(shard, client));
    if (now.info.runId !== info.runId) throw new Error(`pod ${shard.primary.name} has restarted`);
    if (now.epoch !== epoch) throw new Error(`the slots or the role of pod ${shard.primary.name} have changed`);
    return now;
  });
}

async function readPrimary(shard: Shard, client: NodeClient): Promise<Primary> {
  const pod = `pod ${shard.primary.name}`;
  const info = await readServerInfo(client);
  if (info.role !== "primary") throw new Error(`${pod} is no longer a primary`);
  if (info.isLoading) throw new Error(`${pod} is still loading its data`);
  if (info.isClustered !== (shard.slots !== undefined))
    throw new Error(`${pod} is ${info.isClustered ? "" : "not "}in cluster mode, which was not expected`);
  if (shard.slots === undefined) return { shard, info, epoch: 0 };
  // Migrations are read first, so that one which ends in between shows in the slots.
  const migrations = (await (await atomicCommandsOf(client))?.list(client)) ?? [];
  const { self, markers } = await client.clusterNodes();
  if (markers.length > 0 || migrations.some(({ state }) => state === "running" || state === "retrying"))
    throw new Error(`${pod} has a slot that is open or migrating`);
  if (!areSameRanges(self.slots, mergeRanges(shard.slots))) throw new Error(`the slots of ${pod} have changed`);
  return { shard, info, epoch: self.epoch };
}
