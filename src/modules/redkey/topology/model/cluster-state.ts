/** Sorts the observed servers into the groups that the rules work with. */
import { allSlots, countSlots, intersectRanges, mergeRanges, subtractRanges } from "./slots.ts";
import type { Goal, Member, NodeRef, NodeState, ObservedCluster, PodState, SlotRange } from "./types.ts";

/** A server that answered. Its role and slots come from its own report, since gossip about it may lag. */
export interface Server {
  readonly ref: NodeRef;
  readonly host: string | undefined;
  readonly node: NodeState;
  /** Its pod is to be replaced. */
  readonly isOutdated: boolean;
  readonly isBeingDrained: boolean;
  readonly isDeleted: boolean;
  readonly isReplica: boolean;
  readonly primaryId: string | undefined;
  readonly slots: readonly SlotRange[];
  /** The others that it lists, by ID. Handshakes are left out: their IDs are made up. */
  readonly peers: ReadonlyMap<string, Member>;
  /** What it takes its own address to be; empty until another server has reached it. */
  readonly ownIp: string;
  readonly handshakeIps: readonly string[];
}

/** Every list of servers is sorted by ordinal. */
export interface ClusterState {
  readonly goal: Goal;
  readonly observed: ObservedCluster;
  /** A rolling upgrade has pods left to replace, and so needs its extra shard. */
  readonly isRolling: boolean;
  /** How many pods the goal takes. */
  readonly wantedSize: number;
  readonly servers: readonly Server[];
  readonly staying: readonly Server[];
  readonly leaving: readonly Server[];
  readonly owners: readonly Server[];
  /** The servers that must know each other: all that stay, and those leaving while they still own slots. */
  readonly core: readonly Server[];
  /** The CLUSTER NODES entries, from any server, for nodes that are not in `servers`. */
  readonly unknownNodes: readonly Member[];
}

export function clusterStateOf(goal: Goal, observed: ObservedCluster): ClusterState {
  const shardSize = 1 + goal.replicasPerPrimary;
  const finalSize = goal.primaries * shardSize;
  const isRolling =
    goal.upgrade === "RollingNPlusOne" && observed.pods.some((pod) => pod.isOutdated && pod.ordinal < finalSize);
  const wantedSize = isRolling ? Math.max(observed.size, finalSize + shardSize) : finalSize;
  const servers = observed.pods
    .filter((pod) => pod.ordinal < observed.size)
    .flatMap((pod) => serverIn(pod, goal) ?? []);
  const ids = new Set(servers.map(({ ref }) => ref.id));
  return {
    goal,
    observed,
    isRolling,
    wantedSize,
    servers,
    staying: servers.filter(({ ref }) => ref.ordinal < wantedSize),
    leaving: servers.filter(({ ref }) => ref.ordinal >= wantedSize),
    owners: servers.filter(isSlotOwner),
    core: servers.filter((server) => server.ref.ordinal < wantedSize || isSlotOwner(server)),
    unknownNodes: servers.flatMap(({ peers }) => [...peers.values()].filter(({ id }) => !ids.has(id))),
  };
}

function serverIn(pod: PodState, goal: Goal): Server | undefined {
  const { ordinal, name, uid, ip, host, isTerminating, node } = pod;
  const self = ownEntryOf(node);
  if (!node || !self || !ip || isTerminating) return undefined;
  const others = node.members.filter((member) => member !== self);
  return {
    ref: { ordinal, name, uid, ip, id: node.id },
    host,
    node,
    isOutdated: pod.isOutdated && goal.upgrade !== undefined,
    isBeingDrained: pod.isBeingDrained === true,
    isDeleted: pod.isDeleted === true,
    isReplica: self.flags.includes("slave"),
    primaryId: self.primaryId,
    slots: self.slots,
    ownIp: self.ip,
    peers: new Map(others.filter((member) => !isHandshake(member)).map((member) => [member.id, member])),
    handshakeIps: others.filter(isHandshake).map((member) => member.ip),
  };
}

function isHandshake({ flags }: Member): boolean {
  return flags.includes("handshake");
}

export function isSlotOwner({ slots }: Server): boolean {
  return slots.length > 0;
}

export function isSynced({ node }: Server): boolean {
  return node.replication?.isSynced === true;
}

/** True of a new server, and of one that was reset. */
export function knowsNoPeers({ node }: Server): boolean {
  return node.members.length === 1;
}

export function replicasOf(primary: Server, among: readonly Server[]): Server[] {
  return among.filter(({ primaryId }) => primaryId === primary.ref.id);
}

export function epochOf({ node }: Server): number {
  return ownEntryOf(node)?.epoch ?? 0;
}

/**
 * Whether one of `rivals` claims one of its slots under a higher epoch. Giving it any slot would then raise its epoch,
 * and the rival would drop the newer keys.
 */
export function losesSlotConflict(server: Server, rivals: readonly Server[]): boolean {
  return rivals.some(
    (rival) => epochOf(rival) > epochOf(server) && intersectRanges(rival.slots, server.slots).length > 0,
  );
}

/** The replica that has had the most of its primary's writes comes first. */
export function freshestFirst(replicas: readonly Server[]): Server[] {
  const grade = ({ node }: Server): number =>
    ["followed", "doubtful", "none"].indexOf(node.replication?.copy ?? "none");
  const offset = ({ node }: Server): number => node.replication?.offset ?? 0;
  return replicas.toSorted((a, b) => grade(a) - grade(b) || offset(b) - offset(a));
}

export function emptiestFirst(servers: readonly Server[]): Server[] {
  return servers.toSorted((a, b) => countSlots(a.slots) - countSlots(b.slots));
}

export function unownedSlots({ owners }: ClusterState): SlotRange[] {
  return subtractRanges(allSlots, mergeRanges(owners.flatMap(({ slots }) => slots)));
}

export function conflictingSlots({ owners }: ClusterState): SlotRange[] {
  return mergeRanges(owners.flatMap((a, i) => owners.slice(i + 1).flatMap((b) => intersectRanges(a.slots, b.slots))));
}

export function refsOf(servers: readonly Server[]): NodeRef[] {
  return servers.map(({ ref }) => ref);
}

export function namesOf(servers: readonly Server[]): string {
  return servers.map(({ ref }) => ref.name).join(", ");
}

/** The `myself` line of a server's CLUSTER NODES. */
export function ownEntryOf(node: NodeState | undefined): Member | undefined {
  return node?.members.find(({ id }) => id === node.id);
}

export function ownsSlots(node: NodeState | undefined): boolean {
  return Boolean(ownEntryOf(node)?.slots.length);
}
