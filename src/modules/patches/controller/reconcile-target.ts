/** Reconciles one target of one Patch: reads it, applies the entries, and says when to reconcile it again. */
import { retryingConflicts } from "../../../kube/client/conflicts.ts";
import { hasCode } from "../../../kube/errors.ts";
import type { Log } from "../../../runtime/log.ts";
import { done, failed, type ReconcileResult, retry } from "../../../runtime/queue/result.ts";
import type { EventReport } from "../../../runtime/status/events.ts";
import type { RecordHeader } from "../../../runtime/target-writes/revert-records.ts";
import type { WriteBackoffRules } from "../../../runtime/target-writes/write-backoff.ts";
import { applyEntries, type WriteHistory } from "../act/apply-entries.ts";
import type { PatchRecords } from "../act/revert/record-store.ts";
import { RevertRecorder } from "../act/revert/recorder.ts";
import { ClusterWriter } from "../act/target-writer.ts";
import type { Entry } from "../api/entry.ts";
import { asFailure, asRevertFailure, Failure } from "../api/failure.ts";
import type { Unstructured } from "../api/object.ts";
import { describeTarget, matchesRef, type TargetRef } from "../api/target.ts";
import { type ClusterReader, readTarget, underServedVersion } from "../observe/cluster-reader.ts";
import type { DependencyWatches } from "../observe/dependency-watches.ts";
import { type ObjectReader, type ReadRequest, withPrefetch } from "../observe/object-reader.ts";
import type { SharedLists } from "../observe/shared-lists.ts";
import type { TargetWatch } from "../observe/target-watch.ts";
import { type OutputReservation, readWithinBudget, withOutputReservation } from "../plan/output-budget.ts";
import type { TargetOutcome } from "../status/aggregate.ts";

export interface Timing {
  readonly resyncMs: number;
  /** How often to reconcile a target when the account may not watch it or one of its sources. */
  readonly pollMs: number;
  readonly backoffRules: WriteBackoffRules;
}

/** What is kept of a target between reconciles. It holds none of the object's content. */
export interface TargetState {
  readonly ref: TargetRef;
  /** It needs a reconcile even if the target itself has not changed. */
  stale: boolean;
  /** When it was last woken, or its last reconcile ended. A shared list must be newer than this. */
  wokenMs: number;
  /** The latest resource version from the watch. If it equals `reconciledVersion`, the event was for our own write. */
  watchedVersion?: string;
  reconciledVersion?: string;
  /** Absent until the target has been reconciled under the current spec. */
  outcome?: TargetOutcome;
  /** How many reconciles in a row have ended in conflicts. */
  conflictedReconciles: number;
  /** Those of the last reconcile. They are closed only after the next one, so that no event is missed. */
  dependencies?: DependencyWatches;
  /** The source whose change woke the target. The next reconcile reads it at the same time as the target. */
  changedSource?: ReadRequest;
  /** By `historyKey`. */
  readonly histories: Map<string, WriteHistory>;
  recorded?: RecordHeader;
}

export interface TargetContext {
  readonly targetWatches: readonly TargetWatch[];
  /** Names of the entries that cannot be parsed. */
  readonly invalid: readonly string[];
  readonly cluster: ClusterReader;
  readonly records: PatchRecords | undefined;
  readonly dependencies: DependencyWatches;
  readonly lists: SharedLists;
  readonly timing: Timing;
  readonly log: Log;
  /** Aborts when the spec is replaced. A write that has been sent is still awaited, so that its effect is recorded. */
  readonly signal: AbortSignal;
  readonly competingPatches: () => readonly string[];
  readonly recordEvent: (event: EventReport) => void;
  readonly isNamespaceTerminating: (namespace: string) => Promise<boolean>;
}

const maxAttempts = 8;
/** Patches that start on one target together conflict for a moment, which is not worth reporting. */
const unreportedConflicts = 2;

export function historyKey({ hash, name }: Entry): string {
  return `${hash} ${name}`;
}

export async function reconcileTarget(
  state: TargetState,
  context: TargetContext,
): Promise<{ outcome?: TargetOutcome; result: ReconcileResult }> {
  const { dependencies, timing, signal } = context;
  const watches = context.targetWatches.filter(({ entry }) => matchesRef(entry.targets, state.ref));
  let needsPolling = watches.some(({ isDenied }) => isDenied);
  const reader = watchingReader(state, context, () => {
    needsPolling = true;
  });
  try {
    const outcome = await retryingConflicts(maxAttempts, () =>
      withOutputReservation("patches", signal, (reservation) =>
        readAndApply(state, watches, reader, reservation, context),
      ),
    );
    state.conflictedReconciles = 0;
    return { outcome, result: resultFor(outcome, needsPolling ? timing.pollMs : undefined, performance.now()) };
  } catch (error) {
    if (!hasCode(error, 409)) throw error;
    state.conflictedReconciles += 1;
    const failure = new Failure("Contested", "the target changes again between each read and its write");
    const isReported = state.conflictedReconciles > unreportedConflicts;
    return { outcome: isReported ? failedOutcome(failure, state, watches) : undefined, result: retry() };
  } finally {
    state.dependencies?.close();
    state.dependencies = dependencies.isEmpty ? undefined : dependencies;
    state.wokenMs = performance.now();
  }
}

/** The reader for templates. It watches whatever it reads, and calls `onUnwatched` if the account may not. */
function watchingReader(state: TargetState, context: TargetContext, onUnwatched: () => void): ObjectReader {
  const { cluster, dependencies, lists, signal } = context;
  const shared = lists.readerFor(cluster, (read) => Math.max(state.wokenMs, dependencies.lastEventMs(read)));
  // The prefetch misses no change, because the last reconcile's watches cover that source until this one ends.
  const reader = state.changedSource && state.dependencies ? withPrefetch(shared, state.changedSource) : shared;
  state.changedSource = undefined;
  return {
    signal,
    schema: cluster.schema,
    resolve: (kind, isComputed) =>
      cluster.resolve(kind).catch(async (error: unknown) => {
        if (asFailure(error).reason === "KindNotFound" && !isComputed) await dependencies.watchForKind(kind, signal);
        throw error;
      }),
    read: async (read) => {
      if (!(await dependencies.watch(read, signal))) onUnwatched();
      return reader.read(read);
    },
  };
}

async function readAndApply(
  state: TargetState,
  watches: readonly TargetWatch[],
  reader: ObjectReader,
  reservation: OutputReservation,
  context: TargetContext,
): Promise<TargetOutcome> {
  const { cluster, records, invalid, log, recordEvent } = context;
  const { ref, histories } = state;
  const entries = watches.map(({ entry }) => entry);
  const writer = new ClusterWriter(cluster);
  const onSkipped = (paths: readonly string[]): void => {
    const fields = paths.join(", ");
    const message = `${describeTarget(ref)} keeps these fields, as someone else has changed them since: ${fields}`;
    log.warn({ target: describeTarget(ref), fields }, "left fields that someone else has changed");
    recordEvent({ type: "Warning", reason: "RevertSkipped", message });
  };
  const recorder = records && new RevertRecorder({ records, state, entries, invalid, reader, writer, onSkipped });

  context.signal.throwIfAborted();
  state.reconciledVersion = undefined;
  const live = await readWithinBudget(reservation, () => readTarget(cluster, ref)).catch((error: unknown) =>
    findForRevert(asFailure(error), state, watches, context),
  );
  if (live instanceof Failure) return failedOutcome(live, state, watches);
  const dropFailure = await recorder?.dropStaleRecord(live).catch(asFailure);
  if (dropFailure instanceof Failure) return failedOutcome(dropFailure, state, watches);
  if (live === undefined) {
    const named = watches.filter((watch) => watch.named !== undefined);
    const failure = new Failure("TargetNotFound", "it does not exist, and Keelson never creates a target");
    return failedOutcome(failure, state, named);
  }

  const { target, ...outcome } = await applyEntries(live, {
    entries,
    reader,
    writer,
    reservation,
    recorder,
    backoffRules: context.timing.backoffRules,
    clock: () => performance.now(),
    competingPatches: context.competingPatches,
    historyOf: (entry) => {
      const history = histories.get(historyKey(entry)) ?? {};
      histories.set(historyKey(entry), history);
      return history;
    },
    onWrite: ({ entry }) =>
      log.info({ target: describeTarget(ref), entry: entry?.name }, entry ? "patched" : "reverted"),
  });
  state.reconciledVersion = target.metadata.resourceVersion;
  return { ...outcome, generation: target.metadata.generation };
}

/**
 * Handles a target that has a revert record and cannot be read. The record must not block the Patch for ever because the
 * target's API version is gone, or its namespace with the roles in it. `undefined` means that the target is gone.
 */
async function findForRevert(
  failure: Failure,
  { ref, recorded }: TargetState,
  watches: readonly TargetWatch[],
  { cluster, isNamespaceTerminating }: TargetContext,
): Promise<Unstructured | Failure | undefined> {
  if (recorded === undefined) return failure;
  if (failure.reason === "Forbidden" && ref.namespace !== undefined && (await isNamespaceTerminating(ref.namespace)))
    return undefined;
  if (failure.reason !== "KindNotFound") return failure;
  const served = await underServedVersion(cluster, ref).catch(asFailure);
  if (served === undefined || served instanceof Failure) return served;
  return watches.length > 0 ? failure : readTarget(cluster, served).catch(asFailure);
}

/** The outcome of a reconcile that could not be finished. */
export function failedOutcome(failure: Failure, state: TargetState, all: readonly TargetWatch[]): TargetOutcome {
  const watches = all.filter(({ entry }) => matchesRef(entry.targets, state.ref));
  // A failed watch is reported once for its entry, not for each of its targets.
  const affected = watches.filter((watch) => watch.includes(state.ref) && watch.failure === undefined);
  const isReported = affected.length > 0 || watches.some((watch) => watch.failure !== undefined);
  return {
    results: new Map(affected.map(({ entry }) => [entry.name, failure])),
    revertFailure: state.recorded && !isReported ? asRevertFailure(failure) : undefined,
  };
}

function resultFor(outcome: TargetOutcome, pollMs: number | undefined, nowMs: number): ReconcileResult {
  const { results, revertFailure, dueMs } = outcome;
  const hasFailed = [revertFailure, ...results.values()].some((failure) => failure && failure.reason !== "Contested");
  const delaysMs = [pollMs, dueMs === undefined ? undefined : dueMs - nowMs + 1];
  const afterMs = Math.min(...delaysMs.filter((delayMs) => delayMs !== undefined));
  return hasFailed ? failed(afterMs) : done(Number.isFinite(afterMs) ? afterMs : undefined);
}
