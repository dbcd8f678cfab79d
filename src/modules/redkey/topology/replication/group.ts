/** The input and output of the planner for `mode: replication`. */

import type { PodRef, PodState, ReplicationLink, Step } from "../model/types.ts";

/** On a replica that is in sync. `standby` keeps a former primary out of NAME-read while its writers leave. */
export type ReplicaLabel = "standby" | "readable";

export interface GroupPod extends Omit<PodState, "node"> {
  readonly label?: string;
  /** It is being drained only in that its node is cordoned, which may last for days. */
  readonly isCordoned?: boolean;
  /** Absent if it did not answer. */
  readonly server?: {
    readonly keys: number;
    readonly isLoading?: boolean;
    readonly isSyncGated?: boolean;
    readonly isAppendOnly?: boolean;
    readonly isRewriting?: boolean;
    /** As a primary, it refuses writes once no replica has acknowledged it for a few seconds. */
    readonly isFenced: boolean;
    readonly replicaIps: readonly string[];
    readonly replication?: ReplicationLink;
  };
}

/**
 * The Service selects the primary. While any pod has a `ReplicaLabel`, that primary is fenced: the fence goes up before
 * the first label is set, and comes down after the last is removed. So a label shows that a primary which nobody can
 * reach will stop taking writes once its replicas leave it.
 */
export interface ReplicationGroup {
  readonly size: number;
  readonly pods: readonly GroupPod[];
  readonly servingOrdinal: number;
  readonly replicas: number;
  /** The servers persist their keys to volumes. */
  readonly isDurable: boolean;
  /** How long after its last replica has left a fenced primary may still take a write. */
  readonly fenceSeconds: number;
  /** The user's config keeps the fence up, also with no replica. */
  readonly keepsFence?: boolean;
  /** The Service was pointed at the primary so lately that some nodes may still send its clients to the former one. */
  readonly isSwitching: boolean;
  /** How long the servers, and what the Services see of their pods, have been unchanged. */
  readonly unchangedMs: number;
  /** How outdated pods are replaced. Absent, they are left alone. */
  readonly upgrade?: "RollingNPlusOne" | "Failover";
  /** The primary changes only for a failure or an eviction, and no pod is removed. */
  readonly isRepairOnly?: boolean;
}

export type GroupServer = GroupPod & PodRef & Required<Pick<GroupPod, "server">>;

/** What must come before a replica is removed, so that the primary does not refuse writes for want of it. */
export interface Release {
  readonly unlabel: readonly GroupPod[];
  readonly unfence: PodRef | undefined;
}

export type GroupStep =
  | Extract<Step, { do: "wait" | "done" }>
  | { readonly do: "resize"; readonly size: number; readonly release?: Release }
  | { readonly do: "replace"; readonly pod: GroupPod; readonly release: Release }
  /** Each drops its keys for the primary's. */
  | { readonly do: "follow"; readonly pods: readonly GroupServer[]; readonly primary: PodRef }
  /** Each keeps its keys, and follows nobody. */
  | { readonly do: "detach"; readonly pods: readonly PodRef[] }
  | { readonly do: "fence"; readonly pod: PodRef }
  | {
      readonly do: "label";
      readonly labels: readonly (readonly [GroupPod, ReplicaLabel | undefined])[];
      readonly unfence?: PodRef;
    }
  | { readonly do: "switchOver"; readonly pod: PodRef; readonly to: PodRef }
  /** Points the Service at this server, and makes it a fenced primary. */
  | { readonly do: "promote"; readonly pod: GroupServer };

/** Nothing can listen on this port, so a replica that is given it follows nobody. */
export const detachedPort = 0;

/** The servers that answered and are not about to stop. */
export function groupServers({ pods, size }: ReplicationGroup): GroupServer[] {
  return pods.filter(
    (pod): pod is GroupServer => pod.ordinal < size && !pod.isTerminating && Boolean(pod.server && pod.ip),
  );
}

/** The server that the Service selects, if it is a primary that Keelson has checked since it started. */
export function primaryOf({ pods, servingOrdinal }: ReplicationGroup): GroupServer | undefined {
  return pods.find((pod): pod is GroupServer => pod.ordinal === servingOrdinal && isActivePrimary(pod));
}

export function isActivePrimary({ server }: GroupPod): boolean {
  return server !== undefined && server.replication === undefined && !server.isSyncGated;
}

/** Both ends must say so: a replica's link is up a moment before its primary counts it. */
export function isInSyncWith(primary: GroupServer, { ip = "", server }: GroupPod): boolean {
  const { host, isSynced } = server?.replication ?? {};
  return host === primary.ip && isSynced === true && primary.server.replicaIps.includes(ip);
}
