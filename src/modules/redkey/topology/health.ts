import {
  type ClusterState,
  clusterStateOf,
  conflictingSlots,
  replicasOf,
  unownedSlots,
} from "./model/cluster-state.ts";
import { findDisagreement, isFailing } from "./model/gossip.ts";
import { isEvenShare } from "./model/slots.ts";
import type { Goal, ObservedCluster, TopologyHealth } from "./model/types.ts";
import { colocatedReplicas } from "./rules/replicas.ts";

/** An unreachable pod counts as missing: it is not a member and owns no slot. */
export function topologyHealthOf(goal: Goal, observed: ObservedCluster): TopologyHealth {
  const cluster = clusterStateOf(goal, observed);
  const { owners } = cluster;
  return {
    membership: listsExactlyOurPods(cluster),
    slotsCovered: unownedSlots(cluster).length === 0 && conflictingSlots(cluster).length === 0,
    slotsBalanced: owners.length === goal.primaries && owners.every(({ slots }) => isEvenShare(slots, goal.primaries)),
    replicasBalanced: hasWantedLayout(cluster),
    viewsAgree: viewsAgree(cluster),
  };
}

/** The pods of the replicas that one host's failure would take down with their primary. */
export function replicasOnPrimaryHost(goal: Goal, observed: ObservedCluster): string[] {
  return colocatedReplicas(clusterStateOf(goal, observed)).map(({ ref }) => ref.name);
}

function allAnswered({ servers, observed }: ClusterState): boolean {
  return servers.length > 0 && servers.length === observed.size;
}

function listsExactlyOurPods(cluster: ClusterState): boolean {
  const { servers } = cluster;
  return (
    allAnswered(cluster) &&
    servers.every(
      (observer) =>
        observer.node.members.length === servers.length &&
        servers.every(({ ref }) => {
          const entry = observer.peers.get(ref.id);
          return ref === observer.ref || (entry?.ip === ref.ip && !isFailing(entry));
        }),
    )
  );
}

function hasWantedLayout({ goal, servers, owners, wantedSize }: ClusterState): boolean {
  // A pod on a cordoned node stays on as a spare copy, beside the one that has taken over from it.
  if (servers.some(({ isBeingDrained }) => isBeingDrained))
    return (
      owners.length === goal.primaries &&
      owners.every((owner) => replicasOf(owner, servers).length >= goal.replicasPerPrimary)
    );
  const primaries = servers.filter(({ isReplica }) => !isReplica);
  return (
    servers.length === wantedSize &&
    primaries.length === goal.primaries &&
    primaries.every((primary) => replicasOf(primary, servers).length === goal.replicasPerPrimary)
  );
}

function viewsAgree(cluster: ClusterState): boolean {
  const { servers, unknownNodes } = cluster;
  return (
    allAnswered(cluster) &&
    findDisagreement(servers) === undefined &&
    unknownNodes.every(({ slots }) => slots.length === 0) &&
    servers.every(({ node }) => node.openSlots.length === 0)
  );
}
