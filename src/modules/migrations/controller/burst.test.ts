import { expect, test } from "vitest";
import { decide } from "../decide/decide.ts";
import {
  app,
  entryOf,
  jobOf,
  nowMs,
  observedFrom,
  planOf,
  recordOf,
  settings,
  stateOf,
  withMeta,
} from "../decide/fixtures.test-support.ts";
import { nextStatus } from "../status/next-status.ts";
import { Burst, mayStartFromCache } from "./burst.ts";

function reported(workload, generation, status = "True") {
  const conditions = [
    { type: "Migrated", status },
    { type: "MigrationObserved", status: "True", message: String(generation) },
  ];
  return { ...withMeta(workload, { generation: 2 }), status: { conditions } };
}

const [released, withConditions] = [reported(app("2"), 1), reported(app("2"), 2, "Unknown")];
const upToDateCache = {
  Deployment: withConditions,
  Job: jobOf(app("2")),
  ConfigMap: stateOf(app("2"), { jobUid: "job-1" }),
};
const cacheOf = (objects) => ({ get: ({ kind }) => objects[kind] });

function withVerifiedStart(copies = [released]) {
  const burst = new Burst();
  burst.noteVerifiedStart(copies, "job-1", 0);
  return burst;
}

test("a verified start makes its namespace's cache trusted for a second, and the next one begins early", () => {
  const [burst, cache] = [withVerifiedStart(), cacheOf(upToDateCache)];
  expect(burst.cacheTrustedUntilMs("other", cache, 100)).toBeUndefined();
  const times = [100, 400, 410, 900, 910, 1000];
  expect(times.map((ms) => burst.cacheTrustedUntilMs("shop", cache, ms))).toEqual([
    1000,
    undefined,
    1000,
    undefined,
    1000,
    undefined,
  ]);
});

test.each([
  ["its conditions", { Deployment: released }],
  ["its Job", { Job: undefined }],
  ["its Job, and has an older one", { Job: jobOf(app("2"), {}, "job-0") }],
  ["its state", { ConfigMap: stateOf(app("1"), { jobUid: "job-0" }) }],
])("the cache is not trusted while it lacks this of the verified start: %s", (_, behind) => {
  expect(
    withVerifiedStart().cacheTrustedUntilMs("shop", cacheOf({ ...upToDateCache, ...behind }), 100),
  ).toBeUndefined();
});

test("other starts wait for a verified start only while it is running or has not reached the cache", async () => {
  const [burst, behind] = [new Burst(), cacheOf({})];
  expect(burst.expectsVerifiedStart("shop", behind, 0)).toBe(false);
  expect(await burst.runVerifiedStart("shop", async () => burst.expectsVerifiedStart("shop", behind, 0))).toBe(true);
  expect(burst.expectsVerifiedStart("shop", behind, 0)).toBe(false);
  burst.noteVerifiedStart([released], "job-1", 0);
  expect([100, 1000].map((ms) => burst.expectsVerifiedStart("shop", behind, ms))).toEqual([true, false]);
  expect(burst.expectsVerifiedStart("shop", cacheOf(upToDateCache), 100)).toBe(false);
});

test.each([
  ["the cache", [withConditions, released]],
  ["the server", [released, withConditions]],
])("a start proves nothing if %s already had its conditions", (_, copies) => {
  expect(withVerifiedStart(copies).cacheTrustedUntilMs("shop", cacheOf(upToDateCache), 100)).toBeUndefined();
});

const settled = { phase: "Succeeded", id: planOf(app("1")).identity.id, jobUid: "job-1", history: [entryOf(app("1"))] };

test.each([
  ["after a success", true, {}],
  ["after this process's own success", true, { lastJobUid: "job-1" }],
  ["with no record", false, { record: undefined }],
  ["after a Job that the state does not know yet", false, { lastJobUid: "job-2" }],
  ["after a create that had no answer", false, { lastJobUid: "" }],
  ["after a Job that was withdrawn", false, { changes: { jobUid: "job-2" } }],
  ["after a failure", false, { changes: { history: [entryOf(app("1"), { outcome: "Failed" })] } }],
  ["after a refusal", false, { changes: { refusal: "no" } }],
  ["that waits for another workload", false, { workload: reported(app("2", { "migration-wait-for": "sts/db" }), 1) }],
])("whether a start %s may skip the reads: %s", (_, expected, { changes, lastJobUid, ...found }) => {
  const state = stateOf(app("1"), { ...settled, ...changes });
  const observed = observedFrom({ workload: released, record: recordOf(app("1")), state, ...found });
  const decision = decide(observed, settings, nowMs);
  expect([decision.step.do, mayStartFromCache(observed, decision, lastJobUid)]).toEqual(["createJob", expected]);
});

test("a release that is reverted before its Job was reported still counts as withdrawn", () => {
  const state = stateOf(app("1"), { ...settled, since: "2020-01-01T00:00:00Z" });
  const observed = observedFrom({
    workload: app("1"),
    record: recordOf(app("1")),
    state,
    job: jobOf(app("2"), {}, "job-2"),
  });
  expect(nextStatus(observed, decide(observed, settings, nowMs), { nowMs }).state.returnedAt).toBeDefined();
});
