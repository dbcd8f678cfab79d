import { expect, test } from "vitest";
import { ineffectiveOptIn } from "../api/annotations/opt-in-mistakes.ts";
import { parseWaitFor } from "../api/annotations/wait-for.ts";
import { isSameImage } from "../api/images.ts";
import { jobWait, podWait } from "../decide/awaited.ts";
import {
  ago,
  app,
  decisionFor,
  entryOf,
  nowMs,
  observedFrom,
  planOf,
  recordOf,
  stateOf,
  withKeys,
  withMeta,
} from "../decide/fixtures.test-support.ts";
import { findAwaited } from "../observe/awaited.ts";
import { withWaiter } from "../status/cleared-images.ts";
import { nextStatus } from "../status/next-status.ts";
import { waiterReport } from "./report.ts";

const ref = { kind: "Deployment", name: "web" };

test.each([
  ["deployment/web", ["Deployment web"]],
  [" Deploy/web ,\nsts/db,", ["Deployment web", "StatefulSet db"]],
  ['["deployment/web", "statefulset/db"]', ["Deployment web", "StatefulSet db"]],
  ["", []],
  ["web", '"web" is neither deployment/NAME nor statefulset/NAME'],
  ["deployment/shop/web", '"deployment/shop/web" is neither deployment/NAME nor statefulset/NAME'],
  [Array.from({ length: 17 }, (_, at) => `sts/s${at}`).join(), "names more than 16 workloads"],
])("the list %j", (text, expected) => {
  const refs = parseWaitFor(text);
  expect(typeof refs === "string" ? refs : refs.map(({ kind, name }) => `${kind} ${name}`)).toEqual(expected);
});

test.each([
  ["app:1", "docker.io/library/app:1", true],
  ["app", "app:latest", true],
  ["app:1", "app:1@sha256:aa", true],
  ["app:1@sha256:aa", "app:2@sha256:aa", true],
  ["app:1@sha256:aa", "app:1@sha256:bb", false],
  ["app:1", "app@sha256:aa", false],
  ["host:5000/app", "host:5000/app:1", false],
  ["one/app:1", "other/app:1", false],
])("%s and %s are the same image: %s", (left, right, expected) => {
  expect(isSameImage(left, right)).toBe(expected);
});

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
  ["app:0", "has contracted past it", target(one, withKeys(recordOf(one), { retired: '["0"]' })), "RollbackHeld"],
  ["tool:1", "is up to date", target(one, recordOf(one)), undefined],
  ["tool:1", "was reverted while it waited", target(one, recordOf(one), { returnedAt: ago(1) }), "ReleaseWithdrawn"],
  [
    "tool:1",
    "was reverted, and has let it go before",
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

test("a waiting workload whose pods have started without leave says that they are not held", () => {
  const status = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
  const worker = { ...app("2", { "migration-enabled": "", "migration-wait-for": "deployment/web" }), status };
  const { report } = waiterReport(worker, [target(two, recordOf(one))], "webhook", nowMs);
  expect(report.message).toBe(
    "Waiting for deployment/web to migrate to 2. New pods are not held: they are running already",
  );
});

test("a cycle is found however long it is, and one that others form is theirs", async () => {
  const next = { a: "b", b: "c", c: "a", d: "a" };
  const get = (kind, { name }) =>
    kind.kind === "Deployment" ? app("1", { "migration-wait-for": `deployment/${next[name]}` }) : undefined;
  const cycleOf = async (name) =>
    (await findAwaited([{ ...ref, name: next[name] }], "shop", `deployment/${name}`, { get }))[0].cycle;

  expect([await cycleOf("a"), await cycleOf("d")]).toEqual([
    ["deployment/b", "deployment/c", "deployment/a"],
    undefined,
  ]);
});

const back = withKeys(recordOf(two), { applied: JSON.stringify([planOf(one).identity.id]) });
const usesTwo = [{ ...two, spec: { template: { spec: { containers: [{ image: "app:2" }] } } } }];

test.each([
  ["gain a migrated image", two, recordOf(two, one), ["app:1"], [], ["app:1", "app:2"]],
  ["do not gain one that is due", two, recordOf(one), ["app:1"], [], ["app:1"]],
  ["start from the record", two, recordOf(one), [], [], ["app:1"]],
  ["lose the images after a step back", one, back, ["app:1", "app:2"], [], ["app:1"]],
  ["keep one that a waiting workload still has", one, back, ["app:1", "app:2"], usesTwo, ["app:1", "app:2"]],
])("the cleared images %s", (_, workload, record, clearedImages, waiters, expected) => {
  const found = { workload, record, state: stateOf(one, { clearedImages }), waiters };
  expect(nextStatus(observedFrom(found), decisionFor(found), { nowMs }).state.clearedImages).toEqual(expected);
});

test("a step back forgets the image that a waiting workload of another repository has left", () => {
  const waiters = [{ ...one, spec: { template: { spec: { containers: [{ image: "tool:1" }] } } } }];
  const state = stateOf(one, { clearedImages: ["app:1"], clearedWaiters: ["tool:1", "tool:2", "proxy:1"] });
  const found = { workload: one, record: back, state, waiters };
  expect(nextStatus(observedFrom(found), decisionFor(found), { nowMs }).state.clearedWaiters).toEqual([
    "tool:1",
    "proxy:1",
  ]);
});

test("one workload's many revisions do not crowd out another's", () => {
  let clearedWaiters = ["revision/quiet:a"];
  for (let at = 0; at < 300; at += 1) clearedWaiters = withWaiter({ clearedWaiters }, [`revision/busy:${at}`]);
  expect([clearedWaiters.length, clearedWaiters[0], clearedWaiters.at(-1)]).toEqual([
    6,
    "revision/quiet:a",
    "revision/busy:299",
  ]);
});

test("a database's client in an init container does not wait for the database to have its image", () => {
  const template = { spec: { initContainers: [{ image: "app:0" }], containers: [{ image: "tool:1" }] } };
  expect(podWait({ template, isKnown: () => false }, [plain(1)])).toBeUndefined();
});

const unmanaged = (extraAnnotations = {}) =>
  app("1", { "migration-enabled": "", "migration-args": "", ...extraAnnotations });
const waitFor = { "keelson.dev/migration-wait-for": "deployment/web" };

test.each([
  ["a wait on the Deployment itself", withMeta(unmanaged(), { annotations: waitFor }), /move it/],
  [
    "an opt-in on the Deployment itself",
    withMeta(unmanaged(), { annotations: { "keelson.dev/migration-enabled": "true" } }),
    /move it/,
  ],
  [
    "a wait on a CronJob's Job template",
    { kind: "CronJob", metadata: {}, spec: { jobTemplate: { ...unmanaged(), metadata: { annotations: waitFor } } } },
    /move it/,
  ],
  ["a misspelt wait", unmanaged({ "migration-waitfor": "deployment/web" }), /did you mean .*-wait-for/],
  ["a misspelt opt-in", unmanaged({ "migrations-enabled": "true" }), /did you mean .*-enabled/],
  ["an opt-in of another word", unmanaged({ "migration-enabled": "True" }), /exactly "true"/],
])("%s is reported as blocked, with its pods not held", (_, waiter, message) => {
  expect(waiterReport(waiter, [], "webhook", nowMs).report).toMatchObject({
    phase: "Blocked",
    message: expect.stringMatching(new RegExp(`${message.source}.*not held`)),
  });
});

test.each([
  ["no annotation", unmanaged()],
  [
    "an opt-out",
    withMeta(unmanaged({ "migration-enabled": "false" }), { annotations: { "keelson.dev/migration-enabled": "true" } }),
  ],
  ["another of Keelson's annotations", unmanaged({ "migration-env": "[]" })],
  ["a wait in both places", withMeta(unmanaged({ "migration-wait-for": "deployment/web" }), { annotations: waitFor })],
])("%s is no mistake", (_, waiter) => {
  expect(ineffectiveOptIn(waiter)).toBeUndefined();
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
