/** Takes the only copies of keys off pods that are to be evicted, and says which of those pods may go. */

import {
  contestedSlots,
  isAlone,
  isOwner,
  isSynced,
  namesOf,
  ownsSlots,
  refsOf,
  replicasOf,
  type Server,
  type Survey,
  survey,
  unownedSlots,
} from "../model/cluster-state.ts";
import { findDisagreement } from "../model/gossip.ts";
import type { Goal, Observed, Plan } from "../model/types.ts";
import { canVote } from "./lost-primaries.ts";
import { failover, wait } from "./rule.ts";

/** A pod that is being replaced is given this long to come back before an extra one is made. */
const replacementMs = 15_000;

/**
 * It does not wait for the other pods to answer: one that the same drain has evicted may have nowhere to go until the
 * drain ends. Nor does it hold up any repair, since that may be what it is waiting for.
 */
export function evacuate(cluster: Survey): Plan | undefined {
  return evacuationSteps(cluster).find(({ step }) => step.do !== "wait");
}

/** A StatefulSet that was scaled by hand may have let go of a slot owner, which no rule would then see. */
export function regainOwners({ observed }: Survey): Plan | undefined {
  const last = observed.pods.findLast((pod) => pod.isDeleted && !pod.isTerminating && ownsSlots(pod.node));
  const size = (last?.ordinal ?? -1) + 1;
  return size > observed.size ? { stage: "pods", step: { do: "resize", size } } : undefined;
}

export function awaitEvacuation(cluster: Survey): Plan | undefined {
  return evacuationSteps(cluster)[0];
}

function evacuationSteps(cluster: Survey): Plan[] {
  const leaders = cluster.owners.filter(({ isDeparting }) => isDeparting);
  if (leaders.length === 0 || !isQuiet(cluster) || !canVote(cluster)) return [];
  // An outdated replica may be unable to read what a newer primary sends.
  const heirsOf = (leader: Server): Server[] => {
    const able = replicasOf(leader, cluster.servers).filter(
      (replica) => isSynced(replica) || !replica.isOutdated || leader.isOutdated,
    );
    const staying = able.filter(({ isDeparting }) => !isDeparting);
    return staying.length === 0 && leader.isDeleted ? able.filter(({ isDeleted }) => !isDeleted) : staying;
  };
  const uncopied = leaders.filter((leader) => heirsOf(leader).length === 0);
  const spares = sparesIn(cluster);
  const heirs = leaders.flatMap(heirsOf);
  const pending = heirs.length > 0 ? `${namesOf(heirs)} to sync` : `a pod to take the keys of ${namesOf(uncopied)}`;
  return [
    ...heirs.filter(isSynced).map((heir) => failOverTo(heir, cluster)),
    ...uncopied.flatMap((leader, index) => (spares[index] ? [copy(leader, spares[index])] : [])),
    ...addPods(uncopied.length - spares.length, cluster),
    wait("attaching", heirs.length > 0 ? "ReplicasSyncing" : "WaitingForPods", `Waiting for ${pending}`),
  ];
}

/** The UIDs of the departing pods that hold no key which a primary in another pod lacks. */
export function evictablePods(goal: Goal, observed: Observed): string[] {
  const cluster = survey(goal, observed);
  const isWhole = unownedSlots(cluster).length === 0 && cluster.owners.every(({ view }) => !view.isUnadmitted);
  const isDispensable = ({ uid, isRunning }: Observed["pods"][number]): boolean => {
    const server = cluster.servers.find(({ ref }) => ref.uid === uid);
    if (server === undefined && !isRunning) return true;
    if (!isQuiet(cluster)) return false;
    if (server === undefined) return isWhole;
    const primary = cluster.owners.find(({ ref }) => ref.id === server.primaryId);
    if (primary) return !primary.view.isUnadmitted && (!primary.isDeleted || server.isDeleted);
    return !isOwner(server) && (server.view.keys === 0 || (server.isReplica && isWhole));
  };
  return observed.pods.filter((pod) => pod.isDeparting && isDispensable(pod)).map(({ uid }) => uid);
}

/** While a slot is changing hands, its keys may be on either side. */
function isQuiet(cluster: Survey): boolean {
  return (
    cluster.servers.every(({ view, isReplica }) => isReplica || view.openSlots.length + view.runningMigrations === 0) &&
    contestedSlots(cluster).length === 0
  );
}

/** Servers that no shard needs. One that a claim from an earlier life has brought is none, unless it is blank. */
function sparesIn({ servers, owners }: Survey): Server[] {
  return servers.filter(
    (server) =>
      !server.isDeparting &&
      !server.isOutdated &&
      !isOwner(server) &&
      server.view.keys === 0 &&
      (server.isReplica
        ? servers.some((other) => other.ref.id === server.primaryId && !isOwner(other))
        : replicasOf(server, servers).length === 0) &&
      (isAlone(server) || owners.some((owner) => isKnownTo(owner, server) || isGreetedBy(owner, server))),
  );
}

function copy(leader: Server, spare: Server): Plan {
  const primary = spare.peers.get(leader.ref.id);
  if (!isKnownTo(leader, spare)) return introduce(leader, [spare]);
  if (!primary?.flags.includes("master")) return introduce(spare, [leader]);
  return { stage: "attaching", step: { do: "replicate", pairs: [{ node: spare.ref, primary: leader.ref }] } };
}

/** The slot owners vote, so they must know the heir for what it is. */
function failOverTo(heir: Server, cluster: Survey): Plan {
  const { owners } = cluster;
  const strangers = owners.filter((owner) => !isKnownTo(heir, owner) || !isKnownTo(owner, heir));
  if (strangers.length > 0) return introduce(heir, strangers);
  const disagreement = findDisagreement([heir, ...owners]);
  if (disagreement) return wait("failingOver", "ViewsDisagree", `Waiting for gossip: ${disagreement}`);
  return failover("failingOver", heir, cluster);
}

function introduce(viewer: Server, others: readonly Server[]): Plan {
  const unmet = others.filter((other) => !isGreetedBy(viewer, other));
  if (unmet.length === 0) return wait("meeting", "NodesMeeting", `${viewer.ref.name} is meeting ${namesOf(others)}`);
  return { stage: "meeting", step: { do: "meet", node: viewer.ref, others: refsOf(unmet) } };
}

function addPods(lacking: number, { observed, servers, wantedSize, isRolling, goal }: Survey): Plan[] {
  const firstExtra = isRolling ? goal.primaries * (1 + goal.replicasPerPrimary) : wantedSize;
  const isComing = (ordinal: number): boolean => {
    const server = servers.find(({ ref }) => ref.ordinal === ordinal);
    if (observed.pods.some((pod) => pod.ordinal === ordinal && pod.isStranded)) return false;
    const willBeReplaced = server === undefined || (server.isDeparting && !isOwner(server));
    return (server === undefined && ordinal >= firstExtra) || (willBeReplaced && observed.stillMs < replacementMs);
  };
  const missing = lacking - Array.from({ length: observed.size }, (_, ordinal) => ordinal).filter(isComing).length;
  return missing > 0 ? [{ stage: "pods", step: { do: "resize", size: observed.size + missing } }] : [];
}

function isKnownTo(viewer: Server, { ref }: Server): boolean {
  return viewer.peers.get(ref.id)?.ip === ref.ip;
}

function isGreetedBy(viewer: Server, { ref }: Server): boolean {
  return viewer.handshakeIps.includes(ref.ip);
}
