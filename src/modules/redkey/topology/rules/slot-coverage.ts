/** Rules that give each slot exactly one owner: forming a new cluster, and repairing unowned or conflicting slots. */
import {
  type ClusterState,
  conflictingSlots,
  emptiestFirst,
  epochOf,
  isSlotOwner,
  losesSlotConflict,
  refsOf,
  type Server,
  unownedSlots,
} from "../model/cluster-state.ts";
import {
  formatRanges,
  hasSlot,
  initialSlots,
  intersectRanges,
  mergeRanges,
  rangesOf,
  slotsIn,
  subtractRanges,
} from "../model/slots.ts";
import type { Plan, SlotRange } from "../model/types.ts";
import { settleMs, wait } from "./rule.ts";

/**
 * The higher epoch wins, usually by gossip alone. If a conflict lasts, the loser's keys move to the winner. A loser of
 * its whole shard is left alone: it is about to become a replica, and its keys are only an old copy.
 */
export function resolveSlotConflict(cluster: ClusterState): Plan | undefined {
  const conflicting = conflictingSlots(cluster);
  if (conflicting.length === 0) return undefined;
  const slot = conflicting[0]?.[0] ?? 0;
  const [winner, loser] = cluster.owners
    .filter(({ slots }) => hasSlot(slots, slot))
    .sort((a, b) => epochOf(b) - epochOf(a));
  if (
    cluster.observed.unchangedMs < settleMs ||
    !winner ||
    !loser ||
    subtractRanges(loser.slots, winner.slots).length === 0
  )
    return wait("moving", "SlotsContested", `More than one node claims slots ${formatRanges(conflicting)}`);
  const slots = slotsIn(intersectRanges(winner.slots, loser.slots));
  return { stage: "moving", step: { do: "finishSlots", from: loser.ref, to: winner.ref, slots } };
}

/** Assigns the initial slots. Forming that began for another number of primaries is finished first, then scaled. */
export function formCluster(cluster: ClusterState): Plan | undefined {
  if (!isUnformed(cluster)) return undefined;
  const { goal, servers } = cluster;
  const candidates = [goal.primaries, ...servers.map(({ ref }) => ref.ordinal + 1).reverse()];
  const primaries = candidates.find((count) => fitsLayout(cluster, count));
  if (primaries === undefined) return undefined;
  const assignments = servers
    .map(({ ref, slots }) => ({ node: ref, slots: subtractRanges(initialSlots(ref.ordinal, primaries), slots) }))
    .filter(({ slots }) => slots.length > 0);
  return { stage: "forming", step: { do: "addSlots", assignments, owners: refsOf(cluster.owners) } };
}

/** A slot that nobody claims goes to the primary that has its keys, else to the one that had it, else to the emptiest. */
export function assignUnownedSlots(cluster: ClusterState): Plan | undefined {
  const unowned = unownedSlots(cluster);
  if (unowned.length === 0) return undefined;
  const primaries = cluster.staying.concat(cluster.leaving.filter(isSlotOwner)).filter(({ isReplica }) => !isReplica);
  const heldBy = ({ node }: Server): SlotRange[] => intersectRanges(rangesOf(node.straySlots ?? []), unowned);
  const holders = cluster.servers.filter((server) => heldBy(server).length > 0);
  const [emptiest] = emptiestFirst(primaries);
  if (cluster.observed.unchangedMs < settleMs || !emptiest)
    return wait("verifying", "SlotsUncovered", `No node claims slots ${formatRanges(unowned)}`);
  if (cluster.owners.some((owner) => losesSlotConflict(owner, cluster.owners))) return resolveSlotConflict(cluster);

  const claim = (server: Server, slots: readonly SlotRange[]): Plan => ({
    stage: "moving",
    step: { do: "claim", node: server.ref, slots, owners: refsOf(cluster.owners) },
  });
  const [holder] = holders;
  if (holder) {
    for (const other of holders.slice(1)) {
      const slots = slotsIn(intersectRanges(heldBy(holder), heldBy(other)));
      if (slots.length > 0)
        return { stage: "moving", step: { do: "finishSlots", from: other.ref, to: holder.ref, slots } };
    }
    // A sole holder takes the empty slots among its own too, so that its ranges stay whole.
    return claim(holder, holders.length === 1 ? unowned : heldBy(holder));
  }
  for (const primary of primaries) {
    const believed = cluster.servers.flatMap(({ peers }) => peers.get(primary.ref.id)?.slots ?? []);
    const slots = intersectRanges(unowned, mergeRanges(believed));
    if (slots.length > 0) return claim(primary, slots);
  }
  return claim(emptiest, unowned);
}

/** No server knows an owner for some slots, and there are no keys that could belong to them. */
function isUnformed(cluster: ClusterState): boolean {
  const unowned = unownedSlots(cluster);
  return (
    unowned.length > 0 &&
    cluster.servers.every(
      (server) =>
        !server.isReplica &&
        (isSlotOwner(server) || server.node.keys === 0) &&
        server.node.members.every(({ slots }) => intersectRanges(slots, unowned).length === 0),
    )
  );
}

function fitsLayout({ servers, owners }: ClusterState, primaries: number): boolean {
  return (
    servers[primaries - 1]?.ref.ordinal === primaries - 1 &&
    owners.every((owner) => isStartOf(initialSlots(owner.ref.ordinal, primaries), owner))
  );
}

/** An owner with keys must have its whole range: were slots taken from it, their keys could still be there. */
function isStartOf([range]: readonly SlotRange[], { slots, node }: Server): boolean {
  const [held] = slots;
  if (!range || !held || slots.length > 1 || held[0] !== range[0]) return false;
  return node.keys > 0 ? held[1] === range[1] : held[1] <= range[1];
}
