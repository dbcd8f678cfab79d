import { expect, test } from "vitest";
import { genericIdentity, openfgaIdentity } from "../api/identity.ts";
import { planFor } from "../job/plan.ts";
import { gateAdvice } from "../observe/gate-advice.ts";
import { clearedRevisions, currentRevision, revisionsOf } from "./revisions.ts";
import { decideOnPod, isAbandoned } from "./verdict.ts";
import { gateWebhook } from "./webhook.ts";

const settings = { backoffLimit: 3, activeDeadlineSeconds: 0, ttlSecondsAfterFinished: 300, logTail: true };
const gated = { "keelson.dev/migration-gate": "strict" };
const optIn = { "keelson.dev/migration-enabled": "true", "keelson.dev/migration-args": '["migrate"]' };
const owned = { ownerReferences: [{ uid: "workload", controller: true }] };
const template = (image, annotations = optIn, spec = {}) => ({
  metadata: { labels: gated, annotations },
  spec: { containers: [{ name: "openfga", image }], ...spec },
});
const workload = (kind, spec = {}, rest = {}) => ({
  kind,
  metadata: { name: "app", uid: "workload", generation: 2 },
  spec: { template: template("app:2"), ...spec },
  ...rest,
});
const replicaSet = (hash, podTemplate, annotations?, replicas = 1) => ({
  metadata: { ...owned, labels: { "pod-template-hash": hash }, annotations },
  spec: { template: podTemplate, replicas },
});
const outcomeOf = (pod, ownerChain) => (isAbandoned(pod, ownerChain) ? "replace" : decideOnPod(pod, ownerChain));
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

test("the current revision is the one with the workload's template, and another's is never its own", () => {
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

test("a StatefulSet's Job has a read-only stand-in for each claim, unless migration-volumes supplies the volume", () => {
  const volumeMounts = ["data", "logs"].map((name) => ({ name, mountPath: `/${name}` }));
  const podTemplate = template(
    "",
    { ...optIn, "keelson.dev/migration-volumes": '[{"name":"logs","emptyDir":{}}]' },
    { containers: [{ name: "app", image: "app:1", volumeMounts }] },
  );
  const { job } = planFor(
    workload("StatefulSet", {
      template: podTemplate,
      volumeClaimTemplates: volumeMounts.map(({ name }) => ({ metadata: { name } })),
    }),
    settings,
  );
  expect([job.metadata.name, job.spec.template.spec.containers[0].volumeMounts]).toEqual([
    "app-sts-migrate",
    [{ name: "keelson-no-claim", mountPath: "/data", readOnly: true }, volumeMounts[1]],
  ]);
});

test.each([
  ["Deployment", { replicas: 3 }, "webhook", undefined],
  ["Deployment", { replicas: 9, strategy: { rollingUpdate: { maxUnavailable: 0 } } }, "webhook", undefined],
  ["Deployment", { replicas: 4 }, "webhook", "maxUnavailable"],
  ["Deployment", { replicas: 1, strategy: { rollingUpdate: { maxSurge: 0 } } }, "webhook", "raise maxSurge"],
  ["Deployment", { replicas: 8, strategy: { rollingUpdate: { maxSurge: "0%" } } }, "webhook", "raise maxSurge"],
  ["Deployment", { strategy: { type: "Recreate" } }, "webhook", "Recreate"],
  ["Deployment", { template: template("app:1", optIn, { nodeName: "a" }) }, "webhook", "nodeName"],
  [
    "Deployment",
    { template: { ...template("app:1"), metadata: { labels: { "keelson.dev/migration-gate": "true" } } } },
    "webhook",
    "taken as strict",
  ],
  ["Deployment", {}, "off", "the gate is off"],
  ["Deployment", {}, "forbidden", "lacks the rights"],
  ["Deployment", {}, "written", "serves no webhook"],
  ["StatefulSet", {}, "webhook", "one short"],
])("advice for a %s with %j", (kind, spec, enabled, words) => {
  expect(gateAdvice(workload(kind, spec), enabled)).toEqual(
    words === undefined ? [] : [expect.stringContaining(words)],
  );
});

const ours = { name: "keelson.dev/migration" };
test.each([
  ["no gates", {}, { patch: [{ op: "add", path: "/spec/schedulingGates", value: [ours] }] }],
  [
    "another's gate",
    { schedulingGates: [{ name: "other" }] },
    { patch: [{ op: "add", path: "/spec/schedulingGates/-", value: ours }] },
  ],
  ["our gate already", { schedulingGates: [ours] }, {}],
  ["a node", { nodeName: "a" }, { warnings: [expect.stringContaining("nodeName")] }],
])("admission of a pod with %s whose owner the cache lacks", async (_, spec, expected) => {
  const object = {
    metadata: {
      labels: gated,
      ownerReferences: [{ apiVersion: "apps/v1", kind: "ReplicaSet", name: "app-a", controller: true }],
    },
    spec: { containers: [], ...spec },
  };
  expect(await gateWebhook.review({ operation: "CREATE", object }, { cache: { get: () => undefined } })).toEqual({
    allowed: true,
    ...expected,
  });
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
