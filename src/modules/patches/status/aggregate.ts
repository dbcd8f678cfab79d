/** Sums up the outcomes of a Patch's targets for each entry. */
import type { ApplyResult } from "../act/apply-entries.ts";
import type { Failure } from "../api/failure.ts";
import type { TargetRef } from "../api/target.ts";
import type { TargetWatch } from "../observe/target-watch.ts";

/** The result of a target's last reconcile. */
export interface TargetOutcome extends Omit<ApplyResult, "target"> {
  readonly generation?: number;
}

export interface FailingTarget {
  readonly ref: TargetRef;
  readonly generation?: number;
  readonly failure: Failure;
}

export interface EntryStatus {
  /** A failure of the entry as a whole. */
  readonly failure?: Failure;
  readonly inSync: number;
  readonly failing: readonly FailingTarget[];
}

export interface AggregateStatus {
  /** A failure of the Patch as a whole. */
  readonly failure?: Failure;
  readonly entries: ReadonlyMap<string, EntryStatus>;
  readonly unreverted: readonly FailingTarget[];
  /** Every target has been reconciled under the current spec. Those that have not are not counted. */
  readonly isComplete: boolean;
}

export function aggregateStatus(
  watches: readonly TargetWatch[],
  invalid: ReadonlyMap<string, Failure>,
  targets: readonly { readonly ref: TargetRef; readonly outcome?: TargetOutcome }[],
): AggregateStatus {
  const entries = new Map<string, EntryStatus>();
  for (const [name, failure] of invalid) entries.set(name, { failure, inSync: 0, failing: [] });
  for (const { entry, failure } of watches) {
    const selected = targets.filter(({ outcome }) => outcome?.results.has(entry.name));
    const failing = selected.flatMap(({ ref, outcome }) => {
      const result = outcome?.results.get(entry.name);
      return result === undefined ? [] : [{ ref, generation: outcome?.generation, failure: result }];
    });
    entries.set(entry.name, { failure, inSync: selected.length - failing.length, failing });
  }
  return {
    entries,
    unreverted: targets.flatMap(({ ref, outcome }) =>
      outcome?.revertFailure ? [{ ref, failure: outcome.revertFailure }] : [],
    ),
    isComplete: watches.every(({ hasListed }) => hasListed) && targets.every(({ outcome }) => outcome !== undefined),
  };
}

export function changesStatus(before: TargetOutcome | undefined, after: TargetOutcome): boolean {
  const summary = ({ results, revertFailure, generation }: TargetOutcome): string =>
    JSON.stringify([
      revertFailure?.message,
      [...results].map(([name, failure]) => [name, failure && [failure.message, generation]]),
    ]);
  return before === undefined || summary(before) !== summary(after);
}
