import { isOwner, isSynced, namesOf, replicasOf, type Server, type Survey } from "../model/cluster-state.ts";
import { balance, countSlots, isEvenShare } from "../model/slots.ts";
import type { Move, Plan } from "../model/types.ts";
import { failover, refuse, wait } from "./rule.ts";

/** With every slot owned and closed, such keys are being deleted after a move, or else they exist nowhere else. */
export function awaitEmptied({ servers }: Survey): Plan | undefined {
  const laden = servers.filter((server) => !server.isReplica && !isOwner(server) && server.view.keys > 0);
  if (laden.length === 0) return undefined;
  const problem = `Keys remain on ${namesOf(laden)}, with no slots`;
  return wait("moving", "KeysWithoutSlots", `${problem}; if this lasts, move or delete them`);
}

/** A shard that stays changes its leader, not its slots. */
export function handOver(cluster: Survey): Plan | undefined {
  const leaders = keptOwners(cluster).filter((owner) => cluster.leaving.includes(owner));
  // Shards that have an heir go first, so that no heir is taken away to serve another shard.
  const heirs = leaders.flatMap((leader) => replicasOf(leader, cluster.staying));
  const ready = heirs.find(isSynced);
  if (ready) return failover("moving", ready, cluster);
  if (heirs.length > 0) return wait("moving", "ReplicasSyncing", `Waiting for ${namesOf(heirs)} to sync and take over`);
  const [leader] = leaders;
  const [spare] = spares(cluster);
  if (!leader || !spare) return undefined;
  return { stage: "moving", step: { do: "replicate", pairs: [{ node: spare.ref, primary: leader.ref }] } };
}

/** When too few empty primaries are at hand, a replica has to become one, and only a reset does that. */
export function freeReplica(cluster: Survey): Plan | undefined {
  const replica = wantedPrimaries(cluster).find(({ isReplica }) => isReplica);
  return replica && { stage: "meeting", step: { do: "reset", nodes: [replica.ref] } };
}

/** Shards that are healthy as they are keep their slots, so a change of replicas alone moves none. */
export function moveSlots(cluster: Survey): Plan | undefined {
  const { goal, owners } = cluster;
  if (owners.length === goal.primaries && owners.every(({ slots }) => isEvenShare(slots, goal.primaries))) {
    return undefined;
  }
  const wanted = wantedPrimaries(cluster);
  const shards = cluster.servers.filter((server) => isOwner(server) || wanted.includes(server));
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
  for (const { ref, view } of shards) {
    const incomingBytes = moves.filter(({ to }) => to === ref).reduce((sum, move) => sum + bytesOf(move, shards), 0);
    const neededBytes = view.usedBytes + incomingBytes;
    if (view.maxBytes === 0 || incomingBytes === 0 || neededBytes <= view.maxBytes * slack) continue;
    const needed = `${ref.name} would need about ${Math.ceil(neededBytes / 2 ** 20)} MiB for its new slots`;
    const limit = `its maxmemory is ${Math.floor(view.maxBytes / 2 ** 20)} MiB`;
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
  if (!source || source.view.keys === 0) return 0;
  return ((source.view.dataBytes ?? source.view.usedBytes) * countSlots(move.slots)) / countSlots(source.slots);
}

/** Chosen by ordinal: moves leave that alone and a handover only lowers it, so the choice holds from step to step. */
function keptOwners({ owners, goal }: Survey): Server[] {
  return owners.slice(0, goal.primaries);
}

function wantedPrimaries(cluster: Survey): Server[] {
  return [...keptOwners(cluster), ...spares(cluster)].slice(0, cluster.goal.primaries);
}

/** Servers that stay and own nothing, least missed first: empty primaries, then replicas of the best-copied shards. */
function spares({ staying, servers, owners }: Survey): Server[] {
  const worth = (server: Server): number => {
    if (!server.isReplica) return -2;
    const primary = owners.find(({ ref }) => ref.id === server.primaryId);
    return primary && isSynced(server) ? 1 / replicasOf(primary, servers).filter(isSynced).length : -1;
  };
  return staying.filter((server) => !isOwner(server)).sort((a, b) => worth(a) - worth(b));
}
