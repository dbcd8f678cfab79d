/**
 * Plans for a standalone server. It lives in pod 0, and moves to another pod by replication while pod 0 is replaced or
 * evicted. The pod that the Service selects holds the keys; any other is only a copy.
 */
import type { PodRef, PodState, ReplicationLink, Step } from "./model/types.ts";
import { waitStep } from "./model/wait-step.ts";

export interface StandalonePod extends Omit<PodState, "node"> {
  /** Absent if it did not answer. */
  readonly server?: {
    readonly isSyncGated?: boolean;
    readonly isAppendOnly?: boolean;
    readonly isRewriting?: boolean;
    readonly keys?: number;
    readonly replication?: ReplicationLink;
  };
}

export interface Standalone {
  readonly size: number;
  readonly pods: readonly StandalonePod[];
  readonly servingOrdinal: number;
  /** The port of the servers in the pods. */
  readonly port: number;
  /** It persists its keys to a volume. */
  readonly isDurable: boolean;
  /** Its config makes it the replica of a server elsewhere. */
  readonly replicatesExternal: boolean;
  /** Outdated pods are to be replaced. */
  readonly isUpgrading: boolean;
  /** The keys move only for an eviction, and no pod is removed. */
  readonly isRepairOnly?: boolean;
}

export type StandaloneStep =
  | Extract<Step, { do: "resize" | "wait" | "done" }>
  | { readonly do: "serve" | "replace"; readonly pod: PodRef }
  | { readonly do: "promote"; readonly pod: PodRef }
  | { readonly do: "follow"; readonly pod: PodRef; readonly host: string; readonly port: number }
  | { readonly do: "switchOver"; readonly pod: PodRef; readonly to: PodRef };

type ReachablePod = StandalonePod & PodRef & Required<Pick<StandalonePod, "server">>;

export function planStandalone(state: Standalone): StandaloneStep {
  const { size, servingOrdinal, replicatesExternal } = state;
  const [serving, others] = serversIn(state);
  const failoverTarget = standaloneFailoverTarget(state);
  if (failoverTarget) return { do: "serve", pod: failoverTarget };
  if (size <= servingOrdinal) return { do: "resize", size: servingOrdinal + 1 };
  // Remove an unused extra pod, which may be taking the node that pod 0 needs.
  const isUnused = others.length === size - 1 && others.every(({ server }) => server.replication?.copy !== "followed");
  const isUnscheduled = state.pods.some(({ ordinal, ip }) => ordinal === 0 && !ip);
  if (servingOrdinal === 0 && size > 1 && isUnscheduled && isUnused) return { do: "resize", size: 1 };
  if (!serving) return waitStep("WaitingForPods", `pod ${servingOrdinal} to start`);

  const { replication } = serving.server;
  const successor = others.find(({ ip, server }) => ip === replication?.host && !server.replication);
  if (successor && replication?.isSynced) return { do: "serve", pod: successor };
  // No client uses the other pod yet, so an interrupted switchover is undone.
  if (replication && !replication.isSynced && size > 1 && !replicatesExternal) return { do: "promote", pod: serving };
  return state.isRepairOnly && !serving.isBeingDrained ? { do: "done" } : relocate(state, serving, others);
}

/** The pod to switch to, if the serving pod has restarted or gone and another pod has keys that it lacks. */
export function standaloneFailoverTarget(state: Standalone): PodRef | undefined {
  const [serving, others] = serversIn(state);
  const isRunningButUnreachable = state.pods.some(
    ({ ordinal, isRunning }) => ordinal === state.servingOrdinal && isRunning,
  );
  const hasLostKeys = serving
    ? serving.server.isSyncGated && !(state.isDurable && serving.server.isAppendOnly)
    : !isRunningButUnreachable && !state.isDurable;
  if (state.replicatesExternal) return undefined;
  // It has taken over, and the Service has not followed yet, or has been put back by a restore of etcd.
  const successor = others.find(({ server }) => !server.isSyncGated && !server.replication && server.keys);
  if (successor && (hasLostKeys || serving?.server.isSyncGated)) return successor;
  if (!hasLostKeys) return undefined;
  return others.find(({ server: { replication } }) => replication?.copy === "followed" && !replication.isSynced);
}

/** The UIDs of the drained pods that hold no key which the serving pod lacks. */
export function evictableStandalonePods(state: Standalone): string[] {
  const [serving] = serversIn(state);
  const isServing = serving !== undefined && !serving.server.isSyncGated;
  const isFollowed = ({ ip }: StandalonePod): boolean => ip !== undefined && ip === serving?.server.replication?.host;
  const isNeeded = (pod: StandalonePod): boolean =>
    !isServing || pod === serving || isFollowed(pod) || Boolean(serving.isDeleted && !pod.isDeleted);
  return state.pods.filter((pod) => pod.isBeingDrained && !(pod.isRunning && isNeeded(pod))).map(({ uid }) => uid);
}

function relocate(state: Standalone, serving: ReachablePod, others: readonly ReachablePod[]): StandaloneStep {
  const { size, pods, port, isUpgrading } = state;
  const mustBeReplaced = (pod: StandalonePod): boolean =>
    pod.isBeingDrained === true || (isUpgrading && pod.isOutdated);
  const isSettledInPodZero = serving.ordinal === 0 && !mustBeReplaced(serving);
  if (isSettledInPodZero && size > 1) return { do: "resize", size: 1 };
  if (isSettledInPodZero) return pods.length > 1 ? waitStep("PodsTerminating", "the extra pod to go") : { do: "done" };

  const outdated = others.find((pod) => mustBeReplaced(pod) && !pod.isBeingDrained);
  if (outdated) return { do: "replace", pod: outdated };
  const target =
    others.find((pod) => !mustBeReplaced(pod) && (pod.ordinal === 0 || mustBeReplaced(serving))) ??
    others.find((pod) => serving.isDeleted && !pod.isDeleted);
  if (!target) {
    const blockedByVolume = mustBeReplaced(serving) ? pods.filter(({ isBlockedByVolume }) => isBlockedByVolume) : [];
    const isComing = 1 + others.length + blockedByVolume.length < size;
    if (isComing) return waitStep("WaitingForPods", `a pod to take the keys of ${serving.name}`);
    if (mustBeReplaced(serving)) return { do: "resize", size: size + 1 };
    // Pod 0 is on a cordoned node and may go at any time. The keys stay where they are until it has.
    const outdatedNames = others.flatMap(({ name, isOutdated }) => (isUpgrading && isOutdated ? [name] : []));
    return outdatedNames.length > 0
      ? waitStep("Evacuating", `${outdatedNames.join(", ")} to be evicted`)
      : { do: "done" };
  }
  const source = serving.server.replication ?? { host: serving.ip, port };
  const { replication } = target.server;
  if (replication?.host !== source.host) return { do: "follow", pod: target, host: source.host, port: source.port };
  if (!replication.isSynced) return waitStep("ReplicasSyncing", `${target.name} to sync`);
  if (state.isDurable && target.server.isRewriting)
    return waitStep("ReplicasSyncing", `${target.name} to write its append-only file`);
  return serving.server.replication ? { do: "serve", pod: target } : { do: "switchOver", pod: serving, to: target };
}

function serversIn({
  pods,
  size,
  servingOrdinal,
}: Standalone): [serving: ReachablePod | undefined, others: ReachablePod[]] {
  const all = pods.filter(
    (pod): pod is ReachablePod => pod.ordinal < size && !pod.isTerminating && Boolean(pod.server && pod.ip),
  );
  return [
    all.find(({ ordinal }) => ordinal === servingOrdinal),
    all.filter(({ ordinal }) => ordinal !== servingOrdinal),
  ];
}
