import { expect, test } from "vitest";
import { reportOf } from "../preview/status.ts";
import { waiterStillHeld } from "../wait-for/report.ts";
import { ago, app, decisionFor, nowMs, observedFrom, planOf, recordOf, stateOf } from "./fixtures.test-support.ts";

function podOf({ spec: { template } }, ageSeconds, changes = {}) {
  const metadata = {
    ...template.metadata,
    name: "web-a-x",
    creationTimestamp: ago(ageSeconds),
    labels: { "pod-template-hash": "a" },
    ownerReferences: [{ kind: "ReplicaSet", name: "web-a", controller: true }],
    ...changes,
  };
  return { metadata, spec: template.spec };
}

const [held, fine] = ["PodsHeld", "MigrationSucceeded"];

test.each([
  ["has just been cleared", podOf(app(), 600), { since: ago(1) }, fine, `Pending ${held}`],
  ["has just been created", podOf(app(), 1), {}, fine, `Pending ${held}`],
  ["has been free to start for a minute", podOf(app(), 60), {}, held, `Blocked ${held}`],
  ["has been reported", podOf(app(), 60), { phase: "Blocked", reason: held, since: ago(0) }, held, `Blocked ${held}`],
  [
    "is of an older revision that is cleared",
    podOf(app("0"), 60),
    { clearedRevisions: ["a"] },
    held,
    `Blocked ${held}`,
  ],
  ["is of another image", podOf(app("2"), 60), {}, fine, `Succeeded ${fine}`],
  ["is of another trigger", podOf(app("1", { "migration-trigger": "x" }), 60), {}, fine, `Succeeded ${fine}`],
  ["is being deleted", podOf(app(), 60, { deletionTimestamp: ago(0) }), {}, fine, `Succeeded ${fine}`],
])("what the operator and the command line say of a held pod that %s", (_, pod, changes, stored, shown) => {
  const state = stateOf(app(), { phase: "Succeeded", id: planOf(app()).identity.id, since: ago(600), ...changes });
  const found = { record: recordOf(app()), state, heldPods: [pod] };
  const { phase, reason } = reportOf(observedFrom(found), nowMs);
  expect([decisionFor(found).report.reason, `${phase} ${reason}`]).toEqual([stored, shown]);
});

const rolling = { observedGeneration: 1, replicas: 2, updatedReplicas: 1 };

test.each([
  ["its own image", true, "app:2", rolling],
  ["a mirror's image", true, "mirror.example.com:5000/hub/app:2", rolling],
  ["a digest in place of its tag", true, "mirror.example.com/app@sha256:abc", rolling],
  ["any image, once all pods are new", true, "mirror.example.com/all:app-2", { ...rolling, replicas: 1 }],
  ["an earlier image", false, "app:1", rolling],
  ["a mirror's earlier image", false, "mirror.example.com/app:1", rolling],
])("whether a held pod with %s keeps a waiting workload from being ready: %s", (_, expected, image, status) => {
  const pod = { ...podOf(app("2"), 60), spec: { containers: [{ name: "web", image }] } };
  expect(waiterStillHeld({ ...app("2"), status }, { phase: "Succeeded" }, [pod], nowMs)?.pod === pod).toBe(expected);
});
