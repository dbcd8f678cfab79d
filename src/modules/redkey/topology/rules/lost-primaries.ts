/** Rules for slot owners that run in none of the pods, or that restarted without their keys. */

import {
  type ClusterState,
  epochOf,
  freshestFirst,
  refsOf,
  type Server,
  unownedSlots,
} from "../model/cluster-state.ts";
import { isFailing } from "../model/gossip.ts";
import { formatRanges, intersectRanges, mergeRanges } from "../model/slots.ts";
import type { Member, NodeState, Plan, SlotRange } from "../model/types.ts";
import { settleMs, wait } from "./rule.ts";

interface LostOwner {
  readonly id: string;
  readonly slots: readonly SlotRange[];
  /** Its entry in the CLUSTER NODES of each server that knows it. */
  readonly entries: readonly Member[];
  readonly candidate: Server | undefined;
}

/** The servers hold their own election within this long of flagging a primary, if they can. */
const electionMs = 10_000;
/** How long to wait for a pod to return to its volume, which may have writes that its replica lacks. */
const returnMs = 30_000;

/** Whether a replica has keys that its primary has lost in a restart. */
export function hasKeysLostByPrimary(
  { replication, keys }: Pick<NodeState, "replication" | "keys">,
  primary: Pick<NodeState, "isSyncGated" | "keys">,
): boolean {
  if (!primary.isSyncGated || replication?.isSynced !== false || keys === 0) return false;
  return replication.copy === "followed" || primary.keys === 0;
}

/** The cluster holds no election for a primary that is back under its old ID, since it looks healthy. */
export function replaceRestartedPrimary(cluster: ClusterState): Plan | undefined {
  for (const { ref, node } of cluster.owners) {
    const replicas = cluster.servers.filter(({ primaryId }) => primaryId === ref.id);
    const [candidate] = freshestFirst(replicas.filter((replica) => hasKeysLostByPrimary(replica.node, node)));
    if (!candidate) continue;
    const ceded = cededSlots(
      candidate.peers.get(ref.id),
      cluster.owners.filter((owner) => owner.ref !== ref),
    );
    const message = `${candidate.ref.name} takes over from ${ref.name}, which has restarted without its keys`;
    const step = { do: "takeOver", node: candidate.ref, lostId: ref.id, ceded } as const;
    return { stage: "meeting", step, warning: { reason: "TakingOver", message } };
  }
  return undefined;
}

/** Forces a failover when no election happens. It waits while a running pod is unreachable: that may be the owner. */
export function takeOver(cluster: ClusterState): Plan | undefined {
  const { goal, observed, servers } = cluster;
  const hasUnreachablePod = observed.pods.some(
    ({ uid, isRunning }) => isRunning && !servers.some(({ ref }) => ref.uid === uid),
  );
  const all = lostOwners(cluster);
  for (const lost of all) {
    const { id, candidate } = lost;
    if (!candidate || !mayTakeOver(candidate, cluster)) continue;
    // A replica would soon copy the empty server that has taken over the address, so that case cannot wait.
    const isUrgent = hasLostItsAddress(lost, cluster) && (goal.isEphemeral || !hasUnreachablePod);
    const isOverdue =
      !hasUnreachablePod && isFlagged(lost) && (!canVote(cluster) || observed.unchangedMs >= electionMs);
    if (!isUrgent && !isOverdue) continue;
    const warning = candidate.node.keys === 0 ? shardLost(lost) : tookOver(candidate, lost);
    const ceded = cededSlots(candidate.peers.get(id), cluster.owners);
    return { stage: "meeting", step: { do: "takeOver", node: candidate.ref, lostId: id, ceded }, warning };
  }
  return undefined;
}

/** Frees the slots of a lost in-memory shard. For a shard on a volume it waits, since the keys may come back. */
export function giveUpLostOwner(cluster: ClusterState): Plan | undefined {
  const { goal, observed, servers } = cluster;
  const all = lostOwners(cluster);
  const lost = all.find(({ candidate }) => candidate) ?? all[0];
  if (!lost) return undefined;
  const isGone =
    observed.unchangedMs >= settleMs && lost.entries.every((entry) => isFailing(entry) || !entry.isConnected);
  if (goal.isEphemeral && !lost.candidate && isGone) {
    const nodes = refsOf(servers.filter(({ peers }) => peers.has(lost.id)));
    return { stage: "meeting", step: { do: "forget", nodes, ids: [lost.id] }, warning: shardLost(lost) };
  }
  const problem = `Node ${lost.id} owns slots ${formatRanges(lost.slots)} but runs in none of the pods`;
  return wait("verifying", "SlotOwnerLost", `${problem}; waiting for it to return or for a replica to take over`);
}

/** A failover takes the votes of most slot owners. */
export function canVote(cluster: ClusterState): boolean {
  return cluster.owners.length > lostOwners(cluster).length;
}

function lostOwners(cluster: ClusterState): LostOwner[] {
  const { unknownNodes, servers } = cluster;
  const unowned = unownedSlots(cluster);
  return [...new Set(unknownNodes.map(({ id }) => id))].flatMap((id) => {
    const entries = unknownNodes.filter((entry) => entry.id === id);
    const slots = intersectRanges(mergeRanges(entries.flatMap((entry) => entry.slots)), unowned);
    const [candidate] = freshestFirst(servers.filter(({ primaryId }) => primaryId === id));
    // The target of a move holds keys before it owns its first slot.
    const wasTarget = servers.some(({ node }) =>
      node.openSlots.some((open) => open.state === "migrating" && open.peerId === id),
    );
    return slots.length > 0 || (wasTarget && candidate?.node.keys) ? [{ id, slots, entries, candidate }] : [];
  });
}

/**
 * The slots that a replica must drop before a takeover. It would take every slot that it believes its primary has,
 * under the highest epoch. If one of those has moved, its new owner would then delete that slot's keys.
 */
function cededSlots(believed: Member | undefined, owners: readonly Server[]): SlotRange[] {
  if (!believed) return [];
  const newer = owners.filter((owner) => epochOf(owner) > believed.epoch);
  return intersectRanges(believed.slots, mergeRanges(newer.flatMap(({ slots }) => slots)));
}

/** On volumes, a primary that returns after a takeover drops its keys, so the replica must have a good copy. */
function mayTakeOver({ node }: Server, { goal, observed, servers }: ClusterState): boolean {
  if (goal.isEphemeral) return true;
  if (servers.length === observed.size) return node.replication?.copy !== "none";
  return node.replication?.copy === "followed" && observed.unchangedMs >= returnMs;
}

function hasLostItsAddress({ entries }: LostOwner, { servers }: ClusterState): boolean {
  return entries.every(({ ip, flags }) => flags.includes("noaddr") || servers.some(({ ref }) => ref.ip === ip));
}

function isFlagged({ entries }: LostOwner): boolean {
  return entries.every(isFailing);
}

function tookOver({ ref }: Server, { id }: LostOwner): Plan["warning"] {
  return { reason: "TakingOver", message: `${ref.name} takes over from node ${id}, which is gone, without a vote` };
}

function shardLost({ id, slots }: LostOwner): Plan["warning"] {
  const message = `Node ${id} is gone and no copy of it is left: any keys in slots ${formatRanges(slots)} are lost`;
  return { reason: "ShardLost", message };
}
