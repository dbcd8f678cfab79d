/** The planner for `mode: replication`. It is pure and remembers nothing, so any step may be cut short. */

import { waitStep } from "../model/wait-step.ts";
import { electPrimary } from "./election.ts";
import {
  type GroupPod,
  type GroupServer,
  type GroupStep,
  groupServers,
  isInSyncWith,
  primaryOf,
  type Release,
  type ReplicaLabel,
  type ReplicationGroup,
} from "./group.ts";

/**
 * By default kube-proxy updates a node at most once a second. If it has just done so for another change of these pods,
 * clients would wait that long for the new primary.
 */
const quietMs = 1300;

export function planReplication(group: ReplicationGroup): GroupStep {
  const { size, servingOrdinal } = group;
  if (size <= servingOrdinal) return { do: "resize", size: servingOrdinal + 1 };
  const primary = primaryOf(group);
  if (primary === undefined) return electPrimary(group);
  const others = groupServers(group).filter((pod) => pod !== primary);
  const strays = others.filter(({ server }) => server.replication?.host !== primary.ip && !server.isLoading);
  if (strays.length > 0) return { do: "follow", pods: strays, primary };
  const labelling = updateLabels(group, primary);
  if (labelling) return labelling;
  if (primary.isTerminating) return waitStep("PodsTerminating", `${primary.name} to stop`);
  if (primary.isBeingDrained) return evacuate(group, primary, others);
  return group.isRepairOnly ? { do: "done" } : scaleAndUpgrade(group, primary, others);
}

/** The UIDs of the drained pods that hold no key which the primary lacks, and that it does not need for its writes. */
export function evictableGroupPods(group: ReplicationGroup): string[] {
  const primary = primaryOf(group);
  const hasLabels = group.pods.some(({ label }) => label);
  const isNeeded = (pod: GroupPod): boolean =>
    primary === undefined ||
    pod === primary ||
    (pod.label !== undefined && !pod.isCordoned) ||
    (primary.server.isFenced && !hasLabels && !group.keepsFence) ||
    Boolean(primary.isDeleted && !pod.isDeleted);
  return group.pods.filter((pod) => pod.isBeingDrained && !(pod.isRunning && isNeeded(pod))).map(({ uid }) => uid);
}

/** Keeps the labels and the fence in the order that `ReplicationGroup` promises. */
function updateLabels(group: ReplicationGroup, primary: GroupServer): GroupStep | undefined {
  const labelOf = (pod: GroupPod): string | undefined => {
    // One that only Keelson cannot reach still confirms writes, so an election must wait for it.
    if (pod.server === undefined)
      return pod.isRunning && primary.server.replicaIps.includes(pod.ip ?? "") ? pod.label : undefined;
    if ((pod.isBeingDrained && !pod.isCordoned) || pod.isTerminating || !isInSyncWith(primary, pod)) return undefined;
    return pod.label === "readable" || !group.isSwitching ? "readable" : "standby";
  };
  const needsFence = group.pods.some(labelOf);
  if (needsFence && !primary.server.isFenced) return { do: "fence", pod: primary };
  const labels = group.pods
    .filter((pod) => pod.label !== labelOf(pod))
    .map((pod) => [pod, labelOf(pod) as ReplicaLabel | undefined] as const)
    .sort(([, left], [, right]) => Number(left === undefined) - Number(right === undefined));
  const unfence = !needsFence && primary.server.isFenced && !group.keepsFence ? primary : undefined;
  return labels.length > 0 || unfence ? { do: "label", labels, unfence } : undefined;
}

function evacuate(group: ReplicationGroup, primary: GroupServer, others: readonly GroupServer[]): GroupStep {
  // An outdated replica may be unable to read what a newer primary sends.
  const able = others.filter((pod) => isInSyncWith(primary, pod) || !pod.isOutdated || primary.isOutdated);
  const staying = able.filter(({ isBeingDrained }) => !isBeingDrained);
  const targets = staying.length === 0 && primary.isDeleted ? able.filter(({ isDeleted }) => !isDeleted) : staying;
  if (targets.length > 0) return switchOver(group, primary, targets);
  const blocked = group.pods.filter(({ isBlockedByVolume }) => isBlockedByVolume);
  const isComing = 1 + others.length + blocked.length < group.size;
  return isComing
    ? waitStep("WaitingForPods", `a pod to take the keys of ${primary.name}`)
    : { do: "resize", size: group.size + 1 };
}

/** Replicas are replaced one at a time, and the primary last. A rolling upgrade adds a pod, so no copy is ever missing. */
function scaleAndUpgrade(group: ReplicationGroup, primary: GroupServer, others: readonly GroupServer[]): GroupStep {
  const { size, pods, replicas, upgrade } = group;
  const isOld = ({ isOutdated }: GroupPod): boolean => isOutdated && upgrade !== undefined;
  const isRolling = upgrade === "RollingNPlusOne" && pods.some((pod) => isOld(pod) && pod.ordinal <= replicas);
  const wantedSize = 1 + replicas + Number(isRolling);
  if (size < wantedSize) return { do: "resize", size: wantedSize };
  const staying = others.filter(({ ordinal }) => ordinal < wantedSize);
  const isPrimaryStaying = primary.ordinal < wantedSize;
  if (staying.length + Number(isPrimaryStaying) < wantedSize)
    return waitStep("WaitingForPods", "every replica to start");
  const behind = staying.find((pod) => !isOld(pod) && !isInSyncWith(primary, pod));
  if (behind) return waitStep("ReplicasSyncing", `${behind.name} to sync`);
  const outdated = staying.findLast((pod) => isOld(pod) && !pod.isBeingDrained);
  if (outdated) return { do: "replace", pod: outdated, release: releaseOf([outdated], group, primary) };
  const drainedOld = staying.find(isOld);
  if (drainedOld) return waitStep("Evacuating", `${drainedOld.name} to be evicted`);
  if (isOld(primary) || !isPrimaryStaying) {
    const targets = staying.filter(({ isBeingDrained }) => !isBeingDrained);
    if (targets.length > 0) return switchOver(group, primary, targets);
    // The pods that should hold the keys are on cordoned nodes, and may go at any time.
    return isOld(primary) ? waitStep("Evacuating", "the replicas to be evicted") : { do: "done" };
  }
  const leaving = pods.filter(({ ordinal }) => ordinal >= wantedSize);
  if (size > wantedSize) return { do: "resize", size: wantedSize, release: releaseOf(leaving, group, primary) };
  if (leaving.length > 0) return waitStep("PodsTerminating", "the extra pods to go");
  return pods.some(({ label }) => label === "standby") ? waitStep("SwitchingOver", "clients to move") : { do: "done" };
}

function switchOver(group: ReplicationGroup, primary: GroupServer, targets: readonly GroupServer[]): GroupStep {
  // After a full sync, a restart would bring back the earlier keys until the append-only file has been rewritten.
  const ready = targets.filter((pod) => isInSyncWith(primary, pod) && !(group.isDurable && pod.server.isRewriting));
  const to = ready.find(({ isOutdated }) => !isOutdated) ?? ready[0];
  const names = targets.map(({ name }) => name).join(" or ");
  if (to === undefined) return waitStep("ReplicasSyncing", `${names} to sync`);
  return group.unchangedMs < quietMs
    ? waitStep("SwitchingOver", "the Services to settle")
    : { do: "switchOver", pod: primary, to };
}

function releaseOf(
  leaving: readonly GroupPod[],
  { pods, keepsFence }: ReplicationGroup,
  primary: GroupServer,
): Release {
  const isLast = pods.every((pod) => !pod.label || leaving.includes(pod));
  const unfence = isLast && primary.server.isFenced && !keepsFence ? primary : undefined;
  return { unlabel: leaving.filter(({ label }) => label), unfence };
}
