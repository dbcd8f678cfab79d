/** Rules that grow the StatefulSet and wait for its pods. */
import { type ClusterState, isSlotOwner, knowsNoPeers, type Server } from "../model/cluster-state.ts";
import type { Plan } from "../model/types.ts";
import { wait } from "./rule.ts";

interface UnreachablePod {
  readonly ordinal: number;
  readonly name: string;
  readonly hasIp: boolean;
}

/** Removes an unused extra pod, which may be taking the node that one of the cluster's own pods needs. */
export function dropUnusedPods(cluster: ClusterState): Plan | undefined {
  const { goal, observed, servers, owners, wantedSize } = cluster;
  const isShort = unreachablePods(cluster).some(({ ordinal, hasIp }) => ordinal < wantedSize && !hasIp);
  if (!isShort || observed.size <= wantedSize || owners.some(({ isBeingDrained }) => isBeingDrained)) return undefined;
  const last = servers.find(({ ref }) => ref.ordinal === observed.size - 1);
  const isKnown = ({ ref }: Server): boolean =>
    servers.some(({ peers, handshakeIps }) => peers.has(ref.id) || handshakeIps.includes(ref.ip));
  const isUnused = last
    ? knowsNoPeers(last) && !isSlotOwner(last) && last.node.keys === 0 && !isKnown(last)
    : goal.isEphemeral && unreachablePods(cluster).at(-1)?.hasIp === false;
  return isUnused ? { stage: "shrinking", step: { do: "resize", size: observed.size - 1 } } : undefined;
}

export function awaitMembers(cluster: ClusterState): Plan | undefined {
  const unreachable = unreachablePods(cluster);
  // With no answer at all, assume that the pods are members if they all have addresses.
  const wereUp =
    cluster.servers.length === 0 ? unreachable.every(({ hasIp }) => hasIp) : cluster.unknownNodes.length > 0;
  if (unreachable.length === 0 || !wereUp) return undefined;
  return wait("pods", "NodesUnreachable", `No answer from ${listed(unreachable)}`);
}

export function growStatefulSet({ observed, wantedSize }: ClusterState): Plan | undefined {
  return observed.size < wantedSize ? { stage: "pods", step: { do: "resize", size: wantedSize } } : undefined;
}

export function awaitNewPods(cluster: ClusterState): Plan | undefined {
  // A surplus pod that never started is not awaited, or a scale-up that found no room could not be undone. The
  // exception is the upgrade of a single shard, where the extra pod may hold every slot.
  const mayHoldAll = cluster.goal.upgrade !== undefined && !cluster.goal.isEphemeral && cluster.owners.length === 0;
  const awaited = unreachablePods(cluster).filter(
    ({ ordinal, hasIp }) => ordinal < cluster.wantedSize || hasIp || mayHoldAll,
  );
  return awaited.length > 0 ? wait("pods", "WaitingForPods", `Waiting for ${listed(awaited)} to start`) : undefined;
}

function unreachablePods({ observed, servers }: ClusterState): UnreachablePod[] {
  const answered = new Set(servers.map(({ ref }) => ref.ordinal));
  return Array.from({ length: observed.size }, (_, ordinal) => ordinal)
    .filter((ordinal) => !answered.has(ordinal))
    .map((ordinal) => {
      const pod = observed.pods.find((candidate) => candidate.ordinal === ordinal);
      return { ordinal, name: pod?.name ?? `pod ${ordinal}`, hasIp: Boolean(pod?.ip) };
    });
}

function listed(pods: readonly UnreachablePod[]): string {
  const names = pods.slice(0, 5).map(({ name }) => name);
  return names.join(", ") + (pods.length > names.length ? ` and ${pods.length - names.length} more` : "");
}
