import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { ConfigMap, Deployment, Lease, Pod, ReplicaSet } from "../../src/kube/objects/kinds.ts";
import { until } from "../../tools/common/wait.ts";
import { admin, cli, cluster, helm, kind, kubectl, newNamespace, scratchFolder } from "../support/cluster/cluster.ts";
import { installKeelson } from "../support/cluster/installed.ts";
import { keelson } from "../support/common/processes.ts";

const home = await newNamespace({ onTestFinished: afterAll }, { "pod-security.kubernetes.io/enforce": "restricted" });
await installKeelson(home, "migrations.enabled=false,pipelines.enabled=true,clusterWide=true,replicaCount=2");
const examples = ["config-deployment/crd.yaml", "config-deployment/operator.yaml", "service-health/operator.yaml"];
for (const file of examples) await kubectl(["apply", "-f", `examples/${file}`]);
afterAll(async () => {
  for (const file of examples.toReversed()) await kubectl(["delete", "-f", `examples/${file}`]);
  await helm(["uninstall", "keelson", "-n", home]);
});

const leader = async () =>
  (await admin.get(Lease, { namespace: home, name: "keelson-pipelines" })).spec.holderIdentity?.split("_")[0];

async function replaceLeader() {
  const old = await until("a leader", leader);
  await admin.delete(Pod, { namespace: home, name: old });
  await until("another leader", async () => ![old, "", undefined].includes(await leader()));
}

/** One real pod, which exits as soon as it is told to. */
function deploy(namespace) {
  const command = ["node", "-e", "process.on('SIGTERM', process.exit); setInterval(() => {}, 1e6)"];
  const { repository, tag } = cluster.images.operator;
  const template = {
    metadata: { labels: { app: "web" } },
    spec: { terminationGracePeriodSeconds: 1, containers: [{ name: "web", image: `${repository}:${tag}`, command }] },
  };
  return admin.create(Deployment, {
    metadata: { namespace, name: "web" },
    spec: { selector: { matchLabels: { app: "web" } }, template },
  });
}

test("real pods roll once for each change of data, and not for a label, a restart or a failover", async (t) => {
  const namespace = await newNamespace(t);
  const put = (name, data, labels?) => admin.apply(ConfigMap, { metadata: { namespace, name, labels }, data });
  const link = (name, configMap) =>
    admin.create(kind("dcontroller.io/v1alpha1", "ConfigDeployment"), {
      metadata: { namespace, name },
      spec: { configMap, deployment: name },
    });
  const revisions = async () =>
    (await admin.list(ReplicaSet, { namespace, labelSelector: { matchLabels: { app: "web" } } })).length;
  const serving = (other) =>
    until("a new pod alone to serve", async () => {
      const pods = await admin.list(Pod, { namespace });
      const hash = pods[0].metadata.annotations?.["example.com/config-hash"];
      return (
        pods.length === 1 &&
        pods[0].status.phase === "Running" &&
        hash !== undefined &&
        hash !== other?.hash && { hash, uid: pods[0].metadata.uid }
      );
    });
  await put("settings", { colour: "blue" });
  await deploy(namespace);
  await until("the link", () => link("web", "settings"));
  const first = await serving();
  expect(await revisions()).toBe(2);

  await put("settings", { colour: "green" });
  const second = await serving(first);
  expect(await revisions()).toBe(3);

  await put("settings", { colour: "green" }, { team: "shop" });
  await replaceLeader();
  await kubectl(["rollout", "restart", "deployment/keelson-programs", "-n", home]);
  await kubectl(["rollout", "status", "deployment/keelson-programs", "-n", home]);
  // A later Deployment shows that the last leader has looked at everything.
  const template = { metadata: { labels: { app: "later" } }, spec: { containers: [{ name: "a", image: "a" }] } };
  await admin.create(Deployment, {
    metadata: { namespace, name: "later" },
    spec: { replicas: 0, selector: { matchLabels: { app: "later" } }, template },
  });
  await link("later", "settings");
  await until(
    "the later one",
    async () => (await admin.get(Deployment, { namespace, name: "later" })).spec.template.metadata.annotations,
  );

  expect([await serving(first), await revisions()]).toEqual([second, 3]);
});

test("keelson view reaches the leader by port-forward, and so does kubectl, across a failover", async (t) => {
  const namespace = await newNamespace(t);
  await deploy(namespace);
  const metadata = { namespace, name: "web", labels: { "example.com/report-health": "true" } };
  await admin.create(kind("v1", "Service"), { metadata, spec: { selector: { app: "web" }, ports: [{ port: 80 }] } });
  const where = `--operator-namespace=${home}`;

  const view = await until("the view", async () => {
    const { stdout, stderr } = await cli(["view", "get", "health", "web", "-n", namespace, "--output=json", where]);
    if (stderr !== "") throw new Error(stderr);
    return JSON.parse(stdout).pods[0].ready && JSON.parse(stdout);
  });
  expect(view).toMatchObject({ apiVersion: "service-health.view.dcontroller.io/v1alpha1", kind: "Health" });

  const kubeconfig = join(await scratchFolder(t), "views");
  const relay = spawn(keelson[0], [keelson[1], "view", "kubeconfig", kubeconfig, where], {
    env: { KUBECONFIG: cluster.kubeconfig },
    stdio: "ignore",
  });
  t.onTestFinished(() => relay.kill("SIGKILL"));
  const listed = () =>
    until("kubectl's list", () =>
      kubectl(["--kubeconfig", kubeconfig, "get", "health.service-health.view.dcontroller.io", "-n", namespace]),
    );
  expect(await listed()).toMatch(/NAME.*CONDITIONS.*web/s);
  await replaceLeader();
  expect(await listed()).toContain("web");

  relay.kill("SIGINT");
  await once(relay, "exit");
  expect(existsSync(kubeconfig)).toBe(false);
});
