import { expect, test } from "vitest";
import { generationAnnotation } from "../../api/kind.ts";
import { nextQueueStep } from "./queue.ts";

const revision = (sequence, configPhase, spec = {}, status = "") => ({
  metadata: { name: `cache-${sequence}`, annotations: { [generationAnnotation]: `${sequence}` } },
  spec: { sequence, primaries: 3, skipIfSuperseded: true, ...spec },
  status: { configPhase, status },
});

function next(revisions, more = {}) {
  const step = nextQueueStep({ revisions, generation: revisions.at(-1)?.spec.sequence, primaries: 3, ...more });
  return [step.do, step.sequence ?? step.revision?.spec.sequence, step.phase].filter(Boolean).join(" ");
}

const applied = revision(1, "Applied");
const waiting = (sequence, spec) => revision(sequence, "Pending", spec);

test.each([
  ["starts the lowest", [applied, waiting(2, { primaries: 4 })], "mark 2 InProgress"],
  ["runs one at a time", [applied, revision(2, "InProgress"), waiting(3)], "nothing"],
  ["skips a size that is outdated", [applied, waiting(2, { primaries: 4 }), waiting(3)], "mark 2 Superseded"],
  ["skips only if allowed", [applied, waiting(2, { skipIfSuperseded: false }), waiting(3)], "mark 2 InProgress"],
  ["skips no other change", [applied, waiting(2, { image: "other" }), waiting(3)], "mark 2 InProgress"],
  ["supersedes a failed one", [applied, revision(2, "InProgress", {}, "Error"), waiting(3)], "mark 2 Superseded"],
  ["finishes before a zero that keeps data", [revision(2, "InProgress"), waiting(3, { primaries: 0 })], "nothing"],
  [
    "supersedes a revision for a scale to zero that deletes data",
    [revision(2, "InProgress"), waiting(3, { primaries: 0, deletePVC: true })],
    "mark 2 Superseded",
  ],
  ["deletes what precedes the last applied", [applied, revision(2, "Applied")], "delete 1"],
  ["stands still in Maintenance", [revision(1, "Applied", {}, "Maintenance"), waiting(2)], "nothing"],
])("the queue %s", (_, revisions, expected) => {
  expect(next(revisions)).toBe(expected);
});

test("a new generation is recorded even while paused, and a Redkey made at zero gets no revision", () => {
  expect(next([applied], { generation: 2, isPaused: true })).toBe("create 2");
  expect(next([applied, waiting(2)], { isPaused: true })).toBe("nothing");
  expect(next([], { generation: 1, primaries: 0 })).toBe("nothing");
});
