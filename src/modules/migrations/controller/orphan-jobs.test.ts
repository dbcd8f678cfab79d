import { afterEach, expect, test, vi } from "vitest";
import { app, ended, exited, jobOf, nowMs, planOf, podOf, stateOf } from "../decide/fixtures.test-support.ts";
import { withOutcome } from "../history/entries.ts";
import { orphanController } from "./orphan-jobs.ts";

afterEach(() => void vi.useRealTimers());

const workload = app();
const job = jobOf(workload, ended("Failed", 60));
const failureOf = (jobUid) => withOutcome([], { ...planOf(workload).identity, jobUid }, "Failed", nowMs);

test.for([
  [
    "goes once the state has its failure, though it was not marked in time",
    failureOf(job.metadata.uid),
    ["web-migrate"],
  ],
  ["stays while the state has only another Job's failure", failureOf("another"), []],
  ["stays if there is no state", undefined, []],
])("the failed Job of a deleted workload %s", async ([, history, expected]) => {
  vi.useFakeTimers({ now: nowMs, toFake: ["Date"] });
  const deleted = [];
  const client = {
    get: async ({ kind }) => (kind === "ConfigMap" && history ? stateOf(workload, { history }) : undefined),
    list: async () => [podOf(job, exited(1))],
    delete: async (_, { name }) => deleted.push(name),
  };
  const { reconcile } = orphanController();
  const context = { client, cache: { get: () => undefined }, log: { info: () => undefined } };

  await reconcile(job, context);
  vi.advanceTimersByTime(60_000);
  await reconcile(job, context);

  expect(deleted).toEqual(expected);
});

test("the Job of a deleted workload that never started goes without a read of the state", async () => {
  const client = { get: vi.fn(async () => undefined), list: async () => [], delete: vi.fn() };
  const context = { client, cache: { get: () => undefined }, log: { info: () => undefined } };

  await orphanController().reconcile(jobOf(workload), context);

  expect(client.delete).toHaveBeenCalledOnce();
  expect(client.get.mock.calls.map(([{ kind }]) => kind)).toEqual(["Deployment"]);
});
