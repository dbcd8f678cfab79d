import { expect, test } from "vitest";
import {
  ago,
  app,
  decisionFor,
  ended,
  entryOf,
  exited,
  jobOf,
  leftOver,
  observedFrom,
  planOf,
  podOf,
  recordOf,
  running,
  stateOf,
} from "./fixtures.test-support.ts";
import { startedRun } from "./job-outcome.ts";

const [a, b] = [app("1"), app("2")];
const job = jobOf(a);
const complete = jobOf(a, ended("Complete"));
const failed = jobOf(a, ended("Failed", 60));
const started = { job, pods: [podOf(job, running)] };
const disrupted = { conditions: [{ type: "DisruptionTarget", status: "True" }] };
test("a Job that outlives its image is recorded under its own identity, and the workload then counts as rolled back", () => {
  const { step, history } = decisionFor({ job: jobOf(b, ended("Complete", 5)), record: recordOf(a) });
  const { identity } = planOf(b);
  const applied = [planOf(a).identity.id, identity.id];

  expect(step).toMatchObject({ record: { ...identity, jobUid: "job-1", migratedAt: ago(5), applied } });
  expect(history).toMatchObject([{ id: identity.id, jobUid: "job-1", outcome: "Succeeded" }]);
  const after = { job: jobOf(b, ended("Complete")), record: recordOf(b, a), state: stateOf(a, { history }) };
  expect(decisionFor(after)).toMatchObject({
    step: { do: "amendRecord", record: { id: identity.id, applied: applied.slice(0, 1) } },
    report: { reason: "RollbackSkipped" },
  });
});

test("a Job that vanishes between the writes of the record and the history is no failure", () => {
  expect(
    decisionFor({ record: recordOf(a), state: stateOf(a, { started: entryOf(a, { jobUid: "job-0" }) }) }).history,
  ).toBeUndefined();
});

test.each([0, 143])("a pod that is evicted and exits with %i is reported as that", (code) => {
  const { report } = decisionFor({
    job: failed,
    pods: [podOf(failed, { ...exited(code), phase: "Failed", ...disrupted })],
  });
  expect(report.message).toContain("its pod was deleted or evicted");
});

test("the failure of a Job that was running when its workload was replaced by another release goes into the history", () => {
  expect(decisionFor({ workload: b, job: leftOver(failed) })).toMatchObject({
    step: { do: "deleteJob" },
    history: [{ id: planOf(a).identity.id, outcome: "Failed" }],
  });
});

test("the start of an earlier workload's Job is stored, until it has succeeded", () => {
  const run = startedRun(observedFrom({ ...started, workload: b, job: leftOver(job) }), []);
  const later = observedFrom({ workload: b, job: leftOver(complete), state: stateOf(b, { started: run }) });

  expect([run?.jobUid, startedRun(later, [])]).toEqual(["job-1", undefined]);
});

test("a recreated workload owns a Job that ended after its creation, also once it has recorded it", () => {
  const inherited = leftOver(jobOf(a, ended("Complete"), "job-0"));
  expect(observedFrom({ job: inherited }).job.ownership).toBe("ours");
  expect(observedFrom({ job: inherited, record: recordOf(a) }).job.ownership).toBe("ours");
});
