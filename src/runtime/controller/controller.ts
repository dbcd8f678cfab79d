/** The controller as a module's author writes it. The runtime does the queueing, retries, leadership and metrics. */

import type { Backoff } from "../../kube/async/timing.ts";
import type { Source } from "../../kube/cache/informer.ts";
import type { Change, Reader } from "../../kube/cache/store.ts";
import type { Client } from "../../kube/client/client.ts";
import type { KubeObject, ObjectRef } from "../../kube/objects/object.ts";
import type { Log } from "../log.ts";
import type { ReconcileResult } from "../queue/result.ts";
import type { EventReport } from "../status/events.ts";
import type { Health } from "../status/health.ts";
import type { Cache, Watched } from "./cache.ts";

export interface ReconcileContext {
  /** Has seen this object's earlier writes, unless the watch is more than 30 s behind. */
  readonly cache: Cache;
  /** Live reads and writes. Writes stop when the run times out or leadership is in doubt. */
  readonly client: Client;
  readonly log: Log;
  readonly signal: AbortSignal;
  /** Records an Event on the object being reconciled. */
  recordEvent(event: EventReport): void;
  /** Runs this object again. It may be called long after this run has ended. */
  wake(): void;
  /** Throws if this process may no longer act. Call it before each effect that does not go through `client`. */
  assertLeading(): void;
  /**
   * Reads a source that is only known at run time, and runs this object again whenever the source has a change that
   * `isRelevant` (by default, any). The watch lasts until a run finishes without asking for it, or the object is gone.
   * Throws `UnavailableError` if the kind is missing or forbidden, and runs the object again when that ends.
   */
  watch<S extends KubeObject>(source: Source<S>, isRelevant?: (change: Change<S>) => boolean): Promise<Reader<S>>;
}

export interface Finalizer<T> {
  readonly name: string;
  /** Finalizers of the operator that this one replaces. They come off when the object is deleted. */
  readonly inherited?: readonly string[];
  /** Whether this object needs the finalizer; by default all do. One that stops needing it loses it without cleanup. */
  needed?(object: T): boolean;
  /** Comes first in every run, while the object's finalizers are still as they were. */
  prepare?(object: T, context: ReconcileContext): Promise<void> | void;
  /** The finalizer could not be put on or taken off, so `reconcile` has not run. */
  onWriteFailed?(object: T, context: ReconcileContext): void;
  /** Must tolerate never having been set up, and being run again. Return an outcome to keep the finalizer for now. */
  cleanup(object: T, context: ReconcileContext): Promise<ReconcileResult | undefined>;
}

export interface Relation {
  readonly watched: Watched;
  affected(object: KubeObject, cache: Cache): readonly ObjectRef[];
}

export interface Controller<T extends KubeObject = KubeObject> {
  /** The `controller` label of its metrics and logs. */
  readonly name: string;
  readonly for: Watched<T>;
  /** Kinds whose controlling owner, if it is of our kind, runs again when they change. */
  readonly owns?: readonly Watched[];
  readonly watches?: readonly Relation[];
  /**
   * Set it if only this controller writes the status and its `Ready` condition. A change to the status alone then causes
   * no reconcile, and a reconcile that throws sets `Ready` to `False`.
   */
  readonly ownsStatus?: boolean;
  readonly finalizer?: Finalizer<T>;
  /** Default 8. */
  readonly concurrency?: number;
  /** Default 2 minutes. */
  readonly timeoutMs?: number;
  /** Default 5 ms to 1000 s. */
  readonly backoff?: Backoff;
  /** Is told which object to look at, never what happened to it. A throw is retried; a 409 is retried quietly. */
  reconcile(object: T, context: ReconcileContext): Promise<ReconcileResult>;
  /** For `keelson_object_state`. It is asked at each scrape, so it must be cheap. Absent leaves the object out. */
  health?(object: T, nowMs: number): Health | undefined;
  /** The object is gone, or is being deleted and `finalizer` has no more to do: drop whatever is kept in memory for it. */
  forget?(ref: ObjectRef): void;
}

export function defineController<T extends KubeObject>(controller: Controller<T>): Controller {
  return controller;
}

/** Runs the objects that `affected` names whenever one of `watched` changes. It is asked about both old and new. */
export function related<T extends KubeObject>(
  watched: Watched<T>,
  affected: (object: T, cache: Cache) => readonly ObjectRef[],
): Relation {
  return { watched, affected };
}
