/** Rules that choose the primaries and move slots between them. */
import { type ClusterState, isSlotOwner, isSynced, namesOf, replicasOf, type Server } from "../model/cluster-state.ts";
import { balance, countSlots, isEvenShare } from "../model/slots.ts";
import type { Move, Plan } from "../model/types.ts";
import { failover, refuse, wait } from "./rule.ts";

/** Waits while a primary without slots holds keys. They are being deleted after a move, or exist nowhere else. */
export function awaitKeyDeletion({ servers }: ClusterState): Plan | undefined {
  const nonEmpty = servers.filter((server) => !server.isReplica && !isSlotOwner(server) && server.node.keys > 0);
  if (nonEmpty.length === 0) return undefined;
  const problem = `Keys remain on ${namesOf(nonEmpty)}, with no slots`;
  return wait("moving", "KeysWithoutSlots", `${problem}; if this lasts, move or delete them`);
}

/** If the primary of a shard that stays is in a leaving pod, the shard fails over and keeps its slots. */
export function failOverLeavingPrimaries(cluster: ClusterState): Plan | undefined {
  const leavingPrimaries = keptOwners(cluster).filter((owner) => cluster.leaving.includes(owner));
  // Shards that already have a staying replica go first, so that it is not reassigned to another shard.
  const candidates = leavingPrimaries.flatMap((primary) => replicasOf(primary, cluster.staying));
  const ready = candidates.find(isSynced);
  if (ready) return failover("moving", ready, cluster);
  if (candidates.length > 0)
    return wait("moving", "ReplicasSyncing", `Waiting for ${namesOf(candidates)} to sync and take over`);
  const [primary] = leavingPrimaries;
  const [spare] = spares(cluster);
  if (!primary || !spare) return undefined;
  return { stage: "moving", step: { do: "replicate", pairs: [{ node: spare.ref, primary: primary.ref }] } };
}

/** When too few empty primaries are at hand, a replica has to become one, and only a reset does that. */
export function freeReplica(cluster: ClusterState): Plan | undefined {
  const replica = wantedPrimaries(cluster).find(({ isReplica }) => isReplica);
  return replica && { stage: "meeting", step: { do: "reset", nodes: [replica.ref] } };
}

/** Shards that are healthy as they are keep their slots, so a change of replicas alone moves none. */
export function moveSlots(cluster: ClusterState): Plan | undefined {
  const { goal, owners } = cluster;
  if (owners.length === goal.primaries && owners.every(({ slots }) => isEvenShare(slots, goal.primaries))) {
    return undefined;
  }
  const wanted = wantedPrimaries(cluster);
  const shards = cluster.servers.filter((server) => isSlotOwner(server) || wanted.includes(server));
  const transfers = balance(
    shards.map(({ slots }) => slots),
    shards.map((shard) => wanted.includes(shard)),
  );
  const moves = transfers.flatMap(({ from, to, slots }) => {
    const [source, target] = [shards[from], shards[to]];
    return source && target ? [{ from: source.ref, to: target.ref, slots }] : [];
  });
  return moves.length > 0 ? moveIfItFits(moves, shards) : undefined;
}

/** `slack`: by what factor a target may seem to exceed its maxmemory. */
export function moveIfItFits(moves: readonly Move[], shards: readonly Server[], slack = 1): Plan {
  for (const { ref, node } of shards) {
    const incomingBytes = moves.filter(({ to }) => to === ref).reduce((sum, move) => sum + bytesOf(move, shards), 0);
    const neededBytes = node.usedBytes + incomingBytes;
    if (node.maxmemoryBytes === 0 || incomingBytes === 0 || neededBytes <= node.maxmemoryBytes * slack) continue;
    const needed = `${ref.name} would need about ${Math.ceil(neededBytes / 2 ** 20)} MiB for its new slots`;
    const limit = `its maxmemory is ${Math.floor(node.maxmemoryBytes / 2 ** 20)} MiB`;
    return refuse(
      "moving",
      "InsufficientMemory",
      `${needed}, but ${limit}; raise the memory limit, maxmemory or spec.primaries`,
    );
  }
  return { stage: "moving", step: { do: "move", moves } };
}

/** An estimate: it takes a source's memory to be spread evenly over its slots. */
function bytesOf(move: Move, shards: readonly Server[]): number {
  const source = shards.find(({ ref }) => ref === move.from);
  if (!source || source.node.keys === 0) return 0;
  return ((source.node.dataBytes ?? source.node.usedBytes) * countSlots(move.slots)) / countSlots(source.slots);
}

/** The lowest ordinals. Moves do not change ordinals and a failover only lowers them, so the choice is stable. */
function keptOwners({ owners, goal }: ClusterState): Server[] {
  return owners.slice(0, goal.primaries);
}

function wantedPrimaries(cluster: ClusterState): Server[] {
  return [...keptOwners(cluster), ...spares(cluster)].slice(0, cluster.goal.primaries);
}

/** Staying servers without slots, cheapest to reuse first: empty primaries, then replicas of shards with the most. */
function spares({ staying, servers, owners }: ClusterState): Server[] {
  const removalCost = (server: Server): number => {
    if (!server.isReplica) return -2;
    const primary = owners.find(({ ref }) => ref.id === server.primaryId);
    return primary && isSynced(server) ? 1 / replicasOf(primary, servers).filter(isSynced).length : -1;
  };
  return staying.filter((server) => !isSlotOwner(server)).sort((a, b) => removalCost(a) - removalCost(b));
}
