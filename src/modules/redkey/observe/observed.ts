/** All that a decision is made from, as plain data. */

import type { ConfigMap, Pod, Secret, StatefulSet } from "../../../kube/objects/kinds.ts";
import type { KubeObject } from "../../../kube/objects/object.ts";
import type { BlockedReason } from "../api/blocked-error.ts";
import type { Redkey } from "../api/kind.ts";
import type { Revision } from "../api/revision.ts";
import type { RevisionSpec } from "../api/schema.ts";
import type { OperatorEnvironment } from "../manifests/pod-template.ts";
import type { ServerReply } from "../redis/cluster-client.ts";
import type { ServerState } from "../redis/state/server-state.ts";
import type { PodRef, PodState } from "../topology/model/types.ts";
import type { PersistentVolumeClaim, Service } from "./watched.ts";

export interface Objects {
  readonly statefulSet?: StatefulSet;
  readonly service?: Service;
  readonly configMap?: ConfigMap;
  readonly secret?: Secret;
  readonly pdb?: KubeObject;
  readonly networkPolicy?: KubeObject;
}

/** What this process has learned by acting. Losing it only repeats a harmless write. */
export interface ActionHistory {
  /** By kind, what our last apply left: the API server may spell a value in its own way. */
  readonly applied: Map<string, string>;
  /** The run IDs of the servers that have taken the active revision's config. */
  readonly reloaded: Set<string>;
  /** The run IDs of the servers that have been told to save a snapshot for the active revision. */
  readonly snapshotted: Set<string>;
  /** The directive of the active revision that a server would not take while it runs. */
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
  /** It has been deleted and its hook keeps it running, or else someone has tried to evict it, or its node is cordoned. */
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
  /** It is paused, or in maintenance. */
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
  /** The namespace is being deleted. That is asked only while all the pods are. */
  readonly isNamespaceTerminating?: boolean;
  /** What the StatefulSet was last told when it tried to make a pod or a claim. It is read only while a pod is missing. */
  readonly failedCreate?: string;
  /** By pod name. */
  readonly replies: ReadonlyMap<string, ServerReply | Error>;
  /** What clients are to sign in with. A missing Secret is a refusal, and never no password. */
  readonly password: string | undefined | BlockedReason;
  readonly history: Readonly<ActionHistory>;
}

export interface Observed extends Snapshot {
  /** Of the active revision. */
  readonly spec: RevisionSpec;
  readonly applied: Revision | undefined;
  readonly isApplied: boolean;
  /** The spec last applied, if another is being worked on. */
  readonly previousSpec: RevisionSpec | undefined;
  /** The revisions that were begun since, and given up. */
  readonly abandoned: readonly Revision[];
  /** Those that the StatefulSet owns, in the order of their ordinals. */
  readonly pods: readonly ObservedPod[];
  readonly reachable: readonly ReachablePod[];
  /** The pods that run on between a StatefulSet's deletion, to grow its claims, and the next one's adopting them. */
  readonly orphans: readonly Pod[];
  /** For how long the servers have looked the same. */
  readonly unchangedMs: number;
}

export function emptyHistory(): ActionHistory {
  return { applied: new Map(), reloaded: new Set(), snapshotted: new Set() };
}
