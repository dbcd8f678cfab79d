import { hasSlot } from "../../topology/model/slots.ts";
import type { NodeView, Replication } from "../../topology/model/types.ts";
import type { Roster } from "../protocol/cluster-nodes.ts";
import { parseInfo } from "../protocol/info.ts";
import type { Link } from "../protocol/node-client.ts";
import { listOf, textOf } from "../protocol/replies.ts";
import { engineOf } from "../slot-migration/atomic-commands.ts";

export class StillLoading extends Error {}

/** What a server says of itself and the others, or `undefined` if it is standalone. */
export async function viewOf(link: Link, infoText: string): Promise<NodeView | undefined> {
  const { isClustered, isLoading, ...info } = parseInfo(infoText);
  // Until it has loaded, a primary that holds keys can pass for an empty one.
  if (isLoading && info.replication === undefined)
    throw new StillLoading(`pod ${link.pod.name} is still loading its data`);
  if (!isClustered) return undefined;
  const engine = await engineOf(link);
  // Migrations are read first, so that one which ends in between is never missing from both answers.
  // A replica only mirrors its primary's, and must not hold anything up with a stale copy.
  const migrations = engine === undefined || info.replication !== undefined ? [] : await engine.list(link);
  const roster = await link.roster();
  const { self, members, markers } = roster;
  const [[health], counts] = await Promise.all([
    link.read([["CLUSTER", "INFO"]]),
    link.keyCounts(markers.map(({ slot }) => slot)),
  ]);
  return {
    ...info,
    ...(info.replication && { replication: await withOwnKeys(info.replication, roster, link) }),
    id: self.id,
    members,
    openSlots: markers.map((marker, index) => ({ ...marker, keys: counts[index] ?? 0 })),
    // One that Redis keeps retrying may never end. It takes another move to cancel it and fall back.
    runningMigrations: migrations.filter(({ state }) => state === "running").length,
    isDown: !textOf(health).includes("cluster_state:ok"),
    announcesOtherAddress: await announcesOtherAddress(link, roster),
    moves: engine?.name ?? "pipelined",
  };
}

/** A replica that was given another primary keeps the keys of its earlier one until it has synced. */
async function withOwnKeys(replication: Replication, { self, members }: Roster, link: Link): Promise<Replication> {
  if (replication.isSynced || replication.copy !== "followed") return replication;
  const [key] = await link.tryRead([["RANDOMKEY"]]);
  const [slot] = Buffer.isBuffer(key) ? await link.tryRead([["CLUSTER", "KEYSLOT", key]]) : [];
  const slots = members.find(({ id }) => id === self.primaryId)?.slots ?? [];
  return typeof slot === "number" && hasSlot(slots, slot) ? replication : { ...replication, copy: "doubtful" };
}

/** Whether it lists itself under an address that is not its pod's because its config says so. No MEET changes that. */
async function announcesOtherAddress(link: Link, { self }: Roster): Promise<boolean> {
  if (self.ip === "" || self.ip === link.pod.ip) return false;
  const [settings] = await link.read([["CONFIG", "GET", "cluster-announce-*ip*"]]);
  return listOf(settings).map(textOf).includes(self.ip);
}
