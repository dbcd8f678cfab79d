/** An outdated pod is replaced in three steps: its server is reset, the others forget it, and only then it is deleted. */

import {
  type ClusterState,
  freshestFirst,
  isSlotOwner,
  isSynced,
  knowsNoPeers,
  refsOf,
  replicasOf,
  type Server,
} from "../model/cluster-state.ts";
import type { Plan } from "../model/types.ts";
import { forgetStaleMembers } from "./membership.ts";
import { failover } from "./rule.ts";

export function resetForReplacement(servers: readonly Server[]): Plan {
  return { stage: "recycling", step: { do: "reset", nodes: refsOf(servers) } };
}

/** Must come before `meet`, which would add these servers to the cluster again. */
export function replaceEmptyPods(cluster: ClusterState): Plan | undefined {
  const empty = cluster.staying.filter(
    (server) =>
      server.isOutdated &&
      knowsNoPeers(server) &&
      !isSlotOwner(server) &&
      server.node.keys === 0 &&
      !cluster.servers.some(({ peers }) => peers.has(server.ref.id)),
  );
  if (empty.length === 0) return undefined;
  return { stage: "recycling", step: forgetStaleMembers(cluster)?.step ?? { do: "recycle", nodes: refsOf(empty) } };
}

/** One pod at a time, with every updated replica in sync: a shard's replicas, then a failover, then its old primary. */
export function upgradeByFailover(cluster: ClusterState): Plan | undefined {
  const { goal, owners, servers } = cluster;
  if (goal.upgrade !== "Failover") return undefined;
  const shards = owners.map((primary) => {
    const replicas = replicasOf(primary, servers);
    return { primary, replicas, left: [primary, ...replicas].filter(({ isOutdated }) => isOutdated).length };
  });
  const [shard] = shards
    .filter(({ left }) => left > 0)
    .reverse()
    .sort((a, b) => a.left - b.left);
  if (!shard) return undefined;
  const outdated = shard.replicas.filter(({ isOutdated }) => isOutdated);
  const toReplace = outdated.find((replica) => !isSynced(replica)) ?? outdated[0];
  if (toReplace) return resetForReplacement([toReplace]);
  const [replica] = freshestFirst(shard.replicas);
  return replica && failover("failingOver", replica, cluster);
}
