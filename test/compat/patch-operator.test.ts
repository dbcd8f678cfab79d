import { afterAll, expect, test } from "vitest";
import { crdOf } from "../../src/kube/objects/custom-kind-crd.ts";
import { ConfigMap, MutatingWebhookConfiguration, ServiceAccount } from "../../src/kube/objects/kinds.ts";
import { patchKind } from "../../src/modules/patches/api/crd.ts";
import { Patch } from "../../src/modules/patches/api/kind.ts";
import { freePorts } from "../../tools/cluster/local.ts";
import { until } from "../../tools/common/wait.ts";
import { installChartRbac } from "../support/cluster/chart-rbac.ts";
import { access, admin, grant, kind, writeKubeconfig } from "../support/cluster/cluster.ts";
import { fieldsOf, upstream } from "../support/cluster/upstream.ts";
import { keelson, LoggingProcess, onLoopback } from "../support/common/processes.ts";
import { readWrite } from "../support/patches/fixture.ts";

const namespace = "test-patch-operator";
const Namespace = kind("v1", "Namespace");
const read = async (path) => (await upstream(`patch-operator/${path}`))[0];

const home = await admin.create(Namespace, { metadata: { name: namespace } });
for (const name of ["test", "deployer"]) await admin.create(ServiceAccount, { metadata: { namespace, name } });
const defaultAccountIn = (where) =>
  until("an account", () => admin.get(ServiceAccount, { namespace: where, name: "default" }));
const account = await defaultAccountIn(namespace);
const rules = ["serviceaccounts", "namespaces"].map((resource) => ({ group: "", resource, verbs: readWrite }));
await grant(undefined, "default", rules, namespace);

// Nothing routes Service addresses here, so the configuration calls the same path on loopback.
const [configuration, [port]] = [await read("test/inject-webhook.yaml"), await freePorts(1)];
const { name } = configuration.metadata;
const webhooks = configuration.webhooks.map((hook) => ({
  ...hook,
  clientConfig: { url: `https://127.0.0.1:${port}${hook.clientConfig.service.path}` },
}));
const release = await installChartRbac(afterAll, {
  accountPolicy: "Deny",
  inject: { lookupRules: [{ apiGroups: [""], resources: ["namespaces"], verbs: ["get"] }] },
  webhook: { extraConfigurations: [name] },
});
await admin.create(MutatingWebhookConfiguration, { ...configuration, webhooks });
const operator = new LoggingProcess([
  ...keelson,
  "run",
  ...onLoopback,
  "--modules=patches",
  `--kubeconfig=${await writeKubeconfig({ onTestFinished: afterAll }, access, { token: release.token })}`,
  `--namespace=${release.namespace}`,
  `--inject-lookup-account=${release.namespace}/keelson-lookup`,
  `--webhook-bind-address=127.0.0.1:${port}`,
  "--webhook-cert-secret=keelson-programs-webhook",
  `--webhook-configurations=mutating/${name}`,
]);
afterAll(async () => {
  await admin.delete(MutatingWebhookConfiguration, { name });
  await operator.kill();
});
await operator.logged("ready");

async function enforce(t, manifest) {
  const { metadata } = await admin.create(
    Patch,
    { ...manifest, metadata: { ...manifest.metadata, namespace } },
    { strict: true },
  );
  t.onTestFinished(() => admin.delete(Patch, metadata));
  await until("the Patch to be Ready", async () => {
    const { status } = await admin.get(Patch, metadata);
    if (status.conditions[0].status !== "True") throw new Error(status.conditions[0].message);
    return true;
  });
}

test("our CRD has every field of patch-operator's, with the same type", async () => {
  const theirs = fieldsOf(await read("config/crd/bases/redhatcop.redhat.io_patches.yaml"));
  expect(theirs.length).toBeGreaterThan(50);
  expect(fieldsOf(crdOf(patchKind))).toEqual(expect.arrayContaining(theirs));
});

test.for([
  ["config/samples/redhatcop_v1alpha1_patch.yaml", "test", () => ({ [namespace]: "default" })],
  ["test/complex_patch.yaml", "test", () => ({ [namespace]: "default" })],
  ["test/simple_patch.yaml", "test", () => ({ hello: "bye", test3: "test3", test6: "test6" })],
  ["test/field_patch.yaml", "test", () => ({ [home.metadata.uid]: account.metadata.uid })],
  ["test/multiple-namespaced-targets.yaml", "deployer", (target) => ({ [target.metadata.uid]: account.metadata.uid })],
])("%s gives the annotations that it spells out", async ([path, target, expected], t) => {
  const before = await admin.patch(ServiceAccount, { namespace, name: target }, "merge", {
    metadata: { annotations: null },
  });

  await enforce(t, await read(path));

  expect((await admin.get(ServiceAccount, before.metadata)).metadata.annotations).toMatchObject(expected(before));
});

test("test/multiple-cluster-targets.yaml, with its typo corrected, annotates every namespace", async (t) => {
  const { spec, ...manifest } = await read("test/multiple-cluster-targets.yaml");

  await enforce(t, { ...manifest, spec: { patches: spec.patches ?? spec.patch } });

  const all = await admin.list(Namespace);
  expect(all.length).toBeGreaterThan(4);
  for (const { metadata } of all)
    expect(metadata.annotations[metadata.uid]).toBe((await defaultAccountIn(metadata.name)).metadata.uid);
});

test.for([
  ["test/simple-injection.yaml", "ciao"],
  ["test/complex-injection.yaml", home.metadata.uid],
])("%s is patched as it is created", async ([path, hello]) => {
  const manifest = await read(path);
  const object = { ...manifest, metadata: { ...manifest.metadata, namespace } };
  await until(
    "the webhook",
    async () => (await admin.create(ConfigMap, object, { dryRun: true })).metadata.annotations.hello,
  );

  const { metadata, data } = await admin.create(ConfigMap, object);

  expect(metadata.annotations).toEqual({ ...manifest.metadata.annotations, hello });
  expect(data).toEqual(manifest.data);
});
