import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../../test/support/fuzzing.ts";
import { jobToExpire } from "./decide.ts";
import type { Found } from "./observe.ts";
import {
  ago,
  app,
  configMap,
  container,
  decided,
  deleting,
  ended,
  entryOf,
  exited,
  fga,
  foreign,
  jobOf,
  leftOver,
  podOf,
  recordOf,
  running,
  seen,
  stateOf,
  wanted,
  withMeta,
} from "./situations.test-support.ts";

const [a, b, c] = [app("1"), app("2"), app("3")];
const invalid = app("1", { "migration-args": "[" });
const job = jobOf(a);
const complete = jobOf(a, ended("Complete"));
const failed = jobOf(a, ended("Failed", 60));
const started = { job, pods: [podOf(job, running)] };
const noted = stateOf(a, { history: [entryOf(a)] });
const hook = withMeta(foreign(jobOf(fga(), ended("Complete"))), {
  labels: { "app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/version": "v1" },
  annotations: { "helm.sh/hook": "post-install" },
});
const upstreams = configMap(fga(), "web-migration-status", { version: "v1", migratedAt: ago(9), jobName: "x" });
const helpers = {
  "migration-init-containers": [{ name: "seed", image: "seed:1" }],
  "migration-sidecars": [{ name: "proxy", image: "proxy:1" }],
};
const helped = jobOf(app("1", helpers));
const helperRuns = (name: string) => [
  podOf(helped, { phase: "Pending", initContainerStatuses: [container({ running: {} }, name)] }),
];
const limited = app("1", { "migration-max-attempts": "2" });
const failures = (attempts: number, jobUid: string, of = a) =>
  stateOf(a, { history: [entryOf(of, { outcome: "Failed", attempts, jobUid })] });

type Rows = [rule: string, found: Partial<Found>][];
const outcomes: Record<string, Rows> = {
  wait: [
    ["not opted in, even with a complete Job", { workload: app("1", { "migration-enabled": "false" }), job: complete }],
    ["being deleted", { workload: deleting(a) }],
    ["OpenFGA's annotation without its labels", { workload: withMeta(fga(), { labels: {} }) }],
  ],
  "record Succeeded MigrationSucceeded": [
    ["a complete Job that the history lacks", { job: complete }],
    ["a success, though the annotations have turned bad", { workload: invalid, job: complete }],
    ["a success whose Job is being deleted", { job: deleting(complete) }],
    ["a success in the record but not yet in the history", { job: complete, record: recordOf(a) }],
  ],
  "wait Blocked MigrationInvalid": [
    ["a bad annotation, even with a failed Job", { workload: invalid, job: failed }],
    ["a bad annotation and a conflict", { workload: invalid, record: foreign(recordOf(a)) }],
    ["an unknown container", { workload: app("1", { "container-name": "api" }) }],
  ],
  "wait Blocked MigrationJobConflict": [
    ["a foreign record, even after a success", { job: complete, record: foreign(recordOf(a)) }],
    ["a foreign state, even while a Job runs", { ...started, state: foreign(noted) }],
    ["a foreign Job where a run is needed", { job: foreign(complete) }],
    ["a Helm hook outside the OpenFGA profile", { job: hook }],
    ["a record in an unknown format", { record: configMap(a, "r", { formatVersion: "2" }) }],
    ["a damaged history", { job: complete, state: configMap(a, "s", { history: "[{" }) }],
  ],
  "wait Running JobRunning": [
    ["a started Job, though the image has changed", { ...started, workload: b }],
    ["a started Job, though the image is back at the recorded one", { ...started, workload: b, record: recordOf(b) }],
    ["a started Job of an earlier workload", { ...started, job: leftOver(job) }],
    ["a container that has exited 0", { workload: b, job, pods: [podOf(job, exited(0))] }],
    ["a running extra init container, since removed", { workload: b, job: helped, pods: helperRuns("seed") }],
    ["a ready Job without pod rights", { workload: b, job: jobOf(a, { ready: 1 }), pods: undefined }],
    ["a succeeded pod without pod rights", { workload: b, job: jobOf(a, { succeeded: 1 }), pods: undefined }],
    ["a running legacy hook", { workload: fga(), job: { ...hook, status: {} }, pods: [podOf(hook, running)] }],
  ],
  "wait Pending JobTerminating": [["a terminating Job, even an outdated one", { workload: b, job: deleting(job) }]],
  "wait Succeeded MigrationSucceeded": [
    ["a matching record", { record: recordOf(a) }],
    ["a matching record and its complete Job", { record: recordOf(a), job: complete, state: noted }],
    ["a foreign Job where no run is needed", { record: recordOf(a), job: foreign(job) }],
    [
      "a change outside the identity",
      { workload: app("1", { "migration-env": [{ name: "LOG" }] }), record: recordOf(a) },
    ],
    ["upstream's record, which lacks our keys", { workload: fga(), record: upstreams }],
  ],
  "deleteJob Succeeded MigrationSucceeded": [
    ["back at the recorded image before the other Job started", { record: recordOf(a), job: jobOf(b) }],
    ["a matching record and a Job that has just failed", { record: recordOf(a), job: jobOf(b, ended("Failed")) }],
  ],
  "wait Succeeded RollbackSkipped": [
    ["a generic rollback", { record: recordOf(b, a) }],
    [
      "an OpenFGA rollback told to skip",
      { workload: fga("v1", {}, { "migration-on-rollback": "skip" }), record: recordOf(fga("v2"), fga()) },
    ],
  ],
  "deleteJob Pending JobTerminating": [
    ["an unstarted Job for another identity", { workload: b, job }],
    ["a Job for another identity that has just failed", { workload: b, job: jobOf(a, ended("Failed")) }],
    ["an unstarted Job with another template", { workload: app("1", { "migration-env": [{ name: "A" }] }), job }],
    ["an outdated Job of which only a sidecar runs", { workload: b, job: helped, pods: helperRuns("proxy") }],
    ["an earlier workload's complete Job", { job: leftOver(complete) }],
    ["a recorded Job whose record was deleted", { job: complete, state: noted }],
    ["a finished legacy hook labelled with this version", { workload: fga(), job: hook }],
  ],
  "wait Failed MigrationJobFailed": [
    ["a failure 59 s ago", { job: jobOf(a, ended("Failed", 59)) }],
    ["a failure target whose pod still runs", { ...started, job: jobOf(a, ended("FailureTarget")) }],
  ],
  "deleteJob Failed MigrationJobFailed": [
    ["a failure 60 s ago", { job: failed }],
    ["the thousandth failure without a limit", { job: failed, state: failures(999, "job-0") }],
    ["the first failure of two allowed, seen again", { workload: limited, job: failed, state: failures(1, "job-1") }],
    ["a first failure after another identity's", { workload: limited, job: failed, state: failures(5, "job-0", b) }],
  ],
  "wait Failed AttemptsExhausted": [
    ["the last allowed failure", { workload: limited, job: failed, state: failures(1, "job-0") }],
    [
      "the last allowed failure, of a Job that did not get the pod's scheduler",
      {
        workload: app("1", { "migration-max-attempts": "2" }, { schedulerName: "own" }),
        job: failed,
        state: failures(2, "job-1"),
      },
    ],
    ["the last allowed failure, seen again", { workload: limited, job: failed, state: failures(2, "job-1") }],
  ],
  "wait Pending JobStarting": [["a Job unstarted for 59 s", { job: withMeta(job, { creationTimestamp: ago(59) }) }]],
  "wait Pending MigrationStuck": [["a Job unstarted for 60 s", { job: withMeta(job, { creationTimestamp: ago(60) }) }]],
  "wait Pending EarlierPodRunning": [["no Job, but an earlier one's live pod", { pods: [podOf(job)] }]],
  "createJob Pending JobStarting": [
    ["nothing yet", {}],
    ["a paused workload without replicas", { workload: { ...a, spec: { ...a.spec, paused: true, replicas: 0 } } }],
    ["only pods that have ended", { pods: [podOf(job, exited(1)), podOf(job, exited(0))] }],
    ["a new image", { workload: b, record: recordOf(a) }],
    ["a new trigger", { workload: app("1", { "migration-trigger": "x" }), record: recordOf(a) }],
    ["an earlier workload's matching record", { record: leftOver(recordOf(a)) }],
    ["upstream's record of another version", { workload: fga("v2"), record: upstreams }],
    ["an OpenFGA rollback", { workload: fga(), record: recordOf(fga("v2"), fga()) }],
    [
      "a generic rollback told to run",
      { workload: app("1", { "migration-on-rollback": "run" }), record: recordOf(b, a) },
    ],
    ["the last allowed Job, deleted by hand", { workload: limited, state: failures(2, "job-1") }],
  ],
};

for (const [outcome, rows] of Object.entries(outcomes)) {
  test.each(rows)(`%s: ${outcome}`, (_, found) => {
    const { step, report } = decided(found);
    expect([step.do, report?.phase, report?.reason].join(" ").trim()).toBe(outcome);
  });
}

test("a Job that outlives its image is recorded under its own identity, and the way back is then a rollback", () => {
  const { step, history } = decided({ job: jobOf(b, ended("Complete", 5)), record: recordOf(a) });
  const { identity } = wanted(b);
  const applied = [wanted(a).identity.id, identity.id];

  expect(step).toMatchObject({ record: { ...identity, jobUid: "job-1", migratedAt: ago(5), applied } });
  expect(history).toMatchObject([{ id: identity.id, jobUid: "job-1", outcome: "Succeeded" }]);
  const after = { job: jobOf(b, ended("Complete")), record: recordOf(b, a), state: stateOf(a, { history }) };
  expect(decided(after)).toMatchObject({ step: { do: "wait" }, report: { reason: "RollbackSkipped" } });
});

test("a timed wait asks for exactly the rest of its minute", () => {
  expect(decided({ job: jobOf(a, ended("Failed", 45)) }).step).toEqual({ do: "wait", forMs: 15_000 });
  expect(decided({ job: withMeta(job, { creationTimestamp: ago(20) }) }).step).toEqual({ do: "wait", forMs: 40_000 });
});

test("only a complete Job of ours that the history holds gets a time to live, and only once", () => {
  const expiring = { ...complete, spec: { ...complete.spec, ttlSecondsAfterFinished: 0 } };
  expect(jobToExpire(seen({ job: complete, state: noted }))).toBe(complete);
  expect(jobToExpire(seen({ job: complete, record: recordOf(a) }))).toBeUndefined();
  for (const job of [failed, foreign(complete), expiring])
    expect(jobToExpire(seen({ job, state: noted }))).toBeUndefined();
});

test("a started or foreign Job is never deleted, and none is created beside a Job or a live pod", () => {
  const pick = fc.constantFrom;
  const situations = fc.record({
    workload: pick(a, b, c, limited, invalid, fga(), deleting(a)),
    record: pick(undefined, recordOf(a), recordOf(b, a), leftOver(recordOf(a)), foreign(recordOf(a))),
    state: pick(undefined, noted, failures(2, "job-0")),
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
      const { step } = decided({ ...rest, job, pods: statuses.map((status) => podOf(made, status)) });
      const hasStarted = end === undefined && (phases.includes("Running") || phases.includes("Succeeded"));
      if (hasStarted || owner === "foreign") expect(step.do).not.toBe("deleteJob");
      if (job || phases.includes("Running") || phases.includes("Pending")) expect(step.do).not.toBe("createJob");
    }),
    fuzzing(3000),
  );
});
