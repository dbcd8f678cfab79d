/**
 * The plain data that `decide` works from. `Snapshot` is what was read, and `Observed` adds what is derived from it.
 */

import type { ConfigMap, Pod, Secret, StatefulSet } from "../../../kube/objects/kinds.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import type { BackupPlace } from "../api/backup-record.ts";
import type { BlockedReason } from "../api/blocked-error.ts";
import type { Redkey, RedkeyBackup } from "../api/kind.ts";
import type { Revision } from "../api/revision.ts";
import type { RevisionSpec } from "../api/schema.ts";
import type { OperatorEnvironment } from "../manifests/pod-template.ts";
import type { Certificate, StoredTls } from "../manifests/tls-secret.ts";
import type { ServerReply } from "../redis/cluster-client.ts";
import type { ServerState } from "../redis/state/server-state.ts";
import type { AclUser } from "../redis-conf/users.ts";
import type { PodRef, PodState } from "../topology/model/types.ts";
import type { Transfer } from "./backups.ts";
import type { PersistentVolumeClaim, Service } from "./watched.ts";

export interface Objects {
  readonly statefulSet?: StatefulSet;
  readonly service?: Service;
  readonly configMap?: ConfigMap;
  readonly secret?: Secret;
  readonly pdb?: KubeObject;
  readonly networkPolicy?: KubeObject;
  readonly readService?: Service;
  /** For outside clients, unless the Redkey is a cluster. */
  readonly externalService?: Service;
  readonly tlsSecret?: Secret;
  /** For `tls: {}`: the authority with the servers' certificate, and what clients need. */
  readonly issuerSecret?: Secret;
  readonly clientSecret?: Secret;
  readonly spareSecret?: Secret;
}

/** The results of earlier actions, kept in memory. Losing them only repeats a harmless write. */
export interface ActionHistory {
  /** By kind and name, the fingerprint after the last apply. The live object may differ from the manifest. */
  readonly applied: Map<string, string>;
  /** The run IDs of the servers that have taken the active revision's config. */
  readonly reloaded: Set<string>;
  /** The run IDs of the servers that have been told to save a snapshot for the active revision. */
  readonly snapshotted: Set<string>;
  /** By run ID, the fingerprint of the users that a server was last given. */
  readonly users: Map<string, string>;
  /** A directive of the active revision that a server refused to change live. */
  immutableDirective?: string;
}

export interface ObservedPod extends PodState {
  readonly object: Pod;
  /** Absent if it did not answer. */
  readonly server: (ServerState & { readonly isSyncGated: boolean; readonly password?: string }) | undefined;
  /** Why it did not answer. */
  readonly unreachableReason: string | undefined;
  /** Why it cannot start, if more waiting is unlikely to help. */
  readonly startFailure: string | undefined;
  /** The scheduler's message, if no node has room for it. */
  readonly unschedulableMessage: string | undefined;
  readonly isLoading: boolean;
  readonly isReady: boolean;
  readonly restarts: number;
  /** Why the pod must go: it was deleted and waits in its preStop hook, was asked to evict, or its node is cordoned. */
  readonly drainCause: "deleted" | "requested" | "cordoned" | undefined;
  /** Since when the PodDisruptionBudget has let it go. */
  readonly evictableSinceMs: number | undefined;
}

export type ReachablePod = ObservedPod & PodRef & { readonly server: NonNullable<ObservedPod["server"]> };

/** As it was read from the API server and the servers. */
export interface Snapshot {
  readonly redkey: Redkey;
  readonly revisions: readonly Revision[];
  readonly active: Revision;
  /** `spec.paused` is set, or the active revision is in `Maintenance`. */
  readonly isPaused: boolean;
  readonly environment: OperatorEnvironment;
  readonly nowMs: number;
  readonly objects: Objects;
  /** Those that have one of the Redkey's names but another owner. */
  readonly foreign: { readonly [Key in keyof Objects]?: KubeObject };
  readonly pvcs: readonly PersistentVolumeClaim[];
  /** All that bear the Redkey's labels, whoever owns them. */
  readonly labelledPods: readonly Pod[];
  readonly cordonedNodes: ReadonlySet<string>;
  /** The namespace is being deleted. This is checked only while all the pods are being deleted. */
  readonly isNamespaceTerminating?: boolean;
  /** The message of the StatefulSet's last FailedCreate Event. It is read only while a pod is missing. */
  readonly failedCreate?: string;
  /** By pod name. */
  readonly replies: ReadonlyMap<string, ServerReply | Error>;
  /** The password from `auth.secret`. A missing Secret is a `BlockedReason`, and never means no password. */
  readonly password: string | undefined | BlockedReason;
  readonly users?: readonly AclUser[] | BlockedReason;
  /** The one that `tls` asks for. Absent until Keelson has issued its own. */
  readonly certificate?: Certificate | BlockedReason;
  /** For when the Secret NAME-tls-conf does not exist: the spare copy, or else a new one. */
  readonly freshPeer?: StoredTls["peer"];
  readonly podServices?: ReadonlyMap<string, Service>;
  /** Those that name this Redkey. Absent if RedkeyBackups cannot be listed. */
  readonly backups?: readonly RedkeyBackup[];
  readonly restoreSource?: BackupPlace | BlockedReason;
  /** The Redkeys of any namespace that are being filled from a backup. */
  readonly restoring?: readonly Redkey[];
  readonly transfer?: Transfer;
  /** The operator runs as many transfers as it may. */
  readonly isTransferLimitReached?: boolean;
  readonly history: Readonly<ActionHistory>;
}

export interface Observed extends Snapshot {
  /** Of the active revision. */
  readonly spec: RevisionSpec;
  readonly applied: Revision | undefined;
  readonly isApplied: boolean;
  /** The spec last applied, if another is being worked on. */
  readonly previousSpec: RevisionSpec | undefined;
  /** Revisions that started after the last applied one and were then superseded. */
  readonly abandoned: readonly Revision[];
  /** Those that the StatefulSet owns, in the order of their ordinals. */
  readonly pods: readonly ObservedPod[];
  readonly reachable: readonly ReachablePod[];
  /** Pods without an owner, while the StatefulSet is being recreated for a larger PVC template. */
  readonly orphans: readonly Pod[];
  /** How long the servers' state has been unchanged. */
  readonly unchangedMs: number;
}

export function emptyHistory(): ActionHistory {
  return { applied: new Map(), reloaded: new Set(), snapshotted: new Set(), users: new Map() };
}
