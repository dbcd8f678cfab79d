import { expect, test } from "vitest";
import { ineffectiveOptIn } from "../api/annotations/opt-in-mistakes.ts";
import { app, nowMs, planOf, recordOf, stateOf, withMeta } from "../decide/fixtures.test-support.ts";
import { waiterReport } from "./report.ts";

const ref = { kind: "Deployment", name: "web" };

const [one, two] = [app("1"), app("2")];
const target = (workload, record, changes = {}) => ({
  ref,
  workload,
  record,
  state: stateOf(one, { id: planOf(one).identity.id, clearedImages: ["app:1"], ...changes }),
});
test("a waiting workload whose pods started before they were cleared says that they are not held", () => {
  const status = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
  const worker = { ...app("2", { "migration-enabled": "", "migration-wait-for": "deployment/web" }), status };
  const { report } = waiterReport(worker, [target(two, recordOf(one))], "webhook", nowMs);
  expect(report.message).toBe(
    "Waiting for deployment/web to migrate to 2. New pods are not held: they are running already",
  );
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
