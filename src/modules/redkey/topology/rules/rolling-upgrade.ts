/**
 * Rolling N+1: each outdated shard is drained into an empty, updated one. Its pods are then replaced, and become the
 * next empty shard. The roles are read from the servers at each step.
 */

import { type ClusterState, emptiestFirst, isSlotOwner, replicasOf, type Server } from "../model/cluster-state.ts";
import { isEvenShare } from "../model/slots.ts";
import type { Plan } from "../model/types.ts";
import { rebuildMarkedReplica } from "./open-slots.ts";
import { resetForReplacement } from "./pod-replacement.ts";
import { attachReplicas, awaitSync, replicaPlacementOf } from "./replicas.ts";
import { moveIfItFits } from "./resharding.ts";

export function rollingUpgrade(cluster: ClusterState): Plan | undefined {
  if (!cluster.isRolling) return undefined;
  const { goal, observed, owners, servers } = cluster;
  const toReplace = replicaPlacementOf(cluster, owners).free.filter(({ isOutdated }) => isOutdated);
  if (toReplace.length > 0) return resetForReplacement(toReplace);

  const updated = owners.filter(({ isOutdated }) => !isOutdated);
  // Only a failover that nobody planned leaves an updated primary with an outdated replica.
  const leftover = updated.flatMap((owner) => replicasOf(owner, servers)).find(({ isOutdated }) => isOutdated);
  if (leftover) return attachReplicas(cluster) ?? awaitSync(cluster) ?? resetForReplacement([leftover]);

  // One that is partly drained is finished first.
  const hasEvenShare = ({ slots }: Server): number => Number(isEvenShare(slots, goal.primaries));
  const outdated = owners.filter(({ isOutdated }) => isOutdated).reverse();
  const [source] =
    owners.length > goal.primaries ? outdated.sort((a, b) => hasEvenShare(a) - hasEvenShare(b)) : outdated;
  if (!source) return undefined;
  const [filling] = owners.length > goal.primaries ? emptiestFirst(updated) : [];
  // An abandoned upgrade may have left its own extra shard in use, so count from the current owners.
  const size = (owners.length + (filling ? 0 : 1)) * (1 + goal.replicasPerPrimary);
  if (size > observed.size) return { stage: "pods", step: { do: "resize", size } };
  return drain(cluster, source, filling);
}

/** If the extra shard has a replica that stays, or its slots belong on several shards, it leaves as in any scale-down. */
export function drainExtraShard(cluster: ClusterState): Plan | undefined {
  const { goal, owners, leaving, staying } = cluster;
  const extra = leaving.find(isSlotOwner);
  if (goal.upgrade !== "RollingNPlusOne" || !extra || replicasOf(extra, staying).length > 0) return undefined;
  if (owners.length === goal.primaries) return drain(cluster, extra, undefined);
  const [filling] = emptiestFirst(staying.filter(isSlotOwner));
  const isResumed = filling && isEvenShare([...filling.slots, ...extra.slots], goal.primaries);
  return isResumed && owners.length === goal.primaries + 1 ? drain(cluster, extra, filling) : undefined;
}

/** The target gets its replicas first, so that no key is ever in fewer copies than before. */
function drain(cluster: ClusterState, source: Server, filling: Server | undefined): Plan | undefined {
  const owners = cluster.staying.filter(isSlotOwner);
  const readiness = (server: Server): number => (server.isReplica ? -1 : replicasOf(server, cluster.staying).length);
  const target = filling ?? replicaPlacementOf(cluster, owners).free.toSorted((a, b) => readiness(b) - readiness(a))[0];
  if (!target) return undefined;
  if (target.isReplica) return { stage: "meeting", step: { do: "reset", nodes: [target.ref] } };
  const primaries = filling ? owners : [...owners, target];
  const moves = [{ from: source.ref, to: target.ref, slots: source.slots }];
  // One shard fits in a server with the same maxmemory, even if the estimate for a full one says otherwise. The slack
  // is limited unless the target evicts, since clients may have filled it meanwhile.
  const isOneShard = !filling || isEvenShare([...source.slots, ...filling.slots], cluster.goal.primaries);
  const fitsAsBefore =
    isOneShard && source.node.maxmemoryBytes > 0 && target.node.maxmemoryBytes >= source.node.maxmemoryBytes;
  const slack = !fitsAsBefore ? 1 : target.node.evicts ? Number.POSITIVE_INFINITY : 1.1;
  return (
    attachReplicas(cluster, primaries) ??
    rebuildMarkedReplica(cluster) ??
    awaitSync(cluster, primaries) ??
    moveIfItFits(moves, [source, target], slack)
  );
}
