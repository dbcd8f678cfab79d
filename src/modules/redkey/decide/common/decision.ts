/** The result of `decide`: the actions to run, the progress to report, and helpers that build both. */
import type { JsonObject } from "../../../../formats/json.ts";
import type { KubeObject } from "../../../../kube/objects/object.ts";
import type { Keyring, RotationStep } from "../../../../runtime/certificates/rotation.ts";
import type { EventReport } from "../../../../runtime/status/events.ts";
import type { BackupPlace } from "../../api/backup-record.ts";
import type { BackupStatus, RestoreStatus } from "../../api/backup-schema.ts";
import type { BlockedReason } from "../../api/blocked-error.ts";
import type { RedkeyBackup } from "../../api/kind.ts";
import type { RevisionStatus } from "../../api/schema.ts";
import type { Shard } from "../../backup/transfer/types.ts";
import type { OwnedMetadata } from "../../manifests/manifests.ts";
import type { Transfer } from "../../observe/backups.ts";
import type { ObjectKey } from "../../observe/objects.ts";
import type { Observed, ObservedPod, ReachablePod } from "../../observe/observed.ts";
import type { ConfigPairs } from "../../redis/steps/config-set.ts";
import type { ServerStep } from "../../redis/steps/server-steps.ts";
import type { AclUser } from "../../redis-conf/users.ts";
import type { NodeStep } from "../../topology/model/types.ts";

export interface Apply {
  readonly do: "apply";
  readonly key: ObjectKey | "podService";
  readonly manifest: JsonObject;
  readonly live: KubeObject | undefined;
}

/** Makes keys and a certificate, and writes the Secret that holds them. */
export interface Issue {
  readonly do: "issue";
  readonly key: "issuerSecret" | "clientSecret";
  readonly step: Exclude<RotationStep, "keep"> | "issueClient";
  readonly keyring: Keyring;
  readonly hosts: readonly string[];
  readonly metadata: OwnedMetadata;
  readonly live: KubeObject | undefined;
  readonly nowMs: number;
}

export interface StartTransfer extends Pick<Transfer, "id" | "runIds"> {
  readonly do: "startTransfer";
  readonly kind: "take" | "restore" | "check" | "delete";
  readonly place: BackupPlace;
  readonly shards: readonly Shard[];
  /** Written first, so that no file is ever in a place that no object records. */
  readonly record?: { readonly backup: RedkeyBackup; readonly status: BackupStatus };
}

export type Action = (
  | Apply
  | Issue
  | StartTransfer
  | { readonly do: "cancelTransfer"; readonly discardsFiles?: boolean }
  | { readonly do: "createBackup"; readonly manifest: JsonObject }
  | { readonly do: "setBackupStatus"; readonly backup: RedkeyBackup; readonly status: BackupStatus }
  | {
      readonly do: "setUsers";
      readonly pod: ReachablePod;
      readonly users: readonly AclUser[];
      readonly removed: readonly string[];
    }
  /** A dry-run apply. It comes before any pod is deleted, in case the new template is rejected. */
  | { readonly do: "tryStatefulSet"; readonly manifest: JsonObject }
  /** A dry-run create, before the StatefulSet is deleted in order to be created again. */
  | { readonly do: "trySuccessor"; readonly manifest: JsonObject }
  /** A merge patch. */
  | { readonly do: "patch"; readonly object: KubeObject; readonly patch: JsonObject }
  | { readonly do: "setCondition"; readonly object: KubeObject; readonly condition: JsonObject }
  | {
      readonly do: "delete";
      readonly object: KubeObject;
      readonly propagation?: "Foreground" | "Orphan";
      readonly graceSeconds?: number;
    }
  | { readonly do: "expand"; readonly object: KubeObject; readonly storage: string }
  | { readonly do: "clusterStep"; readonly step: NodeStep }
  | { readonly do: "serverStep"; readonly step: ServerStep }
  /** CONFIG SET on the first server, all or nothing. Then the ConfigMap is written, then the other servers. */
  | {
      readonly do: "reload";
      readonly pods: readonly ReachablePod[];
      readonly pairs: ConfigPairs;
      readonly file: readonly Apply[];
    }
  /** BGSAVE. With `save`, the server's save points are set first. */
  | { readonly do: "snapshot"; readonly pod: ReachablePod; readonly save: string | undefined }
  | { readonly do: "recordEvent"; readonly notice: EventReport }
) & {
  /** The actions after it are taken even if it fails. */
  readonly isOptional?: boolean;
};

/** The revision's operation and step, under Redkey Operator's names. */
export interface Stage {
  readonly status: string;
  readonly substatus: string;
  readonly partition?: number;
}

/** A condition that is no part of `Healthy`. */
export interface Finding extends BlockedReason {
  readonly type: string;
  readonly holds: boolean;
}

export interface Decision extends Stage {
  /** `acted`: reconcile again at once. */
  readonly is: "acted" | "waiting" | "done";
  /** In order. */
  readonly actions: readonly Action[];
  /** What it is waiting for. */
  readonly reason?: string;
  readonly message?: string;
  /** Blocks the revision. The actions are then only repairs. */
  readonly refusal?: BlockedReason;
  /** Fields to write to the revision's status. */
  readonly statusUpdate?: Pick<RevisionStatus, "pinned" | "wipes" | "upgrade" | "slotsMoved" | "slotsToMove">;
  /** Which keys are lost. It is saved before the actions run, because they remove the evidence. */
  readonly loss?: string;
  /** The topology planner has already run, so `decide` adds no separate repair. */
  readonly isPlanned?: boolean;
  /** The UIDs of the pods that the actions make the only holder of some keys. */
  readonly receivers?: readonly string[];
  /** The `Evacuating` condition: why pods that are being drained are still there. */
  readonly evacuation?: BlockedReason;
  /** When something is due that no event would announce, such as the end of an old password. */
  readonly dueMs?: number;
  readonly findings?: readonly Finding[];
  /** For the Redkey's `status.restore`, or null to remove that. It is saved before the actions run. */
  readonly restore?: RestoreStatus | null;
  /** For the Redkey's status. */
  readonly lastScheduleTime?: string;
}

export const finished: Decision = { is: "done", status: "Ready", substatus: "", actions: [] };

/** The stage that the revision is already in, for work that has no stage of its own. */
export function currentStage({ active, previousSpec }: Observed): Stage {
  const { status = "", substatus } = active.status ?? {};
  return {
    status: (status === "Error" ? "Configuring" : status) || (previousSpec ? "" : "Initializing"),
    substatus: substatus?.status ?? "",
    partition: substatus?.upgradingPartition,
  };
}

/** `undefined` if there is nothing to do. */
export function decisionToAct(observed: Observed, actions: readonly Action[]): Decision | undefined {
  return actions.length > 0 ? { is: "acted", ...currentStage(observed), actions } : undefined;
}

export function optional(actions: readonly Action[]): Action[] {
  return actions.map((action) => ({ ...action, isOptional: true }));
}

export function deleteAction(object: KubeObject | undefined, propagation?: "Foreground" | "Orphan"): Action[] {
  return object && object.metadata.deletionTimestamp === undefined ? [{ do: "delete", object, propagation }] : [];
}

/** A patch that fails if the object has changed since it was read. */
export function patchAction(object: KubeObject, { metadata, ...rest }: JsonObject): Action {
  const { resourceVersion } = object.metadata;
  return { do: "patch", object, patch: { ...rest, metadata: { ...(metadata as JsonObject), resourceVersion } } };
}

/** A patch guarded by UID only, since a pod's resource version changes too often. */
export function patchMetadataAction(object: KubeObject, metadata: JsonObject): Action {
  return { do: "patch", object, patch: { metadata: { ...metadata, uid: object.metadata.uid } } };
}

export function resizeAction({ objects: { statefulSet } }: Observed, replicas: number): Action[] {
  return statefulSet ? [patchAction(statefulSet, { spec: { replicas } })] : [];
}

export function namesOf(pods: readonly ObservedPod[]): string {
  return pods.map(({ name }) => name).join(", ");
}

export function serverAction(step: ServerStep): Action {
  return { do: "serverStep", step };
}

/** Records the Warning `WipingData`, once for each revision. */
export function wipeWarning({ active }: Observed, cause: string): Action[] {
  const message = `Every key is about to be lost: ${cause}`;
  return [{ do: "recordEvent", notice: { type: "Warning", reason: "WipingData", message, once: active.metadata.uid } }];
}
