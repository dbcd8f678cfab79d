import { hasSlot } from "../../topology/model/slots.ts";
import type { NodeState, Replication } from "../../topology/model/types.ts";
import type { ClusterNodes } from "../protocol/cluster-nodes.ts";
import { parseInfo } from "../protocol/info.ts";
import type { NodeClient } from "../protocol/node-client.ts";
import { listOf, textOf } from "../protocol/replies.ts";
import { atomicCommandsOf } from "../slot-migration/atomic-commands.ts";

export class StillLoading extends Error {}

/** Reads a server's cluster state. Resolves to `undefined` for a standalone server. */
export async function readNodeState(client: NodeClient, infoText: string): Promise<NodeState | undefined> {
  const { isClustered, isLoading, ...info } = parseInfo(infoText);
  // Until it has loaded, a primary that holds keys can pass for an empty one.
  if (isLoading && info.replication === undefined)
    throw new StillLoading(`pod ${client.pod.name} is still loading its data`);
  if (!isClustered) return undefined;
  const atomicCommands = await atomicCommandsOf(client);
  // Migrations are read first, so that one which ends in between is never missing from both answers.
  // A replica only mirrors its primary's, and must not hold anything up with a stale copy.
  const migrations =
    atomicCommands === undefined || info.replication !== undefined ? [] : await atomicCommands.list(client);
  const clusterNodes = await client.clusterNodes();
  const { self, members, markers } = clusterNodes;
  const [[health], counts] = await Promise.all([
    client.read([["CLUSTER", "INFO"]]),
    client.keyCounts(markers.map(({ slot }) => slot)),
  ]);
  return {
    ...info,
    ...(info.replication && { replication: await withOwnKeys(info.replication, clusterNodes, client) }),
    id: self.id,
    members,
    openSlots: markers.map((marker, index) => ({ ...marker, keys: counts[index] ?? 0 })),
    // One that Redis keeps retrying may never end. It takes another move to cancel it and fall back.
    runningMigrations: migrations.filter(({ state }) => state === "running").length,
    isDown: !textOf(health).includes("cluster_state:ok"),
    announcesOtherAddress: await announcesOtherAddress(client, clusterNodes),
    moves: atomicCommands?.name ?? "pipelined",
  };
}

/** A replica that was given another primary keeps the keys of its earlier one until it has synced. */
async function withOwnKeys(
  replication: Replication,
  { self, members }: ClusterNodes,
  client: NodeClient,
): Promise<Replication> {
  if (replication.isSynced || replication.copy !== "followed") return replication;
  const [key] = await client.tryRead([["RANDOMKEY"]]);
  const [slot] = Buffer.isBuffer(key) ? await client.tryRead([["CLUSTER", "KEYSLOT", key]]) : [];
  const slots = members.find(({ id }) => id === self.primaryId)?.slots ?? [];
  return typeof slot === "number" && hasSlot(slots, slot) ? replication : { ...replication, copy: "doubtful" };
}

/** Whether its config makes it announce an address other than its pod's. MEET does not change such an address. */
async function announcesOtherAddress(client: NodeClient, { self }: ClusterNodes): Promise<boolean> {
  if (self.ip === "" || self.ip === client.pod.ip) return false;
  const [settings] = await client.read([["CONFIG", "GET", "cluster-announce-*ip*"]]);
  return listOf(settings).map(textOf).includes(self.ip);
}
