import { expect, test } from "vitest";
import { announce, conditionPatch } from "./announce.ts";
import type { Found } from "./observe.ts";
import {
  ago,
  app,
  decided,
  ended,
  foreign,
  jobOf,
  nowMs,
  recordOf,
  seen,
  stateOf,
  withMeta,
} from "./situations.test-support.ts";

const web = app();
const known = stateOf(web, { jobUid: "job-1" });
const failed = jobOf(web, ended("Failed"));
const told = (found: Partial<Found>) => announce(seen(found), decided(found));

test.each<[string, Partial<Found>]>([
  ["Normal MigrationStarted", { job: jobOf(web) }],
  ["Normal MigrationSucceeded", { job: jobOf(web, ended("Complete")), state: known }],
  ["Warning MigrationFailed", { job: failed, state: known }],
  ["Warning MigrationStuck", { job: withMeta(jobOf(web), { creationTimestamp: ago(60) }), state: known }],
  ["Warning MigrationJobConflict", { job: foreign(failed) }],
  ["Warning MigrationInvalid", { workload: app("1", { "migration-env": "{" }) }],
  ["Warning MigrationAdvice", { workload: app("latest"), record: recordOf(app("latest")) }],
])("%s is announced once, and not again after the state is stored", (notice, found) => {
  const { notices, state } = told(found);
  expect(notices.map(({ type, reason }) => `${type} ${reason}`)).toEqual([notice]);
  expect(told({ ...found, state: stateOf(web, state) }).notices).toEqual([]);
});

test("a Job that was just created is announced under its UID", () => {
  const { notices, state } = announce(seen({}), decided({}), jobOf(web, {}, "new"));
  expect(notices).toMatchObject([{ reason: "MigrationStarted", once: "new" }]);
  expect(state).toMatchObject({ phase: "Pending", jobUid: "new" });
});

test("no state is written over a foreign ConfigMap, or for a workload that has not opted in", () => {
  expect(told({ state: foreign(known) }).state).toBeUndefined();
  expect(told({ workload: app("1", { "migration-enabled": "false" }) })).toEqual({ state: undefined, notices: [] });
});

const message = decided({ job: failed }).report?.message;
const raised = { status: "True", reason: "MigrationJobFailed", message, lastTransitionTime: ago(0) };
const old = { ...raised, lastTransitionTime: ago(99) };
const cleared = { status: "False", reason: "MigrationSucceeded", lastTransitionTime: ago(0) };

test.each<[string, { status: string; message?: string } | undefined, Partial<Found>, object | undefined]>([
  ["is never added to a healthy Deployment", undefined, { record: recordOf(web) }, undefined],
  ["is raised by a failure", undefined, { job: failed }, raised],
  ["is not written again unchanged", old, { job: failed }, undefined],
  ["keeps its transition time when only the message changes", { ...old, message: "other" }, { job: failed }, old],
  ["stays during a retry", old, { job: jobOf(web) }, undefined],
  ["stays when an outdated Job succeeds", old, { job: jobOf(app("0"), ended("Complete")) }, undefined],
  ["turns False once up to date", old, { record: recordOf(web) }, cleared],
  ["turns False on a skipped rollback", old, { record: recordOf(app("2"), web) }, cleared],
  ["is left alone once False", cleared, { record: recordOf(web) }, undefined],
])("the condition %s", (_, existing, found, expected) => {
  const workload = { ...web, status: { conditions: existing && [{ type: "MigrationFailed", ...existing }] } };
  expect(conditionPatch(workload, decided({ ...found, workload }), nowMs)).toEqual(
    expected && expect.objectContaining({ type: "MigrationFailed", ...expected }),
  );
});
