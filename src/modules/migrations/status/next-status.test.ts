import { expect, test } from "vitest";
import {
  ago,
  app,
  decisionFor,
  ended,
  foreign,
  jobOf,
  nowMs,
  observedFrom,
  podOf,
  recordOf,
  running,
  stateOf,
  withMeta,
} from "../decide/fixtures.test-support.ts";
import type { WorkloadObjects } from "../observe/observe.ts";
import { nextStatus } from "./next-status.ts";

const web = app();
const known = stateOf(web, { jobUid: "job-1" });
const failed = jobOf(web, ended("Failed"));
const published = (found: Partial<WorkloadObjects>) => nextStatus(observedFrom(found), decisionFor(found), { nowMs });

test.each<[string, Partial<WorkloadObjects>]>([
  ["Normal MigrationStarted", { job: jobOf(web) }],
  ["Normal MigrationSucceeded", { job: jobOf(web, ended("Complete")), state: known }],
  ["Warning MigrationFailed", { job: failed, state: known }],
  ["Warning MigrationStuck", { job: withMeta(jobOf(web), { creationTimestamp: ago(60) }), state: known }],
  ["Warning MigrationJobConflict", { job: foreign(failed) }],
  ["Warning MigrationInvalid", { workload: app("1", { "migration-env": "{" }) }],
  ["Normal AwaitingApproval", { workload: app("1", { "migration-approval": "required" }) }],
  ["Warning MigrationAdvice", { workload: app("latest"), record: recordOf(app("latest")) }],
])("the Event %s is sent once, and not again after the state is stored", (event, found) => {
  const { events, state } = published(found);
  expect(events.map(({ type, reason }) => `${type} ${reason}`)).toEqual([event]);
  expect(published({ ...found, state: stateOf(web, state) }).events).toEqual([]);
});

test("a Job that was just created is reported under its UID", () => {
  const { events, state } = nextStatus(observedFrom({}), decisionFor({}), { nowMs, created: jobOf(web, {}, "new") });
  expect(events).toMatchObject([{ reason: "MigrationStarted", once: "new" }]);
  expect(state).toMatchObject({ phase: "Pending", jobUid: "new" });
});

test("no state is written over a foreign ConfigMap, or for a workload that has not opted in", () => {
  expect(published({ state: foreign(known) }).state).toBeUndefined();
  expect(published({ workload: app("1", { "migration-enabled": "false" }) })).toEqual({ state: undefined, events: [] });
});

test("the state remembers a Job from its start until the history has it", () => {
  const job = jobOf(web);
  const { state } = published({ job, pods: [podOf(job, running)] });
  expect([published({ job }).state?.started, state?.started?.jobUid]).toEqual([undefined, "job-1"]);
  expect(published({ job: failed, state: stateOf(web, state) }).state?.started).toBeUndefined();
});
