/** What one reconcile of one cluster works with. */
import type { JsonObject } from "../../formats/json.ts";
import type { Pod, StatefulSet } from "../../kube/kinds.ts";
import type { Context } from "../../runtime/controller.ts";
import type { RevisionSpec, RevisionStatus } from "./api.ts";
import type { Halt } from "./halt.ts";
import type { Redkey } from "./kind.ts";
import type { Fleet, Reached, Session } from "./nodes/fleet.ts";
import type { Owned } from "./owned.ts";
import type { Revision } from "./queue.ts";
import type { Health, PodRef, PodView } from "./topology/contract.ts";

export interface Site {
  readonly defaultImage: string;
  readonly isOpenShift: boolean;
}

export interface Sight {
  readonly statefulSet: StatefulSet | undefined;
  /** Those that the StatefulSet owns, in the order of their ordinals. */
  readonly pods: readonly Pod[];
  readonly views: readonly PodView[];
  readonly reached: readonly (PodRef & Reached)[];
  /** Why one of the others did not answer. */
  readonly silence: string | undefined;
  /** Why a pod with the present template cannot start, if more waiting is unlikely to help. */
  readonly failure: string | undefined;
}

export interface Turn {
  readonly redkey: Redkey;
  readonly active: Revision;
  readonly spec: RevisionSpec;
  /** The spec last applied, if another is being worked on. */
  readonly before: RevisionSpec | undefined;
  readonly isApplied: boolean;
  /** Those that were begun since, and given up. */
  readonly abandoned: readonly Revision[];
  readonly context: Context;
  readonly owned: Owned;
  readonly fleet: Fleet;
  readonly session: Session;
  readonly sight: Sight;
  /** Of the servers in `sight`. Absent for a standalone server, and with no primaries. */
  readonly health: Health | undefined;
  /** For how long the servers have looked the same. */
  readonly stillMs: number;
  readonly site: Site;
  /** UIDs and restart counts of the pods that have been told to hand over before they exit. */
  readonly graceful: Set<string>;
}

/** What the revision's pods are to be made from, and to ask of clients. */
export interface Wanted {
  readonly template: JsonObject;
  readonly password: string | undefined;
}

export interface Progress {
  /** `acted`: look again at once. */
  readonly is: "acted" | "waiting" | "done";
  readonly status: string;
  readonly substatus: string;
  readonly partition?: number;
  /** What it is waiting for. */
  readonly reason?: string;
  readonly message?: string;
  /** To be stored on the revision before anything else is done. */
  readonly record?: Pick<RevisionStatus, "pinned" | "wipes" | "upgrade" | "slotsMoved" | "slotsToMove">;
}

export interface Result extends Progress {
  readonly halt?: Halt;
  /** The halt holds the revision up, but the servers are being mended meanwhile. */
  readonly isRepairing?: boolean;
  readonly overlapEndsMs?: number;
}

export const finished: Progress = { is: "done", status: "Ready", substatus: "" };

/** Until it is, its status does not say which pods are outdated. */
export function isCaughtUp(statefulSet: StatefulSet | undefined): boolean {
  const { metadata, status } = statefulSet ?? {};
  return status?.updateRevision !== undefined && status.observedGeneration === metadata?.generation;
}

export function ordinalOf({ metadata }: { readonly metadata: { readonly name: string } }): number {
  return Number(metadata.name.slice(metadata.name.lastIndexOf("-") + 1));
}

export function isRunning({ status }: Pod): boolean {
  return status?.containerStatuses?.find(({ name }) => name === "redis")?.state?.running !== undefined;
}
