/** Rules for drains: move primaries off pods that are to be evicted, and say which of those pods may go. */

import {
  type ClusterState,
  clusterStateOf,
  conflictingSlots,
  isSlotOwner,
  isSynced,
  knowsNoPeers,
  namesOf,
  ownsSlots,
  refsOf,
  replicasOf,
  type Server,
  unownedSlots,
} from "../model/cluster-state.ts";
import { findDisagreement } from "../model/gossip.ts";
import type { Goal, ObservedCluster, Plan } from "../model/types.ts";
import { canVote } from "./lost-primaries.ts";
import { failover, wait } from "./rule.ts";

/** A pod that is being replaced is given this long to come back before an extra one is made. */
const replacementMs = 15_000;

/**
 * It does not wait for the other pods to answer, since one that the same drain evicted may be unschedulable until the
 * drain ends. It never returns a wait, which would block the repairs that it may depend on.
 */
export function evacuate(cluster: ClusterState): Plan | undefined {
  return evacuationSteps(cluster).find(({ step }) => step.do !== "wait");
}

/** Scales the StatefulSet back up if a manual scale-down removed a slot owner, which no other rule would see. */
export function scaleBackToDeletedOwners({ observed }: ClusterState): Plan | undefined {
  const last = observed.pods.findLast((pod) => pod.isDeleted && !pod.isTerminating && ownsSlots(pod.node));
  const size = (last?.ordinal ?? -1) + 1;
  return size > observed.size ? { stage: "pods", step: { do: "resize", size } } : undefined;
}

export function awaitEvacuation(cluster: ClusterState): Plan | undefined {
  return evacuationSteps(cluster)[0];
}

function evacuationSteps(cluster: ClusterState): Plan[] {
  const drainedPrimaries = cluster.owners.filter(({ isBeingDrained }) => isBeingDrained);
  if (drainedPrimaries.length === 0 || !hasNoSlotsInMotion(cluster) || !canVote(cluster)) return [];
  // An outdated replica may be unable to read what a newer primary sends.
  const failoverTargetsOf = (owner: Server): Server[] => {
    const able = replicasOf(owner, cluster.servers).filter(
      (replica) => isSynced(replica) || !replica.isOutdated || owner.isOutdated,
    );
    const staying = able.filter(({ isBeingDrained }) => !isBeingDrained);
    return staying.length === 0 && owner.isDeleted ? able.filter(({ isDeleted }) => !isDeleted) : staying;
  };
  const withoutReplica = drainedPrimaries.filter((owner) => failoverTargetsOf(owner).length === 0);
  const spares = sparesIn(cluster);
  const targets = drainedPrimaries.flatMap(failoverTargetsOf);
  const pending =
    targets.length > 0 ? `${namesOf(targets)} to sync` : `a pod to take the keys of ${namesOf(withoutReplica)}`;
  return [
    ...targets.filter(isSynced).map((target) => failOverTo(target, cluster)),
    ...withoutReplica.flatMap((owner, index) => (spares[index] ? [replicateOnSpare(owner, spares[index])] : [])),
    ...addPods(withoutReplica.length - spares.length, cluster),
    wait("attaching", targets.length > 0 ? "ReplicasSyncing" : "WaitingForPods", `Waiting for ${pending}`),
  ];
}

/** The UIDs of the drained pods that hold no key which a primary in another pod lacks. */
export function evictablePods(goal: Goal, observed: ObservedCluster): string[] {
  const cluster = clusterStateOf(goal, observed);
  const allSlotsServed = unownedSlots(cluster).length === 0 && cluster.owners.every(({ node }) => !node.isSyncGated);
  const isSafeToRemove = ({ uid, isRunning }: ObservedCluster["pods"][number]): boolean => {
    const server = cluster.servers.find(({ ref }) => ref.uid === uid);
    if (server === undefined && !isRunning) return true;
    if (!hasNoSlotsInMotion(cluster)) return false;
    if (server === undefined) return allSlotsServed;
    const primary = cluster.owners.find(({ ref }) => ref.id === server.primaryId);
    if (primary) return !primary.node.isSyncGated && (!primary.isDeleted || server.isDeleted);
    return !isSlotOwner(server) && (server.node.keys === 0 || (server.isReplica && allSlotsServed));
  };
  return observed.pods.filter((pod) => pod.isBeingDrained && isSafeToRemove(pod)).map(({ uid }) => uid);
}

/** While a slot is changing hands, its keys may be on either side. */
export function hasNoSlotsInMotion(cluster: ClusterState): boolean {
  return (
    cluster.servers.every(({ node, isReplica }) => isReplica || node.openSlots.length + node.runningMigrations === 0) &&
    conflictingSlots(cluster).length === 0
  );
}

/** Empty servers that no shard needs. One that started from a reused volume counts only once it is reset. */
function sparesIn({ servers, owners }: ClusterState): Server[] {
  return servers.filter(
    (server) =>
      !server.isBeingDrained &&
      !server.isOutdated &&
      !isSlotOwner(server) &&
      server.node.keys === 0 &&
      (server.isReplica
        ? servers.some((other) => other.ref.id === server.primaryId && !isSlotOwner(other))
        : replicasOf(server, servers).length === 0) &&
      (knowsNoPeers(server) || owners.some((owner) => isKnownTo(owner, server) || isInHandshakeWith(owner, server))),
  );
}

function replicateOnSpare(owner: Server, spare: Server): Plan {
  const primary = spare.peers.get(owner.ref.id);
  if (!isKnownTo(owner, spare)) return meetStep(owner, [spare]);
  if (!primary?.flags.includes("master")) return meetStep(spare, [owner]);
  return { stage: "attaching", step: { do: "replicate", pairs: [{ node: spare.ref, primary: owner.ref }] } };
}

/** The slot owners vote on a failover, so each must first know the target as a replica. */
function failOverTo(target: Server, cluster: ClusterState): Plan {
  const { owners } = cluster;
  const unacquainted = owners.filter((owner) => !isKnownTo(target, owner) || !isKnownTo(owner, target));
  if (unacquainted.length > 0) return meetStep(target, unacquainted);
  const disagreement = findDisagreement([target, ...owners]);
  if (disagreement) return wait("failingOver", "ViewsDisagree", `Waiting for gossip: ${disagreement}`);
  return failover("failingOver", target, cluster);
}

function meetStep(observer: Server, others: readonly Server[]): Plan {
  const unmet = others.filter((other) => !isInHandshakeWith(observer, other));
  if (unmet.length === 0) return wait("meeting", "NodesMeeting", `${observer.ref.name} is meeting ${namesOf(others)}`);
  return { stage: "meeting", step: { do: "meet", node: observer.ref, others: refsOf(unmet) } };
}

function addPods(lacking: number, { observed, servers, wantedSize, isRolling, goal }: ClusterState): Plan[] {
  const firstExtra = isRolling ? goal.primaries * (1 + goal.replicasPerPrimary) : wantedSize;
  const isComing = (ordinal: number): boolean => {
    const server = servers.find(({ ref }) => ref.ordinal === ordinal);
    if (observed.pods.some((pod) => pod.ordinal === ordinal && pod.isBlockedByVolume)) return false;
    const willBeReplaced = server === undefined || (server.isBeingDrained && !isSlotOwner(server));
    return (server === undefined && ordinal >= firstExtra) || (willBeReplaced && observed.unchangedMs < replacementMs);
  };
  const missing = lacking - Array.from({ length: observed.size }, (_, ordinal) => ordinal).filter(isComing).length;
  return missing > 0 ? [{ stage: "pods", step: { do: "resize", size: observed.size + missing } }] : [];
}

function isKnownTo(observer: Server, { ref }: Server): boolean {
  return observer.peers.get(ref.id)?.ip === ref.ip;
}

function isInHandshakeWith(observer: Server, { ref }: Server): boolean {
  return observer.handshakeIps.includes(ref.ip);
}
