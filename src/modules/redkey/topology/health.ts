import { contestedSlots, replicasOf, type Survey, survey, unownedSlots } from "./model/cluster-state.ts";
import { findDisagreement, isFailing } from "./model/gossip.ts";
import { isEvenShare } from "./model/slots.ts";
import type { Goal, Health, Observed } from "./model/types.ts";
import { replicasBesideTheirPrimary } from "./rules/replicas.ts";

/** A pod that does not answer counts for nothing: it is no member, owns no slot and agrees with nobody. */
export function healthOf(goal: Goal, observed: Observed): Health {
  const cluster = survey(goal, observed);
  const { owners } = cluster;
  return {
    membership: listsExactlyOurPods(cluster),
    slotsCovered: unownedSlots(cluster).length === 0 && contestedSlots(cluster).length === 0,
    slotsBalanced: owners.length === goal.primaries && owners.every(({ slots }) => isEvenShare(slots, goal.primaries)),
    replicasBalanced: hasWantedLayout(cluster),
    viewsAgree: viewsAgree(cluster),
  };
}

/** The pods of the replicas that one host's failure would take down with their primary. */
export function crowdedReplicas(goal: Goal, observed: Observed): string[] {
  return replicasBesideTheirPrimary(survey(goal, observed)).map(({ ref }) => ref.name);
}

function allAnswered({ servers, observed }: Survey): boolean {
  return servers.length > 0 && servers.length === observed.size;
}

function listsExactlyOurPods(cluster: Survey): boolean {
  const { servers } = cluster;
  return (
    allAnswered(cluster) &&
    servers.every(
      (viewer) =>
        viewer.view.members.length === servers.length &&
        servers.every(({ ref }) => {
          const line = viewer.peers.get(ref.id);
          return ref === viewer.ref || (line?.ip === ref.ip && !isFailing(line));
        }),
    )
  );
}

function hasWantedLayout({ goal, servers, owners, wantedSize }: Survey): boolean {
  // A pod on a cordoned node stays on as a spare copy, beside the one that has taken over from it.
  if (servers.some(({ isDeparting }) => isDeparting))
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

function viewsAgree(cluster: Survey): boolean {
  const { servers, strangers } = cluster;
  return (
    allAnswered(cluster) &&
    findDisagreement(servers) === undefined &&
    strangers.every(({ slots }) => slots.length === 0) &&
    servers.every(({ view }) => view.openSlots.length === 0)
  );
}
