import { setMaxListeners } from "node:events";
import { hashJson } from "../../../formats/hash.ts";
import { isLater } from "../../../kube/client/resource-versions.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import { serviceAccountUsername } from "../../../kube/rbac/access-review.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import type { ModuleSetup } from "../../../runtime/manager/module.ts";
import { done, type ReconcileResult } from "../../../runtime/queue/result.ts";
import type { Priority } from "../../../runtime/queue/work-queue.ts";
import { StatusWriter } from "../../../runtime/status/status-writer.ts";
import type { Schemas } from "../../../runtime/target-writes/schemas.ts";
import { expiresAtMs } from "../../../runtime/target-writes/write-backoff.ts";
import { SecretPatchRecords } from "../act/revert/record-store.ts";
import { type Entries, parseEntries } from "../api/entry.ts";
import { Failure } from "../api/failure.ts";
import { hasRevertPolicy, type Patch, serviceAccountOf } from "../api/kind.ts";
import { matchesRef, type TargetRef, targetId } from "../api/target.ts";
import { clusterReader } from "../observe/cluster-reader.ts";
import { DependencyWatches, watchesAs } from "../observe/dependency-watches.ts";
import { isNamespaceTerminating } from "../observe/namespaces.ts";
import type { SharedLists } from "../observe/shared-lists.ts";
import { TargetWatch, type TargetWatchListener } from "../observe/target-watch.ts";
import { type AggregateStatus, aggregateStatus, changesStatus } from "../status/aggregate.ts";
import { failedOutcome, historyKey, reconcileTarget, type TargetState, type Timing } from "./reconcile-target.ts";

export interface RunnerDependencies {
  readonly setup: ModuleSetup;
  readonly schemas: Schemas;
  readonly lists: SharedLists;
  readonly timing: Timing;
  readonly enqueue: (target: string, priority: Priority) => void;
  readonly competingPatches: (target: string) => readonly string[];
}

/** The spec that a runner is applying, with the watches that it needs. */
interface ActiveSpec extends Entries {
  readonly specId: string;
  readonly reverts: boolean;
  readonly targetWatches: TargetWatch[];
  readonly stopped: AbortController;
}

const statusIntervalMs = 1000;

/** Runs one Patch: watches for its targets, keeps the state of each, and queues those that need a reconcile. */
export class PatchRunner {
  readonly uid: string;
  readonly name: string;
  readonly targets = new Map<string, TargetState>();
  readonly statusWriter = new StatusWriter(statusIntervalMs);
  readonly #dependencies: RunnerDependencies;
  readonly #user: string;
  readonly #records: SecretPatchRecords;
  readonly #accountWatches: ReturnType<typeof watchesAs>;
  readonly #inFlight = new Set<Promise<unknown>>();
  #context: Pick<ReconcileContext, "wake" | "recordEvent">;
  #spec: ActiveSpec | undefined;
  /** The ID of the spec under which the revert records were last listed. */
  #recordsListedFor: string | undefined;

  constructor(patch: Patch, context: ReconcileContext, dependencies: RunnerDependencies) {
    const { client, informers, namespace } = dependencies.setup;
    this.uid = patch.metadata.uid;
    this.name = keyOf(patch.metadata);
    this.#context = context;
    this.#dependencies = dependencies;
    this.#user = serviceAccountUsername(serviceAccountOf(patch));
    this.#records = new SecretPatchRecords(client, namespace, patch);
    this.#accountWatches = watchesAs(this.#user, informers);
  }

  /** Some target has a revert record, or is being reconciled and may get one. */
  get hasPendingRevert(): boolean {
    return this.#inFlight.size > 0 || [...this.targets.values()].some(({ recorded }) => recorded !== undefined);
  }

  /**
   * Learns which targets have revert records. Under `Revert`, call it before `start`. It lists them again for each new
   * spec and for a deletion, since a restore of etcd brings back records that were removed.
   */
  async listRecords(patch: Patch): Promise<void> {
    const specId = specIdOf(patch);
    if (this.#recordsListedFor === specId) return;
    for (const header of await this.#records.headers()) {
      const state = this.#stateOf(header.target);
      const { recorded } = state;
      if (recorded !== undefined && (recorded.uid !== header.uid || recorded.basis === header.basis)) continue;
      // If the listed header differs from the one in memory, an empty basis makes the next reconcile load the record.
      state.recorded = recorded === undefined ? header : { ...header, basis: "" };
      this.requeue(state, "routine");
    }
    this.#recordsListedFor = specId;
  }

  async discardRecords(): Promise<void> {
    this.stop();
    await Promise.allSettled(this.#inFlight);
    for (const state of this.targets.values()) state.recorded = undefined;
    this.#recordsListedFor = undefined;
    await this.#records.removeAll();
  }

  /** Applies this spec from now on. A Patch that is being deleted counts as having no entries, so all is reverted. */
  start(patch: Patch, context: ReconcileContext): void {
    this.#context = context;
    const specId = specIdOf(patch);
    if (this.#spec?.specId === specId) return;
    const spec: ActiveSpec = {
      ...parseEntries(patch.metadata.deletionTimestamp === undefined ? patch : { ...patch, spec: {} }),
      specId,
      reverts: hasRevertPolicy(patch),
      targetWatches: [],
      stopped: new AbortController(),
    };
    setMaxListeners(0, spec.stopped.signal);
    const previous = this.#spec;
    this.#spec = spec;
    const { client, informers } = this.#dependencies.setup;
    const listener: TargetWatchListener = {
      onChange: (ref, version, initial) => this.#onTargetChange(ref, version, initial),
      onState: (watch) => this.#onWatchState(watch),
    };
    for (const entry of spec.valid)
      spec.targetWatches.push(new TargetWatch(entry, this.#user, client, informers, listener));
    // Stopped last, so that the watches which both specs need stay open.
    stopSpec(previous);
    const historyKeys = new Set(spec.valid.map(historyKey));
    for (const state of this.targets.values()) {
      state.outcome = undefined;
      state.changedSource = undefined;
      for (const key of state.histories.keys()) if (!historyKeys.has(key)) state.histories.delete(key);
      this.requeue(state, "routine");
    }
  }

  /** Stops every read, write and watch. */
  stop(): void {
    stopSpec(this.#spec);
    this.#spec = undefined;
    this.statusWriter.cancelWake();
    for (const [id, state] of this.targets) {
      closeDependencies(state);
      if (state.recorded === undefined && this.#inFlight.size === 0) this.targets.delete(id);
    }
  }

  aggregateStatus(): AggregateStatus {
    const { targetWatches = [], invalid = new Map() } = this.#spec ?? {};
    return aggregateStatus(targetWatches, invalid, [...this.targets.values()]);
  }

  requeue(state: TargetState, priority: Priority): void {
    state.stale = true;
    state.wokenMs = performance.now();
    if (this.#spec !== undefined) this.#dependencies.enqueue(targetId(state.ref), priority);
  }

  /** Called by a worker for a queued target. */
  async work(id: string, signal: AbortSignal): Promise<ReconcileResult> {
    const [spec, state] = [this.#spec, this.targets.get(id)];
    if (spec === undefined || state === undefined) return done();
    if (!state.stale && state.watchedVersion === state.reconciledVersion) return done();
    const reconciling = this.#reconcile(id, state, spec, signal);
    this.#inFlight.add(reconciling);
    try {
      return await reconciling;
    } catch (error) {
      state.stale = true;
      if (spec.stopped.signal.aborted) return done();
      const failure = new Failure("ApiUnavailable", "the pass timed out or failed; the operator's log says where");
      state.outcome = failedOutcome(failure, state, spec.targetWatches);
      this.#scheduleStatus();
      throw error;
    } finally {
      this.#inFlight.delete(reconciling);
      if (this.#spec === undefined) closeDependencies(state);
      if (spec !== this.#spec || spec.valid.length === 0) this.#scheduleStatus();
    }
  }

  async #reconcile(id: string, state: TargetState, spec: ActiveSpec, signal: AbortSignal): Promise<ReconcileResult> {
    const { setup, schemas, lists, timing, competingPatches } = this.#dependencies;
    const { targetWatches } = spec;
    const versionBefore = state.watchedVersion;
    state.stale = false;
    const { outcome, result } = await reconcileTarget(state, {
      timing,
      lists,
      targetWatches,
      invalid: [...spec.invalid.keys()],
      signal: spec.stopped.signal,
      cluster: clusterReader(setup.client, schemas, this.#user, signal),
      records: spec.reverts ? this.#records : undefined,
      dependencies: this.#dependencyWatchesFor(state),
      log: setup.log.child({ object: this.name }),
      competingPatches: () => competingPatches(id),
      recordEvent: (event) => this.#context.recordEvent(event),
      isNamespaceTerminating: (namespace) => isNamespaceTerminating(setup.client.with({ signal }), namespace),
    });
    spec.stopped.signal.throwIfAborted();
    if (result.do !== "rest") state.stale = true;
    if (outcome === undefined) return result;
    if (changesStatus(state.outcome, outcome)) this.#scheduleStatus();
    state.outcome = outcome;

    const isNamed = targetWatches.some(
      ({ named, entry }) => named !== undefined && matchesRef(entry.targets, state.ref),
    );
    const changedMeanwhile = state.watchedVersion !== versionBefore || (state.stale && result.do === "rest");
    const isTarget = outcome.results.size > 0 || state.recorded !== undefined || isNamed;
    return isTarget || changedMeanwhile ? result : this.#forget(id, state);
  }

  /**
   * Drops the state of an object that is no longer a target, once its write back-off has expired. A patch may deselect
   * its own target while someone selects it again each time, and those writes must be slowed down too.
   */
  #forget(id: string, state: TargetState): ReconcileResult {
    closeDependencies(state);
    const { backoffRules } = this.#dependencies.timing;
    const untilMs = [...state.histories.values()].map(({ backoff }) => expiresAtMs(backoff, backoffRules));
    const afterMs = Math.max(...untilMs) - performance.now();
    state.stale = true;
    if (afterMs > 0) return done(afterMs + 1);
    this.targets.delete(id);
    return done();
  }

  #onTargetChange(ref: TargetRef, version: string | undefined, initial: boolean): void {
    const state = this.#stateOf(ref);
    if (this.#spec?.reverts && isLater(state.watchedVersion, version)) {
      // The version has gone backwards, so etcd was restored, and the revert records with it.
      this.#recordsListedFor = undefined;
      this.#context.wake();
    }
    state.watchedVersion = version;
    state.wokenMs = performance.now();
    if (version === undefined) state.stale = true;
    if (state.stale || version !== state.reconciledVersion)
      this.#dependencies.enqueue(targetId(ref), initial ? "routine" : "change");
  }

  #onWatchState(watch: TargetWatch): void {
    const { named, entry } = watch;
    // Targets are forgotten while a watch fails, and on recovery the watch sends events only for those that changed.
    for (const ref of watch.failure === undefined ? watch.candidates() : []) {
      if (!this.targets.has(targetId(ref))) this.requeue(this.#stateOf(ref), "routine");
    }
    for (const state of this.targets.values()) {
      const isAffected = state.outcome !== undefined || named !== undefined;
      if (isAffected && matchesRef(entry.targets, state.ref)) this.requeue(state, "routine");
    }
    this.#scheduleStatus();
  }

  #stateOf(ref: TargetRef): TargetState {
    const id = targetId(ref);
    const state = this.targets.get(id) ?? {
      ref,
      stale: true,
      wokenMs: 0,
      conflictedReconciles: 0,
      histories: new Map(),
    };
    this.targets.set(id, state);
    return state;
  }

  /** A method of its own, so that the callback, which outlives the reconcile, captures none of its variables. */
  #dependencyWatchesFor(state: TargetState): DependencyWatches {
    return new DependencyWatches(this.#accountWatches, (changed) => {
      state.changedSource ??= changed;
      this.requeue(state, "change");
    });
  }

  /** Waits a little to batch changes, since computing the status goes through every target. */
  #scheduleStatus(): void {
    this.statusWriter.wakeSoon(Math.min(statusIntervalMs, 10 + this.targets.size), () => this.#context.wake());
  }
}

/** The generation alone is not enough: after a restore of etcd, it is used again for another spec. */
function specIdOf({ metadata, spec }: Patch): string {
  return hashJson([metadata.generation, metadata.deletionTimestamp, spec], 16);
}

function stopSpec(spec: ActiveSpec | undefined): void {
  spec?.stopped.abort();
  for (const watch of spec?.targetWatches ?? []) watch.release();
}

function closeDependencies(state: TargetState): void {
  state.dependencies?.close();
  state.dependencies = undefined;
}
