import { expect, test } from "vitest";
import { contentOf, readRecord } from "../api/stored.ts";
import { pendingAfterRun, withOlderRetired } from "../history/record.ts";
import {
  ago,
  app,
  decisionFor,
  deleting,
  ended,
  entryOf,
  exited,
  jobOf,
  leftOver,
  planOf,
  podOf,
  recordOf,
  running,
  stateOf,
  withKeys,
  withMeta,
} from "./fixtures.test-support.ts";

const extraAnnotations = { "migration-after-args": ["drop"] };
const counts = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
const [old, web] = [app("1"), { ...app("2", extraAnnotations), status: counts }];
const { identity, afterRun } = planOf(web);
const record = recordOf(web, old);
const due = stateOf(web, { reason: "AfterCommandDue", id: identity.id, since: ago(3) });
const ready = { workload: web, record, state: due, allPods: [], waiters: [] };
const afterJob = (status = {}) => ({ ...withMeta(jobOf(web, status), afterRun.job.metadata), spec: afterRun.job.spec });
const begun = withKeys(record, { after: "Started", retired: JSON.stringify([planOf(old).identity.id, "1"]) });

const waits = { annotations: { "keelson.dev/migration-wait-for": "deployment/web" } };
const pod = (image, metadata = waits, spec = {}) => ({
  ...withMeta(podOf(jobOf(web), running), { ownerReferences: [], ...metadata }),
  spec: { containers: [{ name: "worker", image }], ...spec },
});
const unchanged = { ...pod("tool:1"), status: { ...running, startTime: ago(900) } };
const api = (tag) => app(tag, { "migration-args": ["other"], "migration-wait-for": "deployment/web" });
const migrating = (extraAnnotations) => ({
  annotations: app("1", extraAnnotations).spec.template.metadata.annotations,
});
const ofJob = (secondsAgo) => ({
  ...waits,
  creationTimestamp: ago(secondsAgo),
  ownerReferences: [{ kind: "Job", controller: true }],
});
const worker = (image, status = counts) => ({
  ...withMeta(app(), { name: "worker" }),
  spec: {
    selector: { matchLabels: { app: "worker" } },
    template: { metadata: waits, spec: { containers: [{ image }] } },
  },
  status,
});

const outcomes = {
  "createJob JobStarting": [
    ["no older pod", {}],
    ["a waiting pod of this version", { allPods: [pod("app:2")], waiters: [worker("app:2")] }],
    [
      "an older pod that is held",
      { allPods: [pod("app:1", waits, { schedulingGates: [{ name: "keelson.dev/migration" }] })] },
    ],
    ["an older pod that has ended", { allPods: [{ ...pod("app:1"), status: exited(0) }] }],
    ["another application's pod with the older image", { allPods: [pod("app:1", {})] }],
    ["a worker of another repository that no change has reached in ten minutes", { allPods: [unchanged] }],
    ["a Job of another repository from after the migration", { allPods: [pod("tool:1", ofJob(5))] }],
    [
      "a corrected after-command",
      {
        record: begun,
        state: withKeys(due, { history: JSON.stringify([entryOf(web, { outcome: "Failed", after: "other" })]) }),
      },
    ],
  ],
  "wait AfterCommandDue": [["the first reconcile with no older pod", { state: stateOf(web) }]],
  "wait AwaitingOldPods": [
    ["an unfinished rollout", { workload: { ...web, status: { ...counts, replicas: 2 } } }],
    ["new pods that are not available", { workload: { ...web, status: { ...counts, availableReplicas: 0 } } }],
    ["a terminating pod of its own", { allPods: [deleting(pod("app:1", { labels: { app: "web" } }))] }],
    ["a waiting pod of the older version", { allPods: [pod("app:1")] }],
    ["a waiting workload of the older version, between two pods", { waiters: [worker("app:1")] }],
    [
      "a waiting workload of another repository that is rolling",
      { waiters: [worker("tool:2", { ...counts, replicas: 2 })] },
    ],
    ["a Job of another repository from before the migration", { allPods: [pod("tool:1", ofJob(700))] }],
    [
      "a waiting workload with a migration of its own, on the version before",
      {
        state: withKeys(due, { history: JSON.stringify([entryOf(old)]) }),
        allPods: [pod("app:1", migrating({ "migration-args": '["other"]', "migration-wait-for": "deployment/web" }))],
      },
    ],
    [
      "a workload with the same pod template, on the version before",
      {
        state: withKeys(due, { history: JSON.stringify([entryOf(old)]) }),
        allPods: [pod("app:1", migrating({ "migration-args": '["up"]' }))],
      },
    ],
    [
      "a worker of another repository whose change may be in a later wave",
      { record: withKeys(record, { migratedAt: ago(599) }), allPods: [unchanged] },
    ],
    ["no right to list pods", { allPods: undefined }],
  ],
  "deleteJob AwaitingOldPods": [
    ["an older pod beside its unstarted Job", { job: afterJob(), allPods: [pod("app:1")] }],
  ],
  "deleteJob RollbackSkipped": [["a rollback before its Job has started", { workload: old, job: afterJob() }]],
  "wait RollbackSkipped": [
    [
      "a release that a rollback has reached",
      { record: withKeys(recordOf(app("3")), { applied: JSON.stringify([identity.id]) }) },
    ],
  ],
  "amendRecord JobRunning": [
    ["its start, though a rollback has come", { workload: old, job: afterJob(), pods: [podOf(afterJob(), running)] }],
  ],
  "record MigrationSucceeded": [["its success", { record: begun, job: afterJob(ended("Complete")) }]],
  "wait AttemptsExhausted": [["its failure", { record: begun, job: afterJob(ended("Failed")) }]],
  "wait MigrationSucceeded": [
    [
      "a changed command, once one has succeeded",
      { workload: app("2", { "migration-after-args": ["other"] }), record: withKeys(begun, { after: "Succeeded" }) },
    ],
  ],
  "wait RollbackHeld": [
    ["a rollback past it", { workload: old, record: begun }],
    ["a rollback that replaces the workload", { workload: old, record: leftOver(begun) }],
    [
      "the same where its start was not recorded",
      { workload: old, record: leftOver(record), job: leftOver(afterJob(ended("Complete"))) },
    ],
    [
      "a rollback of a workload with a migration of its own, which waits for the one that ran it",
      {
        workload: api("1"),
        record: recordOf(api("2"), api("1")),
        awaited: [{ ref: { kind: "Deployment", name: "web" }, workload: old, record: begun }],
      },
    ],
    [
      "a rollback with migration-on-rollback: run",
      { workload: app("1", { "migration-on-rollback": "run" }), record: begun },
    ],
    ["the older image under another trigger", { workload: app("1", { "migration-trigger": "x" }), record: begun }],
  ],
};

for (const [outcome, rows] of Object.entries(outcomes)) {
  test.each(rows)(`with an after-command, %s: ${outcome}`, (_, found) => {
    const { step, report } = decisionFor({ ...ready, ...found });
    expect(`${step.do} ${report.reason}`).toBe(outcome);
  });
}

test("an after-command's start retires the earlier releases, those of earlier triggers too, and later releases keep them retired", () => {
  const oldest = app("0", { "migration-trigger": "before" });
  const state = stateOf(web, { history: [oldest, old, web].map((one) => entryOf(one, { jobUid: "other" })) });
  const { step } = decisionFor({ ...ready, state, job: afterJob(), pods: [podOf(afterJob(), running)] });

  expect(step.record.retired.toSorted()).toEqual(
    [planOf(oldest).identity.id, planOf(old).identity.id, "0", "1"].sort(),
  );
  const next = decisionFor({ workload: app("3"), record: begun, job: jobOf(app("3"), ended("Complete")) });
  expect([next.step.record.retired, next.step.record.after]).toEqual([JSON.parse(begun.data.retired), undefined]);
});

test("the first record of a workload that was replaced keeps the earlier releases retired, and nothing else", () => {
  const { step } = decisionFor({
    workload: app("3"),
    record: leftOver(begun),
    job: jobOf(app("3"), ended("Complete")),
  });

  expect(step.record).toMatchObject({
    retired: JSON.parse(begun.data.retired),
    applied: [planOf(app("3")).identity.id],
  });
});

test.each([
  ["3", [planOf(old).identity.id, identity.id, "2"]],
  ["1", []],
])("the after-command of %s in a recreated workload retires the earlier workload's older releases", (tag, expected) => {
  const workload = app(tag, extraAnnotations);
  const first = decisionFor({ workload, record: leftOver(record), job: jobOf(workload, ended("Complete")) }).step
    .record;

  expect(withOlderRetired(first, []).retired).toEqual(expected);
});

test("a rollback does not bring its old deadline to a running after-command", () => {
  const workload = app("1", { "migration-deadline-seconds": "5" });
  const { step } = decisionFor({ workload, record: begun, job: afterJob(), pods: [podOf(afterJob(), running)] });

  expect(step.do).toBe("wait");
});

test("a rollback that migrates again runs no after-command", () => {
  const workload = app("1", { ...extraAnnotations, "migration-on-rollback": "run" });
  const { step } = decisionFor({ workload, record, job: jobOf(workload, ended("Complete")) });

  expect([pendingAfterRun(planOf(workload), step.record), step.record.applied]).toEqual([
    undefined,
    [planOf(old).identity.id],
  ]);
});

test("the after-command of an older image under a new trigger does not retire the releases that came after that image", () => {
  const again = app("1", { ...extraAnnotations, "migration-trigger": "restored" });
  const history = [old, web, again].map((one) => entryOf(one));
  const stored = contentOf(readRecord(recordOf(again), again));

  expect(withOlderRetired(stored, history).retired).toEqual([planOf(old).identity.id]);
});
