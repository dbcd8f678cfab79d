import { expect, test } from "vitest";
import { jobWait, podWait } from "./awaited.ts";
import { ago, app, decisionFor, entryOf, nowMs, planOf, recordOf, stateOf, withKeys } from "./fixtures.test-support.ts";

const ref = { kind: "Deployment", name: "web" };

const [one, two] = [app("1"), app("2")];
const target = (workload, record, changes = {}) => ({
  ref,
  workload,
  record,
  state: stateOf(one, { id: planOf(one).identity.id, clearedImages: ["app:1"], ...changes }),
});
const failing = { phase: "Failed", id: planOf(two).identity.id };
const plain = (availableReplicas) => ({
  ref,
  workload: {
    ...app("1", { "migration-enabled": "" }),
    status: { observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas },
  },
});

test.each([
  ["app:1", "is migrated for it", target(one, recordOf(one)), undefined],
  ["app:1@sha256:aa", "is migrated for its tag", target(one, recordOf(one)), undefined],
  ["app:1", "fails on the next", target(two, recordOf(one), failing), undefined],
  ["app:2", "has not been given it yet", target(one, recordOf(one)), "AwaitingRelease"],
  ["app:2", "is migrating for it", target(two, recordOf(one)), "AwaitingMigration"],
  ["app:2", "has failed on it", target(two, recordOf(one), failing), "AwaitedMigrationStuck"],
  ["app:3", "still shows the failure of the one before", target(app("3"), recordOf(one), failing), "AwaitingMigration"],
  [
    "app:1",
    "migrates again under a new trigger",
    target(app("1", { "migration-trigger": "x" }), recordOf(one)),
    "AwaitingMigration",
  ],
  [
    "app:0",
    "has run an after-command since",
    target(one, withKeys(recordOf(one), { retired: '["0"]' })),
    "RollbackHeld",
  ],
  ["tool:1", "is up to date", target(one, recordOf(one)), undefined],
  ["tool:1", "was reverted while it waited", target(one, recordOf(one), { returnedAt: ago(1) }), "ReleaseWithdrawn"],
  [
    "tool:1",
    "was reverted, and has released it before",
    target(one, recordOf(one), { returnedAt: ago(1), clearedWaiters: ["tool:1"] }),
    undefined,
  ],
  ["tool:1", "was reverted before it came", target(one, recordOf(one), { returnedAt: ago(9) }), undefined],
  ["tool:1", "is reverted, and has yet to say so", target(one, recordOf(one), failing), "AwaitingMigration"],
  [
    "tool:1",
    "has no migration and one replica of three",
    { ref, workload: { ...plain(1).workload, spec: { ...plain(1).workload.spec, replicas: 3 } } },
    undefined,
  ],
  ["tool:1", "is due", target(two, recordOf(one)), "AwaitingMigration"],
  [
    "tool:1",
    "was released by hand",
    target(two, recordOf(one), { id: failing.id, history: [entryOf(two, { outcome: "Released" })] }),
    undefined,
  ],
  [
    "tool:1",
    "has a bad annotation",
    target(app("1", { "migration-env": "{" }), recordOf(one)),
    "AwaitedMigrationStuck",
  ],
  ["tool:1", "has no migration and is available", plain(1), undefined],
  ["tool:1", "has no migration and is not available", plain(0), "AwaitingWorkload"],
  ["app:2", "opts in with the same release, and is applied later", plain(1), "AwaitingRelease"],
  ["app:1", "does not exist", { ref }, "AwaitedWorkloadMissing"],
])("a new pod of %s, for a workload that %s", (image, _, awaited, expected) => {
  expect(
    podWait({ template: { spec: { containers: [{ image }] } }, isKnown: () => false, heldSinceMs: nowMs - 5000 }, [
      awaited,
    ])?.reason,
  ).toBe(expected);
});

test.each([
  ["was released with it last time", "1", "AwaitingRelease"],
  ["has versions of its own", "0", undefined],
])("a Job waits for the same image only from a workload that %s", (_, version, expected) => {
  expect(jobWait(planOf(two), { version }, [target(one, recordOf(one))])?.reason).toBe(expected);
});

test("a database's client in an init container does not wait for the database to have its image", () => {
  const template = { spec: { initContainers: [{ image: "app:0" }], containers: [{ image: "tool:1" }] } };
  expect(podWait({ template, isKnown: () => false }, [plain(1)])).toBeUndefined();
});

const waiting = (tag) => app(tag, { "migration-wait-for": "deployment/web" });
const stateSince = (reason, secondsAgo, workload = waiting("2")) =>
  stateOf(workload, { reason, id: planOf(workload).identity.id, since: ago(secondsAgo) });

test.each([
  ["at a first install", {}, { do: "wait", requeueAfterMs: 10_000 }],
  ["that has just waited for it", { record: recordOf(one), state: stateSince("AwaitingWorkload", 60) }, { do: "wait" }],
  [
    "4 s later",
    { record: recordOf(one), state: stateSince("AwaitingService", 4) },
    { do: "wait", requeueAfterMs: 6000 },
  ],
  ["10 s later", { state: stateSince("AwaitingService", 10) }, { do: "createJob" }],
  ["at a later release", { record: recordOf(one) }, { do: "createJob" }],
])("a Job gives an available database time to be reachable, %s", (_, found, step) => {
  expect(decisionFor({ workload: waiting("2"), awaited: [plain(1)], ...found }).step).toMatchObject(step);
});
