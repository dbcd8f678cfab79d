/** Slot owners that run in none of the pods, or that have come back without their keys. */

import { epochOf, freshestFirst, refsOf, type Server, type Survey, unownedSlots } from "../model/cluster-state.ts";
import { isFailing } from "../model/gossip.ts";
import { formatRanges, intersectRanges, mergeRanges } from "../model/slots.ts";
import type { Member, NodeView, Plan, SlotRange } from "../model/types.ts";
import { settleMs, wait } from "./rule.ts";

interface LostOwner {
  readonly id: string;
  readonly slots: readonly SlotRange[];
  /** What each server that knows it says of it. */
  readonly lines: readonly Member[];
  readonly heir: Server | undefined;
}

/** The servers hold their own election within this long of flagging a primary, if they can. */
const electionMs = 10_000;
/** A pod on its way back to its claim has every write, which its replica may not. */
const returnMs = 30_000;

/** Whether a replica has keys that its primary has lost in a restart. */
export function outlives(
  { replication, keys }: Pick<NodeView, "replication" | "keys">,
  primary: Pick<NodeView, "isUnadmitted" | "keys">,
): boolean {
  if (!primary.isUnadmitted || replication?.isSynced !== false || keys === 0) return false;
  return replication.copy === "followed" || primary.keys === 0;
}

/** The servers hold no election for a primary that is back under its old ID, since to them it is well. */
export function replaceEmptiedPrimary(cluster: Survey): Plan | undefined {
  for (const { ref, view } of cluster.owners) {
    const replicas = cluster.servers.filter(({ primaryId }) => primaryId === ref.id);
    const [heir] = freshestFirst(replicas.filter((replica) => outlives(replica.view, view)));
    if (!heir) continue;
    const ceded = cededSlots(
      heir.peers.get(ref.id),
      cluster.owners.filter((owner) => owner.ref !== ref),
    );
    const message = `${heir.ref.name} takes over from ${ref.name}, which has restarted without its keys`;
    const step = { do: "takeOver", node: heir.ref, lostId: ref.id, ceded } as const;
    return { stage: "meeting", step, warning: { reason: "TakingOver", message } };
  }
  return undefined;
}

/** For when the servers cannot vote, or will not. A pod that runs but does not answer may be the owner itself. */
export function takeOver(cluster: Survey): Plan | undefined {
  const { goal, observed, servers } = cluster;
  const mayBeSilent = observed.pods.some(
    ({ uid, isRunning }) => isRunning && !servers.some(({ ref }) => ref.uid === uid),
  );
  const all = lostOwners(cluster);
  for (const lost of all) {
    const { id, heir } = lost;
    if (!heir || !mayInherit(heir, cluster)) continue;
    // A replica would soon copy the empty server that has taken over the address, so that case cannot wait.
    const isUrgent = hasLostItsAddress(lost, cluster) && (goal.isEphemeral || !mayBeSilent);
    const isOverdue = !mayBeSilent && isFlagged(lost) && (!canVote(cluster) || observed.stillMs >= electionMs);
    if (!isUrgent && !isOverdue) continue;
    const warning = heir.view.keys === 0 ? shardLost(lost) : tookOver(heir, lost);
    const ceded = cededSlots(heir.peers.get(id), cluster.owners);
    return { stage: "meeting", step: { do: "takeOver", node: heir.ref, lostId: id, ceded }, warning };
  }
  return undefined;
}

/** Keys that were only in its memory are gone, so its slots are freed. Those on a volume may yet come back. */
export function giveUpLostOwner(cluster: Survey): Plan | undefined {
  const { goal, observed, servers } = cluster;
  const all = lostOwners(cluster);
  const lost = all.find(({ heir }) => heir) ?? all[0];
  if (!lost) return undefined;
  const isGone = observed.stillMs >= settleMs && lost.lines.every((line) => isFailing(line) || !line.isConnected);
  if (goal.isEphemeral && !lost.heir && isGone) {
    const nodes = refsOf(servers.filter(({ peers }) => peers.has(lost.id)));
    return { stage: "meeting", step: { do: "forget", nodes, ids: [lost.id] }, warning: shardLost(lost) };
  }
  const problem = `Node ${lost.id} owns slots ${formatRanges(lost.slots)} but runs in none of the pods`;
  return wait("verifying", "SlotOwnerLost", `${problem}; waiting for it to return or for a replica to take over`);
}

/** A failover takes the votes of most slot owners. */
export function canVote(cluster: Survey): boolean {
  return cluster.owners.length > lostOwners(cluster).length;
}

function lostOwners(cluster: Survey): LostOwner[] {
  const { strangers, servers } = cluster;
  const unowned = unownedSlots(cluster);
  return [...new Set(strangers.map(({ id }) => id))].flatMap((id) => {
    const lines = strangers.filter((line) => line.id === id);
    const slots = intersectRanges(mergeRanges(lines.flatMap((line) => line.slots)), unowned);
    const [heir] = freshestFirst(servers.filter(({ primaryId }) => primaryId === id));
    // The target of a move holds keys before it owns its first slot.
    const wasTarget = servers.some(({ view }) =>
      view.openSlots.some((open) => open.state === "migrating" && open.peerId === id),
    );
    return slots.length > 0 || (wasTarget && heir?.view.keys) ? [{ id, slots, lines, heir }] : [];
  });
}

/**
 * An heir takes every slot that it believes its primary to have, under the highest epoch. If it has not heard that one
 * was moved, the new owner would give it up and delete its keys.
 */
function cededSlots(believed: Member | undefined, owners: readonly Server[]): SlotRange[] {
  if (!believed) return [];
  const newer = owners.filter((owner) => epochOf(owner) > believed.epoch);
  return intersectRanges(believed.slots, mergeRanges(newer.flatMap(({ slots }) => slots)));
}

/** An owner that returns after a takeover drops its own keys for its heir's. */
function mayInherit({ view }: Server, { goal, observed, servers }: Survey): boolean {
  if (goal.isEphemeral) return true;
  if (servers.length === observed.size) return view.replication?.copy !== "none";
  return view.replication?.copy === "followed" && observed.stillMs >= returnMs;
}

function hasLostItsAddress({ lines }: LostOwner, { servers }: Survey): boolean {
  return lines.every(({ ip, flags }) => flags.includes("noaddr") || servers.some(({ ref }) => ref.ip === ip));
}

function isFlagged({ lines }: LostOwner): boolean {
  return lines.every(isFailing);
}

function tookOver({ ref }: Server, { id }: LostOwner): Plan["warning"] {
  return { reason: "TakingOver", message: `${ref.name} takes over from node ${id}, which is gone, without a vote` };
}

function shardLost({ id, slots }: LostOwner): Plan["warning"] {
  const message = `Node ${id} is gone and no copy of it is left: any keys in slots ${formatRanges(slots)} are lost`;
  return { reason: "ShardLost", message };
}
