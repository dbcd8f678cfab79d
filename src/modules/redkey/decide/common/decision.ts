/** What one look at a Redkey can lead to. */
import type { JsonObject } from "../../../../formats/json.ts";
import type { KubeObject } from "../../../../kube/objects/object.ts";
import type { EventReport } from "../../../../runtime/status/events.ts";
import type { BlockedReason } from "../../api/blocked-error.ts";
import type { RevisionStatus } from "../../api/schema.ts";
import type { ObjectKey } from "../../observe/objects.ts";
import type { Observed, ReachablePod } from "../../observe/observed.ts";
import type { ConfigPairs } from "../../redis/steps/config-set.ts";
import type { ServerStep } from "../../redis/steps/server-steps.ts";
import type { NodeStep } from "../../topology/model/types.ts";

export interface Apply {
  readonly do: "apply";
  readonly key: ObjectKey;
  readonly manifest: JsonObject;
  readonly live: KubeObject | undefined;
}

export type Action = (
  | Apply
  /** Fails if the API server would refuse this StatefulSet, so that no pod is given up for one that cannot follow it. */
  | { readonly do: "tryStatefulSet"; readonly manifest: JsonObject }
  /** Fails if the API server would refuse to create this StatefulSet once the one of its name has gone. */
  | { readonly do: "trySuccessor"; readonly manifest: JsonObject }
  /** A merge patch. */
  | { readonly do: "patch"; readonly object: KubeObject; readonly patch: JsonObject }
  | { readonly do: "setCondition"; readonly object: KubeObject; readonly condition: JsonObject }
  | { readonly do: "delete"; readonly object: KubeObject; readonly propagation?: "Foreground" | "Orphan" }
  | { readonly do: "expand"; readonly object: KubeObject; readonly storage: string }
  | { readonly do: "clusterStep"; readonly step: NodeStep }
  | { readonly do: "serverStep"; readonly step: ServerStep }
  /** The first server tries the directives, all or nothing. Then the file follows, and then the other servers. */
  | {
      readonly do: "reload";
      readonly pods: readonly ReachablePod[];
      readonly pairs: ConfigPairs;
      readonly file: readonly Apply[];
    }
  /** With `save`, it also takes these as its save points. */
  | { readonly do: "snapshot"; readonly pod: ReachablePod; readonly save: string | undefined }
  | { readonly do: "recordEvent"; readonly notice: EventReport }
) & {
  /** The actions after it are taken even if it fails. */
  readonly isOptional?: boolean;
};

/** Where the revision stands, in Redkey Operator's words. */
export interface Stage {
  readonly status: string;
  readonly substatus: string;
  readonly partition?: number;
}

export interface Decision extends Stage {
  /** `acted`: look again at once. */
  readonly is: "acted" | "waiting" | "done";
  /** In order. */
  readonly actions: readonly Action[];
  /** What it is waiting for. */
  readonly reason?: string;
  readonly message?: string;
  /** Holds the revision up. The actions then only keep the running servers safe. */
  readonly refusal?: BlockedReason;
  /** To be stored on the revision. */
  readonly statusUpdate?: Pick<RevisionStatus, "pinned" | "wipes" | "upgrade" | "slotsMoved" | "slotsToMove">;
  /** Which keys are lost. It is stored before the actions, which leave no trace of it. */
  readonly loss?: string;
  /** The planner has had its say. */
  readonly isPlanned?: boolean;
  /** The UIDs of the pods that the actions make the only holder of some keys. */
  readonly receivers?: readonly string[];
  /** Why pods that are to be evicted are still there. */
  readonly evacuation?: BlockedReason;
  /** When the old password is to end. */
  readonly overlapEndsMs?: number;
}

export const finished: Decision = { is: "done", status: "Ready", substatus: "", actions: [] };

/** For work that is no stage of its own. */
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

/** Only while the object is as it was read. */
export function patchAction(object: KubeObject, { metadata, ...rest }: JsonObject): Action {
  const { resourceVersion } = object.metadata;
  return { do: "patch", object, patch: { ...rest, metadata: { ...(metadata as JsonObject), resourceVersion } } };
}

/** A pod's status changes too often for its version to be a condition. Its UID is. */
export function patchMetadataAction(object: KubeObject, metadata: JsonObject): Action {
  return { do: "patch", object, patch: { metadata: { ...metadata, uid: object.metadata.uid } } };
}

export function serverAction(step: ServerStep): Action {
  return { do: "serverStep", step };
}

/** Records the Warning `WipingData`, once for each revision. */
export function wipeWarning({ active }: Observed, cause: string): Action[] {
  const message = `Every key is about to be lost: ${cause}`;
  return [{ do: "recordEvent", notice: { type: "Warning", reason: "WipingData", message, once: active.metadata.uid } }];
}
