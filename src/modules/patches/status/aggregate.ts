import type { Failure } from "../api/failure.ts";
import type { Outcome, TargetState } from "../controller/reconcile-target.ts";
import type { Selection } from "../observe/target-watch.ts";
import type { EntryStanding, Standing } from "./status.ts";

/** A target that has not had its first pass is not counted. */
export function tally(
  selections: readonly Selection[],
  invalid: ReadonlyMap<string, Failure>,
  targets: readonly TargetState[],
): Standing & { readonly isWhole: boolean } {
  const standingOf = ({ entry: { name }, failure }: Selection): [string, EntryStanding] => {
    const own = targets.filter(({ outcome }) => outcome?.results.has(name));
    const failing = own.flatMap(({ ref, outcome }) => {
      const result = outcome?.results.get(name);
      return result === undefined ? [] : [{ ref, generation: outcome?.generation, failure: result }];
    });
    return [name, { failure, inSync: own.length - failing.length, failing }];
  };
  const unusable = [...invalid].map(([name, failure]): [string, EntryStanding] => [
    name,
    { failure, inSync: 0, failing: [] },
  ]);
  return {
    entries: new Map([...unusable, ...selections.map(standingOf)]),
    unreverted: targets.flatMap(({ ref, outcome }) =>
      outcome?.revertFailure ? [{ ref, failure: outcome.revertFailure }] : [],
    ),
    isWhole: selections.every(({ isKnown }) => isKnown) && targets.every(({ outcome }) => outcome !== undefined),
  };
}

/** Whether the status would show the difference. */
export function differ(before: Outcome | undefined, after: Outcome): boolean {
  const summary = ({ results, revertFailure, generation }: Outcome): string =>
    JSON.stringify([
      revertFailure?.message,
      [...results].map(([name, failure]) => [name, failure && [failure.message, generation]]),
    ]);
  return before === undefined || summary(before) !== summary(after);
}
