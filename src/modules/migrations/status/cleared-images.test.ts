import { expect, test } from "vitest";
import {
  app,
  decisionFor,
  nowMs,
  observedFrom,
  planOf,
  recordOf,
  stateOf,
  withKeys,
} from "../decide/fixtures.test-support.ts";
import { nextStatus } from "./next-status.ts";

const [one, two] = [app("1"), app("2")];
const back = withKeys(recordOf(two), { applied: JSON.stringify([planOf(one).identity.id]) });
const usesTwo = [{ ...two, spec: { template: { spec: { containers: [{ image: "app:2" }] } } } }];

test.each([
  ["gain a migrated image", two, recordOf(two, one), ["app:1"], [], ["app:1", "app:2"]],
  ["do not gain one that is due", two, recordOf(one), ["app:1"], [], ["app:1"]],
  ["start from the record", two, recordOf(one), [], [], ["app:1"]],
  ["lose the images after a rollback", one, back, ["app:1", "app:2"], [], ["app:1"]],
  ["keep one that a waiting workload still has", one, back, ["app:1", "app:2"], usesTwo, ["app:1", "app:2"]],
])("the cleared images %s", (_, workload, record, clearedImages, waiters, expected) => {
  const found = { workload, record, state: stateOf(one, { clearedImages }), waiters };
  expect(nextStatus(observedFrom(found), decisionFor(found), { nowMs }).state.clearedImages).toEqual(expected);
});

test("a rollback forgets the image that a waiting workload of another repository has left", () => {
  const waiters = [{ ...one, spec: { template: { spec: { containers: [{ image: "tool:1" }] } } } }];
  const state = stateOf(one, { clearedImages: ["app:1"], clearedWaiters: ["tool:1", "tool:2", "proxy:1"] });
  const found = { workload: one, record: back, state, waiters };
  expect(nextStatus(observedFrom(found), decisionFor(found), { nowMs }).state.clearedWaiters).toEqual([
    "tool:1",
    "proxy:1",
  ]);
});
