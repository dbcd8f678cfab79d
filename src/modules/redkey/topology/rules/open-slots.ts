/** Rules for slots that an interrupted migration has left importing or migrating. */
import { type ClusterState, losesSlotConflict, namesOf, type Server } from "../model/cluster-state.ts";
import { hasSlot } from "../model/slots.ts";
import type { OpenSlot, Plan } from "../model/types.ts";
import { wait } from "./rule.ts";
import { resolveSlotConflict } from "./slot-coverage.ts";

interface Marker extends OpenSlot {
  readonly server: Server;
}

interface Handoff {
  readonly from: Server;
  readonly to: Server;
  readonly slot: number;
}

export function awaitMigrations({ servers }: ClusterState): Plan | undefined {
  const busy = servers.filter(({ node }) => node.runningMigrations > 0);
  return busy.length > 0 ? wait("moving", "MigrationRunning", `Slots are migrating on ${namesOf(busy)}`) : undefined;
}

/** A move goes forward once its target has keys of the slot, or the slot itself. Keys left behind follow the slot. */
export function finishOpenSlots(cluster: ClusterState): Plan | undefined {
  const handoffs = markersOf(cluster).flatMap((marker) => handoffOf(marker, cluster) ?? []);
  const [first] = handoffs;
  if (!first) return undefined;
  // A primary that has been replaced, and has not heard of it, may still be in the middle of a move.
  const others = cluster.owners.filter((owner) => owner !== first.from && owner !== first.to);
  if (losesSlotConflict(first.from, others) || losesSlotConflict(first.to, others)) return resolveSlotConflict(cluster);
  const slots = handoffs.filter(({ from, to }) => from === first.from && to === first.to).map(({ slot }) => slot);
  return { stage: "moving", step: { do: "finishSlots", from: first.from.ref, to: first.to.ref, slots } };
}

/**
 * Closes targets first, and sources in a later step. A client may write to the target after it was observed. While the
 * source stays open it cannot create a second copy of that key, and the next reconcile finds the key and finishes the
 * move. A closed target accepts no more keys, so that check is final.
 */
export function closeOpenSlots(cluster: ClusterState): Plan | undefined {
  const markers = markersOf(cluster);
  const first = markers.find(({ state }) => state === "importing") ?? markers[0];
  if (!first) return undefined;
  const alike = markers.filter(({ server, state }) => server === first.server && state === first.state);
  return {
    stage: "moving",
    step: { do: "stabilize", nodes: [first.server.ref], slots: alike.map(({ slot }) => slot) },
  };
}

/** A replica refuses SETSLOT, so only a reset clears an open slot that it has inherited. */
export function rebuildMarkedReplica({ staying }: ClusterState): Plan | undefined {
  const replica = staying.find(({ isReplica, node }) => isReplica && node.openSlots.length > 0);
  return replica && { stage: "attaching", step: { do: "reset", nodes: [replica.ref] } };
}

function markersOf({ servers }: ClusterState): Marker[] {
  return servers
    .filter(({ isReplica }) => !isReplica)
    .flatMap((server) => server.node.openSlots.map((open) => ({ ...open, server })));
}

function handoffOf(
  { server, slot, state, peerId, keys }: Marker,
  { owners, servers }: ClusterState,
): Handoff | undefined {
  const owner = owners.find((other) => other !== server && hasSlot(other.slots, slot));
  if (!owner) {
    // A target that was closed, or a replica that took over from it, has keys of the slot but no marker.
    const failoverTarget = servers.find(({ node }) => node.straySlots?.includes(slot));
    return failoverTarget && hasSlot(server.slots, slot) ? { from: server, to: failoverTarget, slot } : undefined;
  }
  if (state === "importing") return keys > 0 ? { from: owner, to: server, slot } : undefined;
  const isUnfinished = hasSlot(server.slots, slot) ? owner.ref.id === peerId : keys > 0;
  return isUnfinished ? { from: server, to: owner, slot } : undefined;
}
