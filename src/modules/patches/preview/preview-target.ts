import { defaultBackoffRules } from "../../../runtime/targets/write-backoff.ts";
import { type EntryMemory, runPass } from "../act/apply-entries.ts";
import type { Ledger } from "../act/revert/recorder.ts";
import type { Writer } from "../act/target-writer.ts";
import type { Entry } from "../api/entry.ts";
import type { Failure } from "../api/failure.ts";
import { describeTarget, targetRefOf } from "../api/target.ts";
import type { Subject, World } from "../observe/object-reader.ts";
import { withOutputShare } from "../plan/output-budget.ts";

export interface Step {
  /** Absent for a revert. */
  readonly entry: Entry | undefined;
  readonly before: Subject;
  readonly after: Subject;
  readonly readSecret: boolean;
}

export interface Trial {
  readonly result: Subject;
  readonly steps: readonly Step[];
  readonly failures: readonly Failure[];
}

/** The controller's own pass, with a writer that stores nothing. */
export async function tryOn(
  target: Subject,
  entries: readonly Entry[],
  world: World,
  writer: Writer,
  ledger?: Ledger,
): Promise<Trial> {
  const place = describeTarget(targetRefOf(target));
  const memories = new Map<Entry, EntryMemory>(entries.map((entry) => [entry, {}]));
  const steps: Step[] = [];
  const { results, revertFailure, ...end } = await withOutputShare("patches", world.signal, (share) =>
    runPass(
      target,
      {
        entries,
        world,
        ledger,
        fightRules: defaultBackoffRules,
        writer,
        clock: () => 0,
        rivalPatches: () => [],
        memoryOf: (entry) => memories.get(entry) ?? {},
        onWrite: (entry, before, after, readSecret) => steps.push({ entry, before, after, readSecret }),
      },
      share,
    ),
  );
  const failures = [...results].flatMap(([name, failure]) => failure?.within(`entry ${name}, ${place}`) ?? []);
  return {
    result: end.target,
    steps,
    failures: revertFailure ? [revertFailure.within(place), ...failures] : failures,
  };
}
