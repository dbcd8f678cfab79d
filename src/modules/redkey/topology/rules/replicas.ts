/** Rules that give each primary its replicas, on other hosts where possible. */
import { type ClusterState, isSlotOwner, isSynced, namesOf, replicasOf, type Server } from "../model/cluster-state.ts";
import type { Plan } from "../model/types.ts";
import { wait } from "./rule.ts";

interface Pair {
  replica: Server;
  readonly primary: Server;
}

interface ReplicaPlacement {
  /** A primary once for each replica that it lacks. */
  readonly missingReplicas: readonly Server[];
  /** Staying servers that own no slot, are not one of the primaries, and are not needed as their replicas. */
  readonly free: readonly Server[];
}

/** A replica keeps its primary where possible, since changing it costs a full sync. */
export function replicaPlacementOf({ goal, staying }: ClusterState, primaries: readonly Server[]): ReplicaPlacement {
  const placed = new Set(primaries);
  const missingReplicas = primaries.flatMap((primary) => {
    const kept = bestFirst(replicasOf(primary, staying), primary).slice(0, goal.replicasPerPrimary);
    for (const replica of kept) placed.add(replica);
    return Array.from({ length: goal.replicasPerPrimary - kept.length }, () => primary);
  });
  return { missingReplicas, free: staying.filter((server) => !isSlotOwner(server) && !placed.has(server)) };
}

/** Free servers fill the gaps in order. */
export function attachReplicas(cluster: ClusterState, primaries = cluster.owners): Plan | undefined {
  const { missingReplicas, free } = replicaPlacementOf(cluster, primaries);
  const pairs = missingReplicas.flatMap((primary, i) => (free[i] ? [{ replica: free[i], primary }] : []));
  if (pairs.length === 0) return undefined;
  spreadOverHosts(pairs);
  return replicate(pairs);
}

/** An outdated replica is not waited for: it may be unable to read what a newer primary sends. */
export function awaitSync({ staying, owners }: ClusterState, primaries = owners): Plan | undefined {
  const replicas = primaries.flatMap((primary) => replicasOf(primary, staying));
  const behind = replicas.filter((server) => !isSynced(server) && !server.isOutdated);
  return behind.length > 0 ? wait("attaching", "ReplicasSyncing", `Waiting for ${namesOf(behind)} to sync`) : undefined;
}

/** Two replicas change shards if that takes one off its primary's host. One swap at a time, as each costs two copies. */
export function spreadReplicas(cluster: ClusterState): Plan | undefined {
  const pairs = pairsIn(cluster);
  for (const pair of pairs) {
    const other = swapPartnerFor(pair, pairs);
    if (other)
      return replicate([
        { replica: pair.replica, primary: other.primary },
        { replica: other.replica, primary: pair.primary },
      ]);
  }
  return undefined;
}

export function colocatedReplicas(cluster: ClusterState): Server[] {
  return pairsIn(cluster).flatMap(({ replica, primary }) => (shareHost(replica, primary) ? [replica] : []));
}

function pairsIn({ owners, servers }: ClusterState): Pair[] {
  return owners.flatMap((primary) => replicasOf(primary, servers).map((replica) => ({ replica, primary })));
}

function replicate(pairs: readonly Pair[]): Plan {
  const refs = pairs.map(({ replica, primary }) => ({ node: replica.ref, primary: primary.ref }));
  return { stage: "attaching", step: { do: "replicate", pairs: refs } };
}

function bestFirst(replicas: readonly Server[], primary: Server): Server[] {
  const penalty = (replica: Server): number =>
    (isSynced(replica) ? 0 : 4) + (replica.isOutdated ? 2 : 0) + (shareHost(replica, primary) ? 1 : 0);
  return replicas.toSorted((a, b) => penalty(a) - penalty(b));
}

function spreadOverHosts(pairs: readonly Pair[]): void {
  for (const pair of pairs) {
    const other = swapPartnerFor(pair, pairs);
    if (other) [pair.replica, other.replica] = [other.replica, pair.replica];
  }
}

/** When no swap helps a pair, every other pair has that host in it too, so no pairing does better. */
function swapPartnerFor(pair: Pair, pairs: readonly Pair[]): Pair | undefined {
  if (!shareHost(pair.replica, pair.primary)) return undefined;
  return pairs.find(({ replica, primary }) => !shareHost(replica, pair.primary) && !shareHost(pair.replica, primary));
}

function shareHost(a: Server, b: Server): boolean {
  return a.host !== undefined && a.host === b.host;
}
