/** The planner's input (the cluster as its servers report it) and output (one step). */

export const slotCount = 16384;

/** Both ends are included. Lists of ranges are sorted, and no two of them touch. */
export type SlotRange = readonly [first: number, last: number];

/** One line of CLUSTER NODES. */
export interface Member {
  readonly id: string;
  /** Empty if the reporting node has no address for it. */
  readonly ip: string;
  /** For clients that connect as Keelson does. It is 0 until the node has told of its change to or from TLS. */
  readonly port?: number;
  readonly hostname?: string;
  /** As the server spells them: `myself`, `master`, `slave`, `fail?`, `fail`, `handshake`, `noaddr`. */
  readonly flags: readonly string[];
  readonly primaryId: string | undefined;
  readonly epoch: number;
  readonly isConnected: boolean;
  readonly slots: readonly SlotRange[];
}

export interface OpenSlot {
  readonly slot: number;
  readonly state: "importing" | "migrating";
  readonly peerId: string;
  /** How many keys this node holds in the slot. */
  readonly keys: number;
}

export interface Replication {
  /** Its link is up, and no full copy is under way. */
  readonly isSynced: boolean;
  readonly offset: number;
  /** `followed`: it got its keys from this shard while it ran. `doubtful`: they may be old, or another shard's. */
  readonly copy: "followed" | "doubtful" | "none";
}

/** A replica's link to the server that it follows. */
export interface ReplicationLink extends Replication {
  readonly host: string;
  readonly port: number;
  /** The replication ID. Offsets can be compared only under one. */
  readonly historyId?: string;
  /** While the link is up: since when nothing has come over it. */
  readonly silentSeconds?: number;
  /** While the link is down: since when. It is -1 if the link has never been up. */
  readonly downSeconds?: number;
}

/** What one server says of itself, and of the others. */
export interface NodeState {
  readonly id: string;
  /** The lines of its CLUSTER NODES, including its own. */
  readonly members: readonly Member[];
  readonly openSlots: readonly OpenSlot[];
  readonly keys: number;
  readonly usedBytes: number;
  /** 0 for no limit. */
  readonly maxmemoryBytes: number;
  /** The part of `usedBytes` that moves with its keys. Absent, all of it does. */
  readonly dataBytes?: number;
  /** At `maxmemoryBytes` it drops keys, and so goes on taking writes. */
  readonly evicts?: boolean;
  /** Its sync gate is closed: it has restarted, may have lost its keys, and gives no replica a full sync. */
  readonly isSyncGated?: boolean;
  /** Slots that are open somewhere or that nobody claims, in which this primary holds keys without owning them. */
  readonly straySlots?: readonly number[];
  /** An AOF rewrite is running or scheduled. Until the one after a full sync ends, a restart brings the old keys back. */
  readonly isRewriting?: boolean;
  /** For a replica. */
  readonly replication?: Replication;
  /** Atomic slot migrations that it is part of and that have not ended. */
  readonly runningMigrations: number;
  /** It refuses writes with CLUSTERDOWN, as every primary does for its first two seconds. */
  readonly isDown?: boolean;
  /** Its config has it give clients an address that is not its pod's. */
  readonly announcesOtherAddress?: boolean;
  readonly moves: "valkey-atomic" | "redis-atomic" | "pipelined";
}

export interface PodRef {
  readonly ordinal: number;
  readonly name: string;
  readonly uid: string;
  readonly ip: string;
}

export interface PodState extends Omit<PodRef, "ip"> {
  readonly ip: string | undefined;
  readonly host: string | undefined;
  /** It has been deleted, and nothing keeps its server from stopping. */
  readonly isTerminating: boolean;
  /** The server's container is running, according to the pod's status. */
  readonly isRunning: boolean;
  /** It was made from another template than the StatefulSet now has. */
  readonly isOutdated: boolean;
  /** It is about to be evicted, or has been deleted and runs on until its keys have moved. */
  readonly isBeingDrained?: boolean;
  /** The pod has been deleted. Unlike an eviction, a deletion cannot be delayed past the grace period. */
  readonly isDeleted?: boolean;
  /** It cannot be scheduled where its volume is, though another pod, with a new volume, might be. */
  readonly isBlockedByVolume?: boolean;
  /** Absent if it did not answer, or its answer could not be understood. Unreachable is not gone. */
  readonly node: NodeState | undefined;
}

export interface Goal {
  /** At least 1. */
  readonly primaries: number;
  readonly replicasPerPrimary: number;
  readonly isEphemeral: boolean;
  /** How outdated pods are replaced. Absent, they are left alone. */
  readonly upgrade?: "RollingNPlusOne" | "Failover";
  /** This goal differs from the one that was last reached. */
  readonly isNew?: boolean;
}

export interface ObservedCluster {
  /** The StatefulSet's `spec.replicas`. */
  readonly size: number;
  /** In the order of their ordinals, with gaps where one does not exist. Those from `size` on are on their way out. */
  readonly pods: readonly PodState[];
  /** How long the servers' own state has been unchanged. They are not all queried at the same instant. */
  readonly unchangedMs: number;
}

/** A server, by the pod that it runs in and the ID that it must still have there. */
export interface NodeRef extends PodRef {
  readonly id: string;
}

export interface Move {
  readonly from: NodeRef;
  readonly to: NodeRef;
  readonly slots: readonly SlotRange[];
}

/** Commands to servers. Each may be cut short anywhere, and may be asked for again. */
export type NodeStep =
  | { readonly do: "meet"; readonly node: NodeRef; readonly others: readonly NodeRef[] }
  | {
      readonly do: "addSlots";
      readonly assignments: readonly { readonly node: NodeRef; readonly slots: readonly SlotRange[] }[];
      /** The shards that already serve, whose function libraries each node is given first. */
      readonly owners?: readonly NodeRef[];
    }
  /** Takes slots that nobody claims, whoever is believed to own them. `owners` is as for `addSlots`. */
  | {
      readonly do: "claim";
      readonly node: NodeRef;
      readonly slots: readonly SlotRange[];
      readonly owners?: readonly NodeRef[];
    }
  | { readonly do: "replicate"; readonly pairs: readonly { readonly node: NodeRef; readonly primary: NodeRef }[] }
  /** A plain CLUSTER FAILOVER on this replica. */
  | { readonly do: "failover"; readonly node: NodeRef }
  /** With no vote, and only while this replica still follows `lostId`. It leaves `ceded` to those who own them now. */
  | { readonly do: "takeOver"; readonly node: NodeRef; readonly lostId: string; readonly ceded: readonly SlotRange[] }
  /** Straight to their final owners. It may return with only some of them moved, or with migrations running. */
  | { readonly do: "move"; readonly moves: readonly Move[] }
  /** Moves what is left of a slot that is open, and gives it to `to`. */
  | { readonly do: "finishSlots"; readonly from: NodeRef; readonly to: NodeRef; readonly slots: readonly number[] }
  | { readonly do: "stabilize"; readonly nodes: readonly NodeRef[]; readonly slots: readonly number[] }
  | { readonly do: "forget"; readonly nodes: readonly NodeRef[]; readonly ids: readonly string[] }
  /**
   * Makes each a blank primary that knows nobody and has a new ID, on disk too. It is refused, on the same connection,
   * for one that owns slots or is a primary with keys.
   */
  | { readonly do: "reset"; readonly nodes: readonly NodeRef[] };

export type Step =
  | NodeStep
  | { readonly do: "resize"; readonly size: number }
  /** Deletes the pods of servers that are blank and that nobody knows. */
  | { readonly do: "recycle"; readonly nodes: readonly NodeRef[] }
  /** Reconcile again soon. `reason` is fit for a condition, such as `NodesUnreachable`. */
  | { readonly do: "wait"; readonly reason: string; readonly message: string }
  /** Going on would put data at risk, and waiting is unlikely to help. */
  | { readonly do: "refuse"; readonly reason: string; readonly message: string }
  | { readonly do: "done" };

/** What a step belongs to. The caller knows which way it is scaling, and so which substatus that is. */
export type Stage =
  | "pods"
  | "meeting"
  | "forming"
  | "moving"
  | "attaching"
  | "removing"
  | "shrinking"
  | "recycling"
  | "failingOver"
  | "verifying";

export interface Plan {
  readonly step: Step;
  readonly stage: Stage;
  /** An Event to record before the step is taken. */
  readonly warning?: { readonly reason: string; readonly message: string };
}

export interface TopologyHealth {
  readonly membership: boolean;
  readonly slotsCovered: boolean;
  readonly slotsBalanced: boolean;
  readonly replicasBalanced: boolean;
  readonly viewsAgree: boolean;
}
