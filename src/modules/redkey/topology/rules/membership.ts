/** Rules that make the servers know each other, at their current addresses, and nobody else. */
import {
  type ClusterState,
  isSlotOwner,
  isSynced,
  knowsNoPeers,
  namesOf,
  refsOf,
  type Server,
} from "../model/cluster-state.ts";
import { intersectRanges } from "../model/slots.ts";
import type { Plan } from "../model/types.ts";
import { refuse, wait } from "./rule.ts";

/** A server on a reused volume would bring old members and epochs into the cluster, so it is reset before MEET. */
export function resetNodesFromOldVolumes(cluster: ClusterState): Plan | undefined {
  const members = membersOf(cluster);
  const outsiders = cluster.servers.filter((server) => !members.includes(server) && !mayJoin(server, members));
  const nonEmpty = outsiders.filter((server) => server.node.keys > 0 || isSlotOwner(server));
  if (nonEmpty.length > 0) {
    const problem = `No member knows ${namesOf(nonEmpty)}, where keys or slots of an earlier cluster remain`;
    return refuse(
      "meeting",
      "UnknownNodeHoldsData",
      `${problem}; save what you need, then delete the claim and the pod`,
    );
  }
  return outsiders.length > 0 ? { stage: "meeting", step: { do: "reset", nodes: refsOf(outsiders) } } : undefined;
}

/** MEET also tells a server the new address of an ID that it knows, so nobody is forgotten for having moved. */
export function meet(cluster: ClusterState): Plan | undefined {
  const seed = seedNodeOf(cluster);
  // Members send the MEET, so that a new server is never mistaken for one from a reused volume.
  const observers = cluster.core.toSorted((a, b) => Number(b === seed) - Number(a === seed));
  const gaps = observers.map((observer) => ({
    observer,
    unmet: cluster.core.filter(({ ref }) => ref !== observer.ref && observer.peers.get(ref.id)?.ip !== ref.ip),
  }));
  for (const { observer, unmet } of gaps) {
    const others = unmet.filter(({ ref }) => !observer.handshakeIps.includes(ref.ip));
    if (others.length > 0)
      return { stage: "meeting", step: { do: "meet", node: observer.ref, others: refsOf(others) } };
    if (unmet.length > 0 && observer === seed) break;
  }
  const gap = gaps.find(({ unmet }) => unmet.length > 0);
  return gap && wait("meeting", "NodesMeeting", `${gap.observer.ref.name} is meeting ${namesOf(gap.unmet)}`);
}

/**
 * A server keeps its own address across restarts, and tells it to clients. Only being met gives it the new one. A lone
 * server has to meet itself, also when it is new: until then it gives an empty address, which some clients skip.
 */
export function correctOwnAddresses({ core }: ClusterState): Plan | undefined {
  const outdated = core.find(
    ({ ownIp, ref, node }) => ownIp !== ref.ip && (ownIp !== "" || core.length === 1) && !node.announcesOtherAddress,
  );
  const observer = core.find((server) => server !== outdated) ?? outdated;
  if (!outdated || !observer) return undefined;
  if (observer.handshakeIps.includes(outdated.ref.ip))
    return wait("meeting", "NodesMeeting", `${observer.ref.name} is meeting ${outdated.ref.name}`);
  return { stage: "meeting", step: { do: "meet", node: observer.ref, others: [outdated.ref] } };
}

/** A replica cannot forget its own primary, so that one stays until the replica has been given another. */
export function forgetStaleMembers({ servers, unknownNodes }: ClusterState): Plan | undefined {
  const kept = new Set([
    ...servers.map(({ primaryId }) => primaryId),
    ...unknownNodes.filter(({ slots }) => slots.length > 0).map(({ id }) => id),
  ]);
  const ids = [...new Set(unknownNodes.map(({ id }) => id))].filter((id) => !kept.has(id));
  const nodes = refsOf(servers.filter(({ peers }) => ids.some((id) => peers.has(id))));
  return ids.length > 0 ? { stage: "meeting", step: { do: "forget", nodes, ids } } : undefined;
}

/** A server that certainly belongs to the cluster: the best-known slot owner, or else a replica. */
function seedNodeOf({ owners, staying, servers }: ClusterState): Server | undefined {
  const replicas = servers.filter(({ isReplica }) => isReplica);
  return (owners.length > 0 ? owners : replicas.length > 0 ? replicas : staying)
    .map((server) => ({ server, knownBy: servers.filter(({ peers }) => peers.has(server.ref.id)).length }))
    .sort((a, b) => b.knownBy - a.knownBy)[0]?.server;
}

/** The seed node, the servers that it knows, and so on. Servers that know only each other are left out. */
function membersOf(cluster: ClusterState): Server[] {
  const seed = seedNodeOf(cluster);
  const members = new Set(seed ? [seed] : []);
  for (const member of members) {
    for (const server of cluster.servers) if (member.peers.has(server.ref.id)) members.add(server);
  }
  return [...members];
}

function mayJoin(server: Server, members: readonly Server[]): boolean {
  if (isSlotOwner(server)) {
    const isRival = members.some(({ slots }) => intersectRanges(slots, server.slots).length > 0);
    return !isRival && members.some(({ ref }) => server.peers.has(ref.id));
  }
  if (server.isReplica) return isSynced(server) && members.some(({ ref }) => ref.id === server.primaryId);
  const isBeingMet = members.some(({ handshakeIps }) => handshakeIps.includes(server.ref.ip));
  return server.node.keys === 0 && (knowsNoPeers(server) || isBeingMet);
}
