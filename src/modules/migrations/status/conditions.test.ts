import { expect, test } from "vitest";
import { newReport } from "../api/report.ts";
import { ago, app, nowMs } from "../decide/fixtures.test-support.ts";
import { conditionChanges } from "./conditions.ts";

const [failed, running, succeeded] = [
  newReport("Failed", "AttemptsExhausted", "broken"),
  newReport("Running", "JobRunning", "busy"),
  newReport("Succeeded", "MigrationSucceeded", "done"),
];
const observed = (generation) => ({
  type: "MigrationObserved",
  status: "True",
  reason: "Generation",
  message: `${generation}`,
});
const changes = (conditions, report, kind = "Deployment") =>
  Object.fromEntries(
    conditionChanges({ ...app(), kind, status: { conditions } }, report, nowMs).map((one) => [one.type, one]),
  );

test.each([
  [succeeded, "True"],
  [running, "Unknown"],
  [newReport("Pending", "AwaitingApproval", ""), "Unknown"],
  [newReport("Pending", "MigrationStuck", ""), "False"],
  [newReport("Blocked", "MigrationInvalid", ""), "False"],
  [failed, "False"],
])("for %j, Migrated is %s and MigrationObserved has the generation", (report, status) => {
  for (const kind of ["Deployment", "StatefulSet"]) {
    const written = changes([], report, kind);
    expect(written).toMatchObject({ Migrated: { status, reason: report.reason }, MigrationObserved: observed(1) });
    expect(changes(Object.values(written), report, kind)).toEqual({});
  }
});

const raised = { status: "True", reason: "MigrationJobFailed", message: "broken", lastTransitionTime: ago(0) };
const old = { ...raised, lastTransitionTime: ago(99) };
const cleared = { status: "False", reason: "MigrationSucceeded", lastTransitionTime: ago(0) };

test.each([
  ["is never added to a healthy Deployment", undefined, succeeded, 1, undefined],
  ["is raised by a failure", undefined, failed, 1, raised],
  ["is not written again unchanged", old, failed, 1, undefined],
  ["keeps its transition time when only the message changes", { ...old, message: "other" }, failed, 1, old],
  ["stays during a retry", old, running, 1, undefined],
  ["does not stay for the next release", old, running, 0, { status: "Unknown" }],
  ["turns False once up to date", old, succeeded, 1, cleared],
  ["is left alone once False", cleared, succeeded, 1, undefined],
])("MigrationFailed %s", (_, existing, report, generation, expected) => {
  const conditions = [observed(generation), ...(existing ? [{ type: "MigrationFailed", ...existing }] : [])];
  expect(changes(conditions, report).MigrationFailed).toEqual(expected && expect.objectContaining(expected));
});

test.each([
  ["Unknown", "ProgressDeadlineExceeded", true],
  ["Unknown", "ReplicaSetUpdated", true],
  ["Unknown", "NewReplicaSetAvailable", false],
  ["Unknown", "DeploymentPaused", false],
  ["True", "ProgressDeadlineExceeded", false],
])("when Migrated was %s, a success restarts a rollout's deadline from %s: %s", (status, reason, isRestarted) => {
  const { Progressing } = changes(
    [
      { type: "Migrated", status },
      { type: "Progressing", reason },
    ],
    succeeded,
  );
  expect(Progressing).toEqual(
    isRestarted ? expect.objectContaining({ status: "True", lastUpdateTime: ago(0) }) : undefined,
  );
});

test("opting out removes our conditions and no others", () => {
  const conditions = [observed(1), { type: "Migrated" }, { type: "Available" }];
  expect(Object.values(changes(conditions, undefined))).toEqual([
    { type: "Migrated", $patch: "delete" },
    { type: "MigrationObserved", $patch: "delete" },
  ]);
});
