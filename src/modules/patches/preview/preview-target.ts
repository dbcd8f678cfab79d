import { defaultBackoffRules } from "../../../runtime/target-writes/write-backoff.ts";
import { type AppliedWrite, type ApplyContext, applyEntries, type WriteHistory } from "../act/apply-entries.ts";
import type { Entry } from "../api/entry.ts";
import type { Failure } from "../api/failure.ts";
import type { Unstructured } from "../api/object.ts";
import { describeTarget, targetRefOf } from "../api/target.ts";
import { withOutputReservation } from "../plan/output-budget.ts";

export interface TargetPreview {
  readonly result: Unstructured;
  readonly writes: readonly AppliedWrite[];
  readonly failures: readonly Failure[];
}

/** Runs the controller's own `applyEntries` on one target. The writer and the recorder must store nothing. */
export async function previewTarget(
  target: Unstructured,
  context: Pick<ApplyContext, "entries" | "reader" | "writer" | "recorder">,
): Promise<TargetPreview> {
  const histories = new Map<Entry, WriteHistory>(context.entries.map((entry) => [entry, {}]));
  const writes: AppliedWrite[] = [];
  const applied = await withOutputReservation("patches", context.reader.signal, (reservation) =>
    applyEntries(target, {
      ...context,
      reservation,
      backoffRules: defaultBackoffRules,
      clock: () => 0,
      competingPatches: () => [],
      historyOf: (entry) => histories.get(entry) ?? {},
      onWrite: (write) => writes.push(write),
    }),
  );
  const place = describeTarget(targetRefOf(target));
  const failures = [...applied.results].flatMap(([name, failure]) => failure?.within(`entry ${name}, ${place}`) ?? []);
  if (applied.revertFailure) failures.unshift(applied.revertFailure.within(place));
  return { result: applied.target, writes, failures };
}
