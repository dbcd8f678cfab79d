import { afterAll, describe, expect, test } from "vitest";
import {
  ConfigMap,
  CustomResourceDefinition,
  MutatingWebhookConfiguration,
  Pod,
  Secret,
  ServiceAccount,
} from "../../src/kube/objects/kinds.ts";
import { until } from "../../tools/common/wait.ts";
import { admin, helm, kind, kubectl, newNamespace } from "../support/cluster/cluster.ts";
import { installChart } from "../support/cluster/installed.ts";
import { clusterIssuerCrd } from "../support/patches/issuers.ts";

const namespace = await newNamespace(
  { onTestFinished: afterAll },
  { "pod-security.kubernetes.io/enforce": "restricted" },
);
const theirs = { name: `${namespace}-as-for-patch-operator` };

// As an administrator wrote it for patch-operator. Keelson keeps its caBundle, and answers under that Service name.
await admin.create(MutatingWebhookConfiguration, {
  metadata: theirs,
  webhooks: [
    {
      name: "inject.example.com",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      clientConfig: { service: { namespace, name: "patch-operator-webhook-service", path: "/inject" } },
      rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["configmaps"] }],
      objectSelector: { matchLabels: { via: namespace } },
    },
  ],
});
const values = [
  "migrations.enabled=false,replicaCount=2,resources.requests.cpu=1m,inject.upstreamNames=true",
  `webhook.extraConfigurations={${theirs.name}}`,
].map((value) => `--set=${value}`);
await installChart(namespace, "--wait", "-f", "examples/issuer/chart-values/values.yaml", ...values);
afterAll(async () => {
  await admin.delete(MutatingWebhookConfiguration, theirs);
  await helm(["uninstall", "keelson", "-n", namespace]);
});

async function applyExample(t, ...files) {
  for (const file of files) {
    await until(`${file} to be applied`, () => kubectl(["apply", "-f", `examples/${file}`]));
    t.onTestFinished(() => kubectl(["delete", "--ignore-not-found", "--wait=false", "-f", `examples/${file}`]));
  }
}

describe("patches, with the operator as a pod", () => {
  test("an issuer is filled in from looked-up objects, through the chart's webhook and Service", async (t) => {
    if ((await admin.get(CustomResourceDefinition, clusterIssuerCrd.metadata)) === undefined) {
      await admin.create(CustomResourceDefinition, clusterIssuerCrd);
      t.onTestFinished(() => admin.delete(CustomResourceDefinition, clusterIssuerCrd.metadata));
    }

    await applyExample(t, "issuer/given.yaml", "issuer/issuer.yaml");

    expect((await admin.get(kind("cert-manager.io/v1", "ClusterIssuer"), { name: "public" })).spec.acme).toMatchObject({
      email: "platform@example.com",
      solvers: [{ selector: { dnsZones: ["eu-1.example.com"] }, dns01: { route53: { region: "eu-west-1" } } }],
    });
  });

  test("a configuration written for patch-operator's Service is served", async () => {
    const annotations = { "redhat-cop.redhat.io/patch": "data: {name: {{ .GetName }} }" };
    const object = { metadata: { namespace, name: "c", labels: { via: namespace }, annotations } };
    expect((await until("the Service", () => admin.create(ConfigMap, object))).data).toEqual({ name: "c" });
  });

  test("a cluster-wide setting follows its Secret, and is reverted by another leader", async (t) => {
    const bucket = async () =>
      (await admin.get(kind("storage.k8s.io/v1", "StorageClass"), { name: "encrypted" })).metadata.annotations[
        "backup.example.com/bucket"
      ];
    await applyExample(t, "cluster-setting/given.yaml", "cluster-setting/rbac.yaml", "cluster-setting/patch.yaml");
    await until("the setting", async () => (await bucket()) === "backups-eu-1");
    await admin.patch(Secret, { namespace: "storage", name: "backup-target" }, "merge", {
      stringData: { bucket: "moved" },
    });
    await until("the new setting", async () => (await bucket()) === "moved");

    for (const { metadata } of await admin.list(Pod, { namespace })) await admin.delete(Pod, metadata);
    await kubectl(["delete", "-f", "examples/cluster-setting/patch.yaml", "--timeout=120s"]);

    expect(await bucket()).toBeUndefined();
  });

  test("each namespace's account gets its team, in a later namespace too", async (t) => {
    const team = async (where) =>
      (await admin.get(ServiceAccount, { namespace: where, name: "default" })).metadata.labels?.["example.com/team"];
    await applyExample(t, "per-namespace/given.yaml", "per-namespace/rbac.yaml", "per-namespace/patch.yaml");
    await until("the first label", async () => (await team("tenants")) === "platform");

    const later = await newNamespace(t, { "example.com/team": "shop" });
    await until("the later label", async () => (await team(later)) === "shop");

    await kubectl(["delete", "-f", "examples/per-namespace/patch.yaml", "--timeout=120s"]);
    expect([await team("tenants"), await team(later)]).toEqual([undefined, undefined]);
  });
});
