/** One turn of a worker on one target of one Patch: read it, run the pass, note the outcome, say when to come back. */
import { hasCode } from "../../../kube/errors.ts";
import type { Log } from "../../../runtime/log.ts";
import type { ReconcileResult } from "../../../runtime/queue/result.ts";
import type { EventReport } from "../../../runtime/status/events.ts";
import type { RecordHeader } from "../../../runtime/targets/revert-records.ts";
import type { WriteBackoffRules } from "../../../runtime/targets/write-backoff.ts";
import { asRevertFailure, type EntryMemory, type PassResult, runPass } from "../act/apply-entries.ts";
import type { Records } from "../act/revert/record-store.ts";
import { Ledger } from "../act/revert/recorder.ts";
import type { Account } from "../act/target-writer.ts";
import { asResult, Failure } from "../api/failure.ts";
import { covers, describeTarget, type TargetRef } from "../api/target.ts";
import type { Wakeups } from "../observe/dependency-watches.ts";
import { type Read, readingAhead, type Subject, type World } from "../observe/object-reader.ts";
import type { SharedLists } from "../observe/shared-lists.ts";
import type { Selection } from "../observe/target-watch.ts";
import { type OutputShare, readWithin, withOutputShare } from "../plan/output-budget.ts";

export interface Timing {
  readonly resyncMs: number;
  readonly pollMs: number;
  readonly fightRules: WriteBackoffRules;
}

/** All that is kept of a target. None of it is content. */
export interface TargetState {
  readonly ref: TargetRef;
  /** Something other than the target itself calls for a pass. */
  stale: boolean;
  /** When it was last woken, or its last pass ended. A shared list must be newer. */
  wokenMs: number;
  /** As the watch last told it, and as the last pass left it. If they agree, the news was our own write. */
  heardVersion?: string;
  seenVersion?: string;
  /** Absent until a pass has run for the current spec. */
  outcome?: Outcome;
  conflictingVisits: number;
  /** Those of the last pass. They are closed only after the next, so that no watch has a gap. */
  wakeups?: Wakeups;
  /** The source whose change has woken it. The next pass reads that beside the target, not after it. */
  changed?: Read;
  /** By the name and the hash of the entry. */
  readonly memories: Map<string, EntryMemory>;
  recorded?: RecordHeader;
}

export interface Outcome extends Omit<PassResult, "target"> {
  readonly generation?: number;
}

export interface Visit {
  readonly selections: readonly Selection[];
  readonly invalid: readonly string[];
  readonly account: Account;
  readonly records: Records | undefined;
  readonly wakeups: Wakeups;
  readonly lists: SharedLists;
  readonly timing: Timing;
  readonly log: Log;
  /** Aborts when the spec is replaced. A write that has left is waited for, so that its effect is never missed. */
  readonly signal: AbortSignal;
  readonly rivalPatches: () => readonly string[];
  readonly recordEvent: (notice: EventReport) => void;
  readonly isNamespaceEnding: (namespace: string) => Promise<boolean>;
}

const maxConflicts = 8;
/** Many Patches that start on one target conflict for a moment, and that is not worth a report. */
const quietConflictingVisits = 2;

export async function visitTarget(
  state: TargetState,
  visit: Visit,
): Promise<{ outcome?: Outcome; next: ReconcileResult }> {
  const { wakeups, timing, signal, account } = visit;
  const selections = visit.selections.filter(({ entry }) => covers(entry.targets, state.ref));
  let isPolled = selections.some(({ isDeaf }) => isDeaf);
  const shared = visit.lists.worldOf(account, (read) => Math.max(state.wokenMs, wakeups.heardMs(read)));
  // The last pass's wake-ups follow it until this one ends, so no change falls between the read and its watch.
  const sharing = state.changed && state.wakeups ? readingAhead(shared, state.changed) : shared;
  state.changed = undefined;
  const world: World = {
    ...account.world,
    signal,
    resolve: (kind, isComputed) =>
      account.world.resolve(kind).catch(async (error: unknown) => {
        if (asResult(error).reason === "KindNotFound" && !isComputed) await wakeups.awaitKind(kind, signal);
        throw error;
      }),
    read: async (read) => {
      if (!(await wakeups.follow(read, signal))) isPolled = true;
      return sharing.read(read);
    },
  };
  try {
    for (let conflicts = 0; conflicts < maxConflicts; conflicts += 1) {
      const outcome = await withOutputShare("patches", signal, (share) =>
        attempt(state, selections, world, share, visit),
      ).catch((error: unknown) => {
        if (!hasCode(error, 409)) throw error;
      });
      if (outcome === undefined) continue;
      state.conflictingVisits = 0;
      return { outcome, next: nextAfter(outcome, isPolled ? timing.pollMs : undefined) };
    }
    state.conflictingVisits += 1;
    const failure = new Failure("Contested", "the target changes again between each read and its write");
    const outcome =
      state.conflictingVisits > quietConflictingVisits ? failedOutcome(failure, state, selections) : undefined;
    return { outcome, next: { do: "retry" } };
  } finally {
    state.wakeups?.close();
    state.wakeups = wakeups.isEmpty ? undefined : wakeups;
    state.wokenMs = performance.now();
  }
}

/** For a pass that could not be finished. */
export function failedOutcome(failure: Failure, { ref, recorded }: TargetState, all: readonly Selection[]): Outcome {
  const selections = all.filter(({ entry }) => covers(entry.targets, ref));
  // A selection that has failed speaks for all its targets.
  const failing = selections.filter((selection) => selection.includes(ref) && selection.failure === undefined);
  const isTold = failing.length > 0 || selections.some((selection) => selection.failure !== undefined);
  return {
    results: new Map(failing.map(({ entry }) => [entry.name, failure])),
    revertFailure: recorded && !isTold ? asRevertFailure(failure) : undefined,
  };
}

/** A record must not block for ever because the target's namespace, with the roles in it, or its API version is gone. */
async function findForRevert(
  failure: Failure,
  { ref, recorded }: TargetState,
  selections: readonly Selection[],
  { account, isNamespaceEnding }: Visit,
): Promise<Subject | Failure | undefined> {
  if (recorded === undefined) return failure;
  if (failure.reason === "Forbidden" && ref.namespace !== undefined && (await isNamespaceEnding(ref.namespace)))
    return undefined;
  if (failure.reason !== "KindNotFound") return failure;
  const served = await account.underServedVersion(ref).catch(asResult);
  if (served === undefined || served instanceof Failure) return served;
  return selections.length > 0 ? failure : account.get(served).catch(asResult);
}

function nextAfter({ results, revertFailure, dueMs }: Outcome, pollMs: number | undefined): ReconcileResult {
  const failures = [revertFailure, ...results.values()].filter((failure) => failure && failure.reason !== "Contested");
  const delaysMs = [pollMs, dueMs === undefined ? undefined : dueMs - performance.now() + 1];
  const afterMs = Math.min(...delaysMs.filter((delayMs) => delayMs !== undefined));
  if (failures.length > 0) return { do: "fail", withinMs: afterMs };
  return Number.isFinite(afterMs) ? { do: "runAgain", afterMs } : { do: "rest" };
}

async function attempt(
  state: TargetState,
  selections: Selection[],
  world: World,
  share: OutputShare,
  visit: Visit,
): Promise<Outcome> {
  const { account, records, invalid, log, recordEvent } = visit;
  const { ref, memories } = state;
  const entries = selections.map(({ entry }) => entry);
  const ledger =
    records &&
    new Ledger({
      records,
      memory: state,
      entries,
      invalid,
      world,
      writer: account,
      onLeft: (fields) => {
        const paths = fields.map(({ shown }) => shown).join(", ");
        const message = `${describeTarget(ref)} keeps these fields, as someone else has changed them since: ${paths}`;
        log.warn({ target: describeTarget(ref), fields: paths }, "left fields that someone else has changed");
        recordEvent({ type: "Warning", reason: "RevertSkipped", message });
      },
    });

  visit.signal.throwIfAborted();
  state.seenVersion = undefined;
  const target = await readWithin(share, () => account.get(ref)).catch((error: unknown) =>
    findForRevert(asResult(error), state, selections, visit),
  );
  if (target instanceof Failure) return failedOutcome(target, state, selections);
  const unforgotten = await ledger?.forgetUnless(target).catch(asResult);
  if (unforgotten instanceof Failure) return failedOutcome(unforgotten, state, selections);
  if (target === undefined) {
    const named = selections.filter((selection) => selection.named !== undefined);
    return failedOutcome(
      new Failure("TargetNotFound", "it does not exist, and Keelson never creates a target"),
      state,
      named,
    );
  }

  const { target: left, ...outcome } = await runPass(
    target,
    {
      entries,
      world,
      ledger,
      writer: account,
      fightRules: visit.timing.fightRules,
      clock: () => performance.now(),
      rivalPatches: visit.rivalPatches,
      memoryOf: ({ name, hash }) => {
        const memory = memories.get(`${hash} ${name}`) ?? {};
        memories.set(`${hash} ${name}`, memory);
        return memory;
      },
      onWrite: (entry) => log.info({ target: describeTarget(ref), entry: entry?.name }, entry ? "patched" : "reverted"),
    },
    share,
  );
  state.seenVersion = left.metadata.resourceVersion;
  return { ...outcome, generation: left.metadata.generation };
}
