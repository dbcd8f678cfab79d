import { expect, test } from "vitest";
import { optIn, template, workload } from "./fixtures.test-support.ts";
import { decideOnPod, isAbandoned } from "./verdict.ts";

const outcomeOf = (pod, ownerChain) => (isAbandoned(pod, ownerChain) ? "replace" : decideOnPod(pod, ownerChain));
test.each([
  ["superseded", "app-1", "old", {}, 2, "replace"],
  ["of the current revision", "app-1", "new", {}, 2, "hold"],
  ["below the partition", "app-1", "old", { updateStrategy: { rollingUpdate: { partition: 2 } } }, 2, "hold"],
  [
    "below a partition counted from the first ordinal",
    "app-5",
    "old",
    { ordinals: { start: 5 }, updateStrategy: { rollingUpdate: { partition: 1 } } },
    2,
    "hold",
  ],
  ["judged by a status that is behind", "app-1", "old", {}, 1, "hold"],
])("a StatefulSet's held pod that is %s", (_, name, revision, spec, observedGeneration, expected) => {
  const set = workload("StatefulSet", spec, { status: { updateRevision: "new", observedGeneration } });
  expect(
    outcomeOf(
      { metadata: { name, labels: { "controller-revision-hash": revision } } },
      { workload: set, state: undefined },
    ),
  ).toBe(expected);
});

const optedOut = (kind) => ({
  workload: workload(
    kind,
    { template: template("app:1", {}) },
    { status: { updateRevision: "new", observedGeneration: 2 } },
  ),
});
test.each([
  ["has no workload", optIn, "none", "unmanaged"],
  ["has a workload that was deleted with orphaning", optIn, "orphan", "hold"],
  ["waits, under another controller", { "keelson.dev/migration-wait-for": "deployment/web" }, "none", "waits"],
  ["has a workload that was deleted", optIn, "missing", "hold"],
  ["never opted in", {}, optedOut("Deployment"), "unmanaged"],
  ["opted in, of a Deployment rolled back to before that", optIn, optedOut("Deployment"), "hold"],
  ["opted in, of a StatefulSet rolled back to before that", optIn, optedOut("StatefulSet"), "replace"],
])("a held pod that %s", (_, annotations, ownerChain, expected) => {
  expect(
    outcomeOf({ metadata: { name: "app-0", annotations, labels: { "controller-revision-hash": "old" } } }, ownerChain),
  ).toBe(expected);
});
