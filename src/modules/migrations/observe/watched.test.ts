import { expect, test } from "vitest";
import { ownershipOf } from "../api/ownership.ts";
import { readRecord } from "../api/stored.ts";
import { app, fga, planOf, recordOf, withMeta } from "../decide/fixtures.test-support.ts";
import { Deployments } from "./watched.ts";

const plain = ({ annotations, labels, pod, ...rest } = {}) => ({
  ...app(),
  spec: { template: { metadata: { annotations, labels }, spec: { containers: [], ...pod } } },
  ...rest,
});
const withCondition = (condition) => plain({ status: { conditions: [condition] } });

test.each([
  ["has opted in", true, app()],
  ["has opted in as OpenFGA", true, fga()],
  ["waits", true, plain({ annotations: { "keelson.dev/migration-wait-for": "sts/db" } })],
  ["misspelt the annotation", true, plain({ annotations: { "keelson.io/migration-enabled": "true" } })],
  ["misplaced it", true, withMeta(plain(), { annotations: { "keelson.dev/migration-enabled": "true" } })],
  ["has the gate's label", true, plain({ labels: { "keelson.dev/migration-gate": "strict" } })],
  ["has a written gate", true, plain({ pod: { schedulingGates: [{ name: "keelson.dev/migration" }] } })],
  ["has opted out and still has our conditions", true, withCondition({ type: "Migrated" })],
  [
    "had pods refused by the gate",
    true,
    withCondition({ type: "ReplicaFailure", message: "a.migration-gate.keelson.dev" }),
  ],
  ["is only the target of a Patch", false, withMeta(plain(), { annotations: { "keelson.dev/revert": "{}" } })],
  ["has nothing to do with Keelson", false, plain()],
])("whether a Deployment that %s is cached: %s", (_, expected, deployment) => {
  expect(Deployments.trim.apply(deployment) !== undefined).toBe(expected);
});

const rewritten = (object, changes) =>
  withMeta(object, { labels: { ...object.metadata.labels, "app.kubernetes.io/managed-by": "platform" }, ...changes });

test("an older record whose managed-by was rewritten keeps its profile and its owner", () => {
  expect(readRecord(rewritten(recordOf(app())), app()).value.id).toBe(planOf(app()).identity.id);
  const edited = { ...rewritten(recordOf(fga("v1"))), data: { ...recordOf(fga("v1")).data, version: "v2" } };
  expect(readRecord(edited, fga("v2")).value.id).toBe(planOf(fga("v2")).identity.id);
  const orphaned = rewritten(recordOf(app()), { ownerReferences: [] });
  expect([orphaned, { ...orphaned, data: {} }].map((one) => ownershipOf(one, app()))).toEqual(["earlier", "foreign"]);
});
