import { type ClusterState, isAlone, isOwner, type Server } from "../model/cluster-state.ts";
import type { Plan } from "../model/types.ts";
import { wait } from "./rule.ts";

interface UnreachablePod {
  readonly ordinal: number;
  readonly name: string;
  readonly hasIp: boolean;
}

/** An extra pod that was never used may have taken the room that one of the cluster's own is waiting for. */
export function dropUnusedPods(cluster: ClusterState): Plan | undefined {
  const { goal, observed, servers, owners, wantedSize } = cluster;
  const isShort = unreachablePods(cluster).some(({ ordinal, hasIp }) => ordinal < wantedSize && !hasIp);
  if (!isShort || observed.size <= wantedSize || owners.some(({ isBeingDrained }) => isBeingDrained)) return undefined;
  const last = servers.find(({ ref }) => ref.ordinal === observed.size - 1);
  const isKnown = ({ ref }: Server): boolean =>
    servers.some(({ peers, handshakeIps }) => peers.has(ref.id) || handshakeIps.includes(ref.ip));
  const isUnused = last
    ? isAlone(last) && !isOwner(last) && last.nodeState.keys === 0 && !isKnown(last)
    : goal.isEphemeral && unreachablePods(cluster).at(-1)?.hasIp === false;
  return isUnused ? { stage: "shrinking", step: { do: "resize", size: observed.size - 1 } } : undefined;
}

export function awaitMembers(cluster: ClusterState): Plan | undefined {
  const unreachable = unreachablePods(cluster);
  // When nobody answers, nobody can say whether they are new, but pods that all have addresses should have answered.
  const wereUp =
    cluster.servers.length === 0 ? unreachable.every(({ hasIp }) => hasIp) : cluster.unknownNodes.length > 0;
  if (unreachable.length === 0 || !wereUp) return undefined;
  return wait("pods", "NodesUnreachable", `No answer from ${listed(unreachable)}`);
}

export function growStatefulSet({ observed, wantedSize }: ClusterState): Plan | undefined {
  return observed.size < wantedSize ? { stage: "pods", step: { do: "resize", size: wantedSize } } : undefined;
}

export function awaitNewPods(cluster: ClusterState): Plan | undefined {
  // A leaver that is not running and that nobody knows never joined. Waiting for it would make it impossible to take
  // back a scale-up that found no room.
  // But in the upgrade of a single shard, the extra pod may hold every slot while the only other one has been reset.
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
