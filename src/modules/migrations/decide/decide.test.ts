import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../../../test/support/common/fuzzing.ts";
import type { RelatedObjects, WorkloadObjects } from "../observe/observe.ts";
import {
  ago,
  app,
  decisionFor,
  deleting,
  ended,
  entryOf,
  exited,
  fga,
  foreign,
  jobOf,
  leftOver,
  observedFrom,
  podOf,
  recordOf,
  running,
  stateOf,
  withMeta,
} from "./fixtures.test-support.ts";
import { outcomeChanges } from "./job-changes.ts";

const [a, b, c] = [app("1"), app("2"), app("3")];
const invalid = app("1", { "migration-args": "[" });
const job = jobOf(a);
const complete = jobOf(a, ended("Complete"));
const failed = jobOf(a, ended("Failed", 60));
const withSuccess = stateOf(a, { history: [entryOf(a)] });
const limited = app("1", { "migration-max-attempts": "2" });
const unlimited = app("1", { "migration-max-attempts": "0" });
const withFailure = (changes = {}) => stateOf(a, { history: [entryOf(a, { outcome: "Failed", ...changes })] });
const recorded = (made, outcome = "Succeeded") =>
  withMeta(made, { annotations: { ...made.metadata.annotations, "keelson.dev/migration-recorded": outcome } });
const failures = (attempts: number, jobUid: string, of = a) =>
  stateOf(a, { history: [entryOf(of, { outcome: "Failed", attempts, jobUid })] });

type Rows = [rule: string, found: Partial<WorkloadObjects> & RelatedObjects][];
test("a timed wait asks for exactly the rest of its minute", () => {
  expect(decisionFor({ workload: unlimited, job: jobOf(a, ended("Failed", 45)) }).step).toEqual({
    do: "wait",
    requeueAfterMs: 15_000,
  });
  expect(decisionFor({ job: withMeta(job, { creationTimestamp: ago(20) }) }).step).toEqual({
    do: "wait",
    requeueAfterMs: 40_000,
  });
});

test("only a Job of ours that the history holds is marked, only once, and only a success gets a time to live", () => {
  const markOf = (found) => outcomeChanges(observedFrom(found), 300);
  const mark = (outcome) => ({ metadata: { annotations: { "keelson.dev/migration-recorded": outcome } } });
  expect(markOf({ job: complete, state: withSuccess })).toEqual({
    ...mark("Succeeded"),
    spec: { ttlSecondsAfterFinished: 300 },
  });
  expect(markOf({ job: failed, state: withFailure() })).toEqual(mark("Failed"));
  expect(markOf({ job: complete, record: recordOf(a) })).toBeUndefined();
  for (const job of [foreign(complete), recorded(complete)])
    expect(markOf({ job, state: withSuccess })).toBeUndefined();
});

test("a started or foreign Job is never deleted, and none is created beside a Job or a live pod", () => {
  const pick = fc.constantFrom;
  const situations = fc.record({
    workload: pick(a, b, c, limited, invalid, fga(), deleting(a)),
    record: pick(undefined, recordOf(a), recordOf(b, a), leftOver(recordOf(a)), foreign(recordOf(a))),
    state: pick(undefined, withSuccess, failures(2, "job-0")),
    madeFor: pick(a, b, fga()),
    end: pick(undefined, "Complete", "Failed", "FailureTarget"),
    owner: pick("ours", "earlier", "foreign", "gone"),
    statuses: fc.subarray([running, exited(0), exited(1), { phase: "Pending" } as const]),
  });
  fc.assert(
    fc.property(situations, ({ madeFor, end, owner, statuses, ...rest }) => {
      const made = jobOf(madeFor, end === undefined ? {} : ended(end, 90));
      const job = { ours: made, earlier: leftOver(made), foreign: foreign(made), gone: undefined }[owner];
      const phases = statuses.map((status) => status?.phase);
      const { step } = decisionFor({ ...rest, job, pods: statuses.map((status) => podOf(made, status)) });
      const hasStarted = end === undefined && (phases.includes("Running") || phases.includes("Succeeded"));
      if (hasStarted || owner === "foreign") expect(step.do).not.toBe("deleteJob");
      if (job || phases.includes("Running") || phases.includes("Pending")) expect(step.do).not.toBe("createJob");
    }),
    fuzzing(3000),
  );
});
