import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../../../test/support/common/fuzzing.ts";
import { controlledBy } from "../../../kube/objects/object.ts";
import type { RelatedObjects, WorkloadObjects } from "../observe/observe.ts";
import {
  ago,
  app,
  configMap,
  container,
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
  planOf,
  podOf,
  recordOf,
  running,
  stateOf,
  withKeys,
  withMeta,
} from "./fixtures.test-support.ts";
import { outcomeChanges } from "./job-changes.ts";

const [a, b, c] = [app("1"), app("2"), app("3")];
const invalid = app("1", { "migration-args": "[" });
const job = jobOf(a);
const complete = jobOf(a, ended("Complete"));
const failed = jobOf(a, ended("Failed", 60));
const started = { job, pods: [podOf(job, running)] };
const withSuccess = stateOf(a, { history: [entryOf(a)] });
const hook = withMeta(foreign(jobOf(fga(), ended("Complete"))), {
  labels: { "app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/version": "v1" },
  annotations: { "helm.sh/hook": "post-install" },
});
const upstreams = configMap(fga(), "web-migration-status", { version: "v1", migratedAt: ago(9), jobName: "x" });
const initContainersOf = {
  "migration-init-containers": [{ name: "seed", image: "seed:1" }],
  "migration-sidecars": [{ name: "proxy", image: "proxy:1" }],
};
const withExtras = jobOf(app("1", initContainersOf));
const extraRuns = (name: string) => [
  podOf(withExtras, { phase: "Pending", initContainerStatuses: [container({ running: {} }, name)] }),
];
const limited = app("1", { "migration-max-attempts": "2" });
const unlimited = app("1", { "migration-max-attempts": "0" });
const withFailure = (changes = {}) => stateOf(a, { history: [entryOf(a, { outcome: "Failed", ...changes })] });
const disrupted = { conditions: [{ type: "DisruptionTarget", status: "True" }] };
const neverRan = (secondsAgo: number, status = exited(137, "", "ContainerStatusUnknown")) => {
  const made = jobOf(a, ended("Failed", secondsAgo));
  return { job: made, pods: [podOf(made, status)] };
};
const rolledBack = (latest, to) => withKeys(recordOf(latest), { applied: JSON.stringify([planOf(to).identity.id]) });
const needingApproval = (tag: string) => app(tag, { "migration-approval": "required" });
const approved = (...more) =>
  stateOf(a, { history: [entryOf(a, { outcome: "Approved", jobUid: undefined }), ...more] });
const twin = (status, of = a) => withMeta(jobOf(of, status, "twin"), { name: "api-migrate" });
const recorded = (made, outcome = "Succeeded") =>
  withMeta(made, { annotations: { ...made.metadata.annotations, "keelson.dev/migration-recorded": outcome } });
const behindFailure = stateOf(a, { phase: "Blocked", reason: "SameMigrationFailed", id: planOf(a).identity.id });
const startFailures = (attempts) =>
  withFailure({ outcome: "NotStarted", attempts, jobUid: "job-0", templateHash: planOf(a).templateHash });
const slow = (seconds, status, reason) => {
  const made = withMeta(job, { creationTimestamp: ago(seconds) });
  return { job: made, pods: [podOf(made, { phase: "Pending", ...status })], event: reason && { reason, message: "" } };
};
const failures = (attempts: number, jobUid: string, of = a) =>
  stateOf(a, { history: [entryOf(of, { outcome: "Failed", attempts, jobUid })] });

type Rows = [rule: string, found: Partial<WorkloadObjects> & RelatedObjects][];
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
    [
      "a success in the record but not yet in the history",
      { job: jobOf(a, ended("Complete"), "job-0"), record: recordOf(a), pods: [] },
    ],
    ["a success without the right to read pods", { job: complete, pods: undefined }],
    ["the success of a Job that was running when its workload was replaced", { job: leftOver(complete) }],
  ],
  "wait Blocked MigrationInvalid": [
    ["a bad annotation, even with a failed Job", { workload: invalid, job: failed }],
    ["a bad annotation and a conflict", { workload: invalid, record: foreign(recordOf(a)) }],
    ["a misspelt approval", { workload: app("1", { "migration-aproval": "required" }) }],
    ["an approval that is not `required`", { workload: app("1", { "migration-approval": "true" }) }],
    [
      "an approval on the Deployment itself",
      { workload: withMeta(a, { annotations: { "keelson.dev/migration-approval": "required" } }) },
    ],
    ["a name to wait for without its kind", { workload: app("1", { "migration-wait-for": "db" }) }],
    ["an unknown container", { workload: app("1", { "container-name": "api" }) }],
  ],
  "wait Blocked MigrationJobConflict": [
    ["a foreign record, even after a success", { job: complete, record: foreign(recordOf(a)) }],
    ["a foreign state, even while a Job runs", { ...started, state: foreign(withSuccess) }],
    ["a foreign Job where a run is needed", { job: foreign(complete) }],
    ["a Helm hook outside the OpenFGA profile", { job: hook }],
    ["a record in an unknown format", { record: configMap(a, "r", { formatVersion: "2" }) }],
    ["a damaged history", { job: complete, state: configMap(a, "s", { history: "[{" }) }],
  ],
  "wait Running JobRunning": [
    ["a started Job, though the image has changed", { ...started, workload: b }],
    ["a started Job, though the image is back at the recorded one", { ...started, workload: b, record: recordOf(b) }],
    ["a started Job of an earlier workload", { ...started, workload: b, job: leftOver(job) }],
    [
      "a rollback, whose old deadline is not this Job's",
      { ...started, workload: app("2", { "migration-deadline-seconds": "5" }), record: recordOf(b) },
    ],
    [
      "a rollback with an old deadline that replaces the workload",
      { ...started, workload: app("2", { "migration-deadline-seconds": "5" }), job: leftOver(job) },
    ],
    [
      "a rollback with an old deadline that is told to run",
      {
        ...started,
        workload: app("2", { "migration-deadline-seconds": "5", "migration-on-rollback": "run" }),
        record: recordOf(c, b),
      },
    ],
    ["a container that has exited 0", { workload: b, job, pods: [podOf(job, exited(0))] }],
    ["a running extra init container, since removed", { workload: b, job: withExtras, pods: extraRuns("seed") }],
    ["a ready Job without pod rights", { workload: b, job: jobOf(a, { ready: 1 }), pods: undefined }],
    ["a succeeded pod without pod rights", { workload: b, job: jobOf(a, { succeeded: 1 }), pods: undefined }],
    ["a running legacy hook", { workload: fga(), job: { ...hook, status: {} }, pods: [podOf(hook, running)] }],
  ],
  "wait Pending JobTerminating": [
    ["a terminating Job, even an outdated one", { workload: b, job: deleting(job) }],
    ["an outdated Job that is about to be marked as failed", { workload: b, job, pods: [podOf(job, exited(1))] }],
    [
      "an earlier workload's Job that is about to be marked as failed",
      { workload: b, job: leftOver(job), pods: [podOf(job, exited(1))] },
    ],
  ],
  "wait Succeeded MigrationSucceeded": [
    ["a matching record", { record: recordOf(a) }],
    ["a revert, which keeps the failed Job for its log", { record: recordOf(a), job: jobOf(b, ended("Failed")) }],
    ["a recorded Job whose pod has gone since", { record: recordOf(a), job: complete, state: withSuccess, pods: [] }],
    ["a matching record and its complete Job", { record: recordOf(a), job: complete, state: withSuccess }],
    ["a foreign Job where no run is needed", { record: recordOf(a), job: foreign(job) }],
    [
      "a change outside the identity",
      { workload: app("1", { "migration-env": [{ name: "LOG" }] }), record: recordOf(a) },
    ],
    ["a record of OpenFGA's operator, which lacks our keys", { workload: fga(), record: upstreams }],
  ],
  "deleteJob Succeeded MigrationSucceeded": [
    ["back at the recorded image before the other Job started", { record: recordOf(a), job: jobOf(b) }],
  ],
  "wait Succeeded RollbackSkipped": [["a rollback that is recorded", { record: rolledBack(b, a) }]],
  "amendRecord Succeeded RollbackSkipped": [
    [
      "a rollback while a later migration hangs",
      { record: recordOf(b, a), job: jobOf(c, { ready: 1 }), pods: undefined },
    ],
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
    ["an outdated Job of which only a sidecar runs", { workload: b, job: withExtras, pods: extraRuns("proxy") }],
    ["an earlier workload's complete Job", { job: leftOver(jobOf(a, ended("Complete", 5))) }],
    [
      "a Job that an earlier workload recorded in the second in which this one was created",
      { job: leftOver(jobOf(a, ended("Complete"), "job-0")), record: leftOver(recordOf(a)) },
    ],
    ["a failure that someone has retried", { job: failed, state: withFailure({ retriedBy: "admin" }) }],
    [
      "a repeatable failure with another template",
      { workload: fga("v1", {}, { "migration-env": [{ name: "A" }] }), job: jobOf(fga(), ended("Failed")) },
    ],
    ["a recorded Job whose record was deleted", { job: complete, state: withSuccess }],
    ["a finished legacy hook labelled with this version", { workload: fga(), job: hook }],
  ],
  "wait Failed MigrationJobFailed": [
    ["a failure 59 s ago", { workload: unlimited, job: jobOf(a, ended("Failed", 59)) }],
    [
      "an OpenFGA failure, started or not",
      { workload: fga(), job: { ...jobOf(fga(), ended("Failed")), status: { ...ended("Failed"), failed: 0 } } },
    ],
    [
      "a failure target whose pod still runs",
      { ...started, workload: unlimited, job: jobOf(a, ended("FailureTarget")) },
    ],
  ],
  "deleteJob Failed MigrationJobFailed": [
    ["a failure 60 s ago", { workload: unlimited, job: failed }],
    ["the thousandth failure without a limit", { workload: unlimited, job: failed, state: failures(999, "job-0") }],
    ["the first failure of two allowed, seen again", { workload: limited, job: failed, state: failures(1, "job-1") }],
    ["a first failure after another identity's", { workload: limited, job: failed, state: failures(5, "job-0", b) }],
  ],
  "wait Failed MigrationCancelled": [
    [
      "a cancelled run, however many attempts are left",
      { workload: unlimited, job: failed, state: withFailure({ outcome: "Cancelled" }) },
    ],
  ],
  "changeJob Failed MigrationCancelled": [
    ["a cancelled Job that still runs", { ...started, state: withFailure({ outcome: "Cancelled" }) }],
  ],
  "changeJob Running JobRunning": [
    ["a deadline that comes later", { ...started, workload: app("2", { "migration-deadline-seconds": "5" }) }],
    [
      "a running Job with an owner reference",
      { ...started, job: withMeta(job, { ownerReferences: [controlledBy(a)] }) },
    ],
    ["the running Job of the workload that this one replaces", { ...started, job: leftOver(job) }],
  ],
  "wait Pending PodFailed": [
    ["a pod that never ran, 9 s ago", neverRan(9)],
    ["a pod that the kubelet refused", neverRan(0, { phase: "Failed", reason: "OutOfcpu" })],
    ["a failed Job whose unstarted pod has yet to end", neverRan(0, { phase: "Pending" })],
  ],
  "deleteJob Pending PodFailed": [
    ["a pod that never ran, 10 s ago", neverRan(10)],
    ["a pod that was evicted before it ran", neverRan(0, { phase: "Failed", ...disrupted })],
  ],
  "wait Pending AwaitingApproval": [
    ["no approval", { workload: needingApproval("1") }],
    ["another identity's approval", { workload: needingApproval("2"), state: approved() }],
    ["an earlier workload's approval", { workload: needingApproval("1"), state: leftOver(approved()) }],
    ["an approval that a success has used", { workload: needingApproval("1"), state: approved(entryOf(a)) }],
  ],
  "deleteJob Pending AwaitingApproval": [
    ["an unstarted Job without approval", { workload: needingApproval("1"), job }],
    ["an earlier workload's unstarted Job", { workload: needingApproval("2"), job: leftOver(job) }],
  ],
  "wait Pending AwaitingTurn": [
    ["another workload's Job of this identity", { twins: [twin({ ready: 1 })] }],
    ["a twin's failure, which may have come before its start", { twins: [twin(ended("Failed"))] }],
    ["a twin of the release before", { workload: b, twins: [twin({ ready: 1 })] }],
    ["a twin's success, until that is recorded", { twins: [twin(ended("Complete"))] }],
  ],
  "wait Blocked AwaitingTurn": [
    ["a twin that has not started for long", { twins: [withMeta(twin({}), { creationTimestamp: ago(120) })] }],
  ],
  "wait Blocked SameMigrationFailed": [
    ["a twin's failure", { twins: [recorded(twin(ended("Failed")), "Failed")] }],
    ["a twin's exit 0 that counted as a failure", { twins: [recorded(twin(ended("Complete")), "Failed")] }],
    ["a twin's failure whose Job has gone", { state: behindFailure }],
    ["a twin's failure, once the workload has been recreated", { state: leftOver(behindFailure) }],
    ["a twin's failure that no workload is left to record", { twins: [twin(ended("Failed", 120))] }],
  ],
  "changeJob Failed AttemptsExhausted": [
    ["the failure of the workload that this one replaces", { job: leftOver(failed) }],
  ],
  "wait Failed AttemptsExhausted": [
    ["a first failure", { job: failed }],
    ["a failure whose Job was deleted", { state: withFailure() }],
    ["a failure of an earlier workload of this name", { state: leftOver(withFailure()) }],
    ["a failure and then a new variable", { workload: app("1", { "migration-env": [{ name: "A" }] }), job: failed }],
    [
      "a failure from before another release",
      { record: recordOf(b), state: stateOf(a, { history: [entryOf(a, { outcome: "Failed" }), entryOf(b)] }) },
    ],
    ["a Job that was deleted while it ran", { state: stateOf(a, { started: entryOf(a) }) }],
    ["a failed Job whose pod is gone", { job: failed, pods: [] }],
    ["exit 0 of a pod that was deleted", { job: complete, pods: [deleting(podOf(complete, exited(0)))] }],
    ["exit 0 of a pod that was evicted", { job: complete, pods: [podOf(complete, { ...exited(0), ...disrupted })] }],
    ["exit 0 of a pod that is gone", { job: complete, pods: [] }],
    [
      "exit 0 of a pod that is gone, where a policy gives every Job a time to live",
      { job: { ...complete, spec: { ...complete.spec, ttlSecondsAfterFinished: 9 } }, pods: [] },
    ],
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
  "wait Pending JobStarting": [
    ["an image that takes minutes to pull", slow(599, {}, "Pulling")],
    ["a node that is being added", slow(300, {}, "TriggeredScaleUp")],
    [
      "an init container that takes minutes",
      slow(300, { initContainerStatuses: [container({ running: {} }, "wait")] }),
    ],
    ["a third Job after two failures to start", { job, state: startFailures(2) }],
    ["a Job unstarted for 59 s", { job: withMeta(job, { creationTimestamp: ago(59) }) }],
  ],
  "wait Pending MigrationStuck": [
    ["a pull of ten minutes", slow(600, {}, "Pulling")],
    [
      "a pull that is tried again",
      slow(60, { containerStatuses: [container({ waiting: { reason: "ImagePullBackOff" } })] }, "Pulling"),
    ],
    ["a volume that cannot be mounted", slow(60, {}, "FailedMount")],
    ["a fourth Job after three failures to start", { job, state: startFailures(3) }],
    ["a command that does not exist", neverRan(0, exited(128, "", "StartError"))],
    ["a Job unstarted for 60 s", { job: withMeta(job, { creationTimestamp: ago(60) }) }],
  ],
  "wait Pending EarlierPodRunning": [["no Job, but an earlier one's live pod", { pods: [podOf(job)] }]],
  "createJob Pending JobStarting": [
    ["nothing yet", {}],
    ["a roll forward after a rollback", { workload: b, record: rolledBack(b, a) }],
    ["a new identity after a failure", { workload: b, state: withFailure() }],
    ["a twin's success after its failure", { state: behindFailure, twins: [recorded(twin(ended("Complete")))] }],
    ["an approval", { workload: needingApproval("1"), state: approved() }],
    ["a twin's recorded success", { twins: [recorded(twin(ended("Complete")))] }],
    [
      "the failure of a twin with other variables",
      { twins: [twin(ended("Failed"), app("1", { "migration-env": [{ name: "A" }] }))] },
    ],
    ["a paused workload without replicas", { workload: { ...a, spec: { ...a.spec, paused: true, replicas: 0 } } }],
    ["only pods that have ended", { pods: [podOf(job, exited(1)), podOf(job, exited(0))] }],
    ["a new image", { workload: b, record: recordOf(a) }],
    ["a new trigger", { workload: app("1", { "migration-trigger": "x" }), record: recordOf(a) }],
    ["an earlier workload's matching record", { record: leftOver(recordOf(a)) }],
    ["an earlier workload's failure that was retried", { state: leftOver(withFailure({ retriedBy: "admin" })) }],
    ["a record of OpenFGA's operator of another version", { workload: fga("v2"), record: upstreams }],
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
    const { step, report } = decisionFor(found);
    expect([step.do, report?.phase, report?.reason].join(" ").trim()).toBe(outcome);
  });
}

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
