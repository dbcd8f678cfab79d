import { expect, test } from "vitest";
import { genericIdentity, openfgaIdentity } from "../api/identity.ts";
import { optIn, template, workload } from "./fixtures.test-support.ts";
import { clearedRevisions, currentRevision, revisionsOf } from "./revisions.ts";

const settings = { backoffLimit: 3, activeDeadlineSeconds: 0, ttlSecondsAfterFinished: 300, logTail: true };
const owned = { ownerReferences: [{ uid: "workload", controller: true }] };
const replicaSet = (hash, podTemplate, annotations?, replicas = 1) => ({
  metadata: { ...owned, labels: { "pod-template-hash": hash }, annotations },
  spec: { template: podTemplate, replicas },
});
const identityOf = (image) => genericIdentity(image, { args: ["migrate"] }, "");
const recordOf = (identity, ...earlier) => ({ ...identity, applied: [...earlier, identity].map(({ id }) => id) });

test.each([
  ["nothing is recorded", [], undefined, ["off"]],
  ["its own identity is recorded", [], recordOf(identityOf("app:2")), ["b", "off"]],
  [
    "it is a rollback that is skipped",
    [],
    { ...recordOf(identityOf("app:2")), applied: [identityOf("app:1").id] },
    ["a", "off"],
  ],
  ["a rollback has yet to be decided on", [], recordOf(identityOf("app:2"), identityOf("app:1")), ["b", "off"]],
  ["it was cleared before and has no pods left", ["idle"], undefined, ["off"]],
  ["it was cleared before and still exists", ["a", "gone"], recordOf(identityOf("app:3")), ["a", "off"]],
])("which revisions are cleared when %s", (_, before, record, expected) => {
  const invalid = template("app:2", { ...optIn, "keelson.dev/migration-env": "{" });
  const objects = [
    replicaSet("a", template("app:1")),
    replicaSet("b", template("app:2")),
    replicaSet("idle", template("app:0"), undefined, 0),
    replicaSet("invalid", invalid),
    replicaSet("off", template("app:0", {})),
  ];
  expect(clearedRevisions(before, revisionsOf(workload("Deployment"), objects), record, settings)).toEqual(expected);
});

test("an OpenFGA revision is judged with the trigger that its ReplicaSet carries", () => {
  const labels = { "app.kubernetes.io/part-of": "openfga", "app.kubernetes.io/component": "authorization-controller" };
  const under = (trigger) => ({ "openfga.dev/migration-enabled": "true", "openfga.dev/migration-trigger": trigger });
  const deployment = workload(
    "Deployment",
    {},
    { metadata: { name: "app", uid: "workload", labels, annotations: under("old") } },
  );
  const revisions = revisionsOf(
    deployment,
    ["old", "new"].map((trigger) => replicaSet(trigger, template("fga:1", {}), under(trigger))),
  );
  expect(clearedRevisions([], revisions, recordOf(openfgaIdentity("1", "old")), settings)).toEqual(["old"]);
});

test("the current revision is the one with the workload's template, and never another workload's ReplicaSet", () => {
  const theirs = {
    ...replicaSet("theirs", template("app:2")),
    metadata: { labels: { "pod-template-hash": "theirs" } },
  };
  const revisions = revisionsOf(workload("Deployment"), [
    theirs,
    replicaSet("a", template("app:1")),
    replicaSet("b", template("app:2")),
  ]);
  expect(currentRevision(workload("Deployment"), revisions)?.name).toBe("b");
});

test("the current revision is not held by an annotation that its ReplicaSet has kept and the Deployment has dropped", () => {
  const labels = { "app.kubernetes.io/part-of": "openfga", "app.kubernetes.io/component": "authorization-controller" };
  const annotations = { "openfga.dev/migration-enabled": "true" };
  const deployment = workload(
    "Deployment",
    { template: template("fga:1", {}) },
    { metadata: { name: "app", uid: "workload", labels, annotations } },
  );
  const kept = replicaSet("b", template("fga:1", {}), { ...annotations, "openfga.dev/migration-sidecars": "typo" });
  expect(clearedRevisions([], revisionsOf(deployment, [kept]), recordOf(openfgaIdentity("1", "")), settings)).toEqual([
    "b",
  ]);
});
