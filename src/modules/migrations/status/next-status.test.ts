import { expect, test } from "vitest";
import {
  ago,
  app,
  decided,
  ended,
  foreign,
  jobOf,
  nowMs,
  podOf,
  recordOf,
  running,
  seen,
  stateOf,
  withMeta,
} from "../decide/fixtures.test-support.ts";
import type { Found } from "../observe/observe.ts";
import { announce } from "./next-status.ts";

const web = app();
const known = stateOf(web, { jobUid: "job-1" });
const failed = jobOf(web, ended("Failed"));
const told = (found: Partial<Found>) => announce(seen(found), decided(found), { nowMs });

test.each<[string, Partial<Found>]>([
  ["Normal MigrationStarted", { job: jobOf(web) }],
  ["Normal MigrationSucceeded", { job: jobOf(web, ended("Complete")), state: known }],
  ["Warning MigrationFailed", { job: failed, state: known }],
  ["Warning MigrationStuck", { job: withMeta(jobOf(web), { creationTimestamp: ago(60) }), state: known }],
  ["Warning MigrationJobConflict", { job: foreign(failed) }],
  ["Warning MigrationInvalid", { workload: app("1", { "migration-env": "{" }) }],
  ["Normal AwaitingApproval", { workload: app("1", { "migration-approval": "required" }) }],
  ["Warning MigrationAdvice", { workload: app("latest"), record: recordOf(app("latest")) }],
])("%s is announced once, and not again after the state is stored", (notice, found) => {
  const { notices, state } = told(found);
  expect(notices.map(({ type, reason }) => `${type} ${reason}`)).toEqual([notice]);
  expect(told({ ...found, state: stateOf(web, state) }).notices).toEqual([]);
});

test("a Job that was just created is announced under its UID", () => {
  const { notices, state } = announce(seen({}), decided({}), { nowMs, created: jobOf(web, {}, "new") });
  expect(notices).toMatchObject([{ reason: "MigrationStarted", once: "new" }]);
  expect(state).toMatchObject({ phase: "Pending", jobUid: "new" });
});

test("no state is written over a foreign ConfigMap, or for a workload that has not opted in", () => {
  expect(told({ state: foreign(known) }).state).toBeUndefined();
  expect(told({ workload: app("1", { "migration-enabled": "false" }) })).toEqual({ state: undefined, notices: [] });
});

test("the state remembers a Job from its start until the history has it", () => {
  const job = jobOf(web);
  const { state } = told({ job, pods: [podOf(job, running)] });
  expect([told({ job }).state?.started, state?.started?.jobUid]).toEqual([undefined, "job-1"]);
  expect(told({ job: failed, state: stateOf(web, state) }).state?.started).toBeUndefined();
});
