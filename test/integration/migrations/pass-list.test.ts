import { afterAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { MutatingWebhookConfiguration, Pod } from "../../../src/kube/objects/kinds.ts";
import { clearanceKeysOf } from "../../../src/modules/migrations/api/images.ts";
import { withPassList } from "../../../src/modules/migrations/gate/pass-list.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, helm, newNamespace } from "../../support/cluster/cluster.ts";

const [migrates, waits] = [
  { "keelson.dev/migration-enabled": "true" },
  (names) => ({ "keelson.dev/migration-wait-for": names }),
];
const owner = (kind, name, uid) => [{ apiVersion: "apps/v1", kind, name, uid, controller: true }];
const pod = (metadata, images = ["app:1"], initImages = []) => {
  const containers = (list, prefix) => list.map((image, at) => ({ name: `${prefix}${at}`, image }));
  return { metadata, spec: { containers: containers(images, "c"), initContainers: containers(initImages, "i") } };
};
const ofReplicaSet = (name, hash, annotations, labels) => ({
  annotations,
  labels: { "pod-template-hash": hash, ...labels },
  ownerReferences: owner("ReplicaSet", `${name}-${hash}`, `${name}-${hash}-uid`),
});
const ofStatefulSet = (name, hash, annotations) => ({
  annotations,
  labels: { "controller-revision-hash": `${name}-${hash}` },
  ownerReferences: owner("StatefulSet", name, `${name}-uid`),
});
const [worker, setWorker] = [
  pod(ofReplicaSet("worker", "a", waits("deployment/web")), ["app:1", "proxy:1"]),
  pod(ofStatefulSet("queue", "a", waits("deployment/web"))),
];

/** The chart's webhooks with nothing behind them, and a list as full as it can be. Resolves to a way to try a pod. */
async function withKeelsonDown(values) {
  const namespace = await newNamespace({ onTestFinished: afterAll });
  const chart = [
    "template",
    "keelson",
    "charts/keelson",
    "-n",
    namespace,
    "-s",
    "templates/gate-webhook.yaml",
    ...values,
  ];
  const { metadata, webhooks } = parse(await helm(chart));
  const others = Array.from({ length: 4500 }, (_, at) => `${at}`.padStart(36, "0"));
  const cleared = [...new Set([worker, setWorker].flatMap(clearanceKeysOf))].map(
    (one) => `${namespace} deployment/web ${one}`,
  );
  const { hooks, isComplete } = withPassList(webhooks, {
    revisions: [...others.map((uid) => `${uid} `), "web-a-uid ", "set-uid set-a", "fga-a-uid "],
    waiters: [
      ...others.slice(0, 2500).map((name) => [`other deployment/${name} app:1`]),
      [...cleared, `${namespace} statefulset/db *`],
    ],
    openfga: [`${namespace} fga`],
  });
  expect(isComplete).toBe(true);
  await admin.create(MutatingWebhookConfiguration, { metadata, webhooks: hooks });
  afterAll(() => admin.delete(MutatingWebhookConfiguration, metadata));
  const admissionOf = ({ metadata, spec }) =>
    admin.create(Pod, { metadata: { ...metadata, namespace, name: "try" }, spec }, { dryRun: true }).then(
      () => "starts",
      (error) => (/failed calling webhook "\S+\.migration-gate/.test(error.message) ? "is refused" : error.message),
    );
  await until(
    "the webhooks",
    async () => (await admissionOf(pod({ annotations: waits("deployment/none") }))) === "is refused",
  );
  return admissionOf;
}

describe.for([
  ["the chart's roles", await withKeelsonDown([])],
  ["roles of the user's own", await withKeelsonDown(["--set=rbac.create=false"])],
])("while Keelson is down, under %s,", ([, admissionOf]) => {
  const label = (value) => ({ "keelson.dev/migration-gate": value });
  const openfga = { "app.kubernetes.io/part-of": "openfga", "app.kubernetes.io/component": "authorization-controller" };

  test.for([
    ["with no metadata", "starts", pod({})],
    ["of a workload that has not opted in", "starts", pod(ofReplicaSet("plain", "a", { other: "x" }))],
    [
      "of a Job that shares a template that opts in",
      "starts",
      pod({ annotations: migrates, ownerReferences: owner("Job", "j", "j") }),
    ],
    ["of a cleared revision", "starts", pod(ofReplicaSet("web", "a", migrates))],
    ["of a cleared revision labelled strict", "starts", pod(ofReplicaSet("web", "a", migrates, label("strict")))],
    ["of another revision", "is refused", pod(ofReplicaSet("web", "b", migrates))],
    ["of another revision labelled strict", "is refused", pod(ofReplicaSet("web", "b", migrates, label("strict")))],
    [
      "of another revision with a misspelt label",
      "is refused",
      pod(ofReplicaSet("web", "b", migrates, label("stirct"))),
    ],
    [
      "of another revision labelled best-effort",
      "starts",
      pod(ofReplicaSet("web", "b", migrates, label("best-effort"))),
    ],
    ["of another revision labelled off", "starts", pod(ofReplicaSet("web", "b", migrates, label("off")))],
    ["of a StatefulSet's cleared revision", "starts", pod(ofStatefulSet("set", "a", migrates))],
    ["of its next revision", "is refused", pod(ofStatefulSet("set", "b", migrates))],
    ["of OpenFGA's cleared revision", "starts", pod(ofReplicaSet("fga", "a", {}, openfga))],
    ["of OpenFGA's next revision", "is refused", pod(ofReplicaSet("fga", "b", {}, openfga))],
    [
      "of OpenFGA's next revision, which waits for a database",
      "is refused",
      pod(ofReplicaSet("fga", "b", waits("sts/db"), openfga)),
    ],
    ["of an OpenFGA that has not opted in", "starts", pod(ofReplicaSet("hooked", "a", {}, openfga))],
    ["that waits and has been released", "starts", worker],
    ["of a StatefulSet that waits and has been released", "starts", setWorker],
    ["that waits, of a new revision", "is refused", pod(ofReplicaSet("worker", "b", waits("deployment/web")))],
    ["that waits, with a cleared image", "starts", pod({ annotations: waits('["Deploy/web", "sts/db"]') })],
    ["that waits, with another image", "is refused", pod({ annotations: waits("deployment/web") }, ["app:2"])],
    [
      "that waits, with another init image",
      "is refused",
      pod({ annotations: waits("deployment/web") }, ["app:1"], ["app:2"]),
    ],
    ["that waits and has no spec, as a probe", "is refused", { metadata: { annotations: waits("deployment/web") } }],
    ["that waits and has no containers", "is refused", pod({ annotations: waits("deployment/web") }, [])],
    ["that waits for one more", "is refused", pod({ annotations: waits("deployment/web,deployment/api") })],
    ["that waits for something unreadable", "is refused", pod({ annotations: waits("web") })],
    [
      "that waits and has a migration of its own",
      "is refused",
      pod(ofReplicaSet("api", "a", { ...migrates, ...waits("sts/db") })),
    ],
  ])("a pod %s %s", async ([, expected, object]) => {
    expect(await admissionOf(object)).toBe(expected);
  });
});
