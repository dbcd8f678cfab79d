/** Ownership annotations and revert records that the previous release wrote. Both operators run as processes. */
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { ConfigMap, Deployment, Secret, ServiceAccount } from "../../../src/kube/objects/kinds.ts";
import { createOperator } from "../../../src/library/pipelines.ts";
import { Patch } from "../../../src/modules/patches/api/kind.ts";
import { Operator } from "../../../src/modules/pipelines/api/kind.ts";
import { until } from "../../../tools/common/wait.ts";
import { previousRelease } from "../../../tools/release/previous.ts";
import { admin, cluster, grant, newNamespace } from "../../support/cluster/cluster.ts";
import { keelson, LoggingProcess, onLoopback } from "../../support/common/processes.ts";

const configMaps = { apiGroup: "", kind: "ConfigMap" };
const deployments = { apiGroup: "apps", kind: "Deployment" };
const workload = (...containers) => ({
  replicas: 0,
  selector: { matchLabels: { a: "b" } },
  template: { metadata: { labels: { a: "b" } }, spec: { containers } },
});
const containersOf = ({ spec }) => spec.template.spec.containers;
const marksOf = ({ metadata }) =>
  Object.entries(metadata.annotations ?? {}).flatMap(([key, text]) =>
    key.startsWith("pipeline.") ? [JSON.parse(text)] : [],
  );

test("targets of the previous release carry on: the upgrade changes, deletes and restarts nothing", async (t) => {
  const namespace = await newNamespace(t);
  const at = (name) => ({ namespace, name });
  const start = (main) => {
    const flags = [`--kubeconfig=${cluster.kubeconfig}`, `--watch-namespace=${namespace}`, `--namespace=${namespace}`];
    const off = ["--view-bind-address=0", "--webhook-bind-address=0", "--leader-elect=false"];
    const operator = new LoggingProcess([
      process.execPath,
      main,
      "run",
      "--modules=patches,pipelines",
      ...flags,
      ...off,
      ...onLoopback,
    ]);
    t.onTestFinished(() => operator.kill());
    return operator;
  };
  const put = (name, data, labels) =>
    admin.apply(ConfigMap, { metadata: { ...at(name), labels }, data }, { force: true });
  const controller = (name, row, target, isSuccessor = false) => ({
    name,
    sources: [{ ...configMaps, namespace, labelSelector: { matchLabels: { role: "from" } } }],
    pipeline: [{ "@project": { ...row, metadata: { ...at(name), ...row.metadata } } }],
    ...(isSuccessor ? { targets: [target] } : { target }),
  });
  const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "$.metadata.name", uid: "$.metadata.uid" }];
  const app = { name: "app", image: "$.data.image", resources: { limits: { cpu: 0.5 } } };
  const probed = { ...app, livenessProbe: { httpGet: { port: 80 } } };
  const patcher = { ...deployments, type: "Patcher", retractDelay: "0" };
  const inTemplate = (spec) => ({ spec: { template: { spec } } });
  const controllers = (...containers) => [
    controller(
      "made",
      { metadata: { finalizers: ["example.com/ours"] }, spec: workload(...containers) },
      deployments,
      true,
    ),
    controller("taken", { metadata: { ownerReferences }, data: "$.data" }, configMaps, true),
    controller(
      "by-position",
      inTemplate({ containers: [{ name: "app", env: [{ name: "TRACE", value: "$.data.image" }] }] }),
      patcher,
    ),
    controller("replaced", inTemplate({ volumes: [{ name: "v", configMap: { name: "v" } }] }), patcher, true),
    controller("secret", { stringData: "$.data" }, { apiGroup: "", kind: "Secret" }),
    {
      ...controller("stale", {}, configMaps),
      sources: [{ ...configMaps, namespace, labelSelector: { matchLabels: { role: "gone" } } }],
    },
  ];
  const applyOperator = async (...containers) => {
    const { metadata } = await admin.apply(Operator, {
      metadata: { name: namespace },
      spec: { controllers: controllers(...containers) },
    });
    await until("the Operator", async () => {
      const { status } = await admin.get(Operator, metadata);
      if (status.observedGeneration !== metadata.generation || status.conditions[0].status !== "True")
        throw new Error(JSON.stringify(status));
      return true;
    });
  };
  t.onTestFinished(() => admin.delete(Operator, { name: namespace }));
  await put("source", { image: "app:1", dropped: "x" }, { role: "from" });
  await put("gone", {}, { role: "gone" });
  await put("taken", {});
  await put("patched", { level: "info" });
  const theirs = [];
  for (const name of ["by-position", "replaced"])
    theirs.push(
      await admin.create(Deployment, { metadata: at(name), spec: workload({ name: "app", image: "theirs" }) }),
    );
  await admin.create(ServiceAccount, { metadata: at("patcher") });
  await grant(namespace, "patcher", [{ group: "", resource: "configmaps", verbs: ["get", "list", "watch", "patch"] }]);
  const entry = {
    targetObjectRef: { apiVersion: "v1", kind: "ConfigMap", ...at("patched") },
    patchTemplate: "data: {level: debug}",
  };
  const spec = { serviceAccountRef: { name: "patcher" }, deletionPolicy: "Revert", patches: { entry } };
  await admin.create(Patch, { metadata: at("p"), spec });
  const objects = async () =>
    (await Promise.all([ConfigMap, Secret, Deployment].map((kind) => admin.list(kind, { namespace })))).flat();
  const contents = async () =>
    (await objects()).map(({ metadata: { name, uid }, data, spec }) => ({ name, uid, data, spec }));
  const data = async (kind, name) => (await admin.get(kind, at(name)))?.data;

  const previous = start(join(await previousRelease(), "dist/main.js"));
  await applyOperator(probed, { name: "sidecar", image: "s" });
  await until("the Patch", async () => (await data(ConfigMap, "patched")).level === "debug");
  await previous.kill("SIGTERM");
  await admin.patch(
    Deployment,
    at("made"),
    "strategic",
    inTemplate({ containers: [{ name: "app", env: [{ name: "THEIRS", value: "1" }] }] }),
  );
  await admin.delete(ConfigMap, at("gone"));
  const before = await contents();
  expect((await objects()).flatMap(marksOf).map(({ version }) => version)).toEqual([1, 1, 1, 1, 1, 1]);

  start(keelson[1]);
  await until("format 2", async () => (await objects()).flatMap(marksOf).every(({ version }) => version === 2));
  await until(
    "the count of orphans",
    async () => (await admin.get(Operator, { name: namespace })).status.orphaned === 1,
  );
  expect(await contents()).toEqual(before);
  expect((await admin.get(ConfigMap, at("taken"))).metadata.ownerReferences).toBeUndefined();

  await put("source", { image: "app:2" }, { role: "from" });
  await applyOperator(app);
  expect(
    containersOf(await admin.get(Deployment, at("made"))).map(({ image, env, livenessProbe }) => [
      image,
      env,
      livenessProbe,
    ]),
  ).toEqual([["app:2", [{ name: "THEIRS", value: "1" }], undefined]]);
  expect([await data(ConfigMap, "taken"), await data(Secret, "secret")]).toEqual([
    { image: "app:2" },
    { image: btoa("app:2") },
  ]);

  await admin.delete(ConfigMap, at("source"));
  await admin.delete(Patch, at("p"));
  await until("the retractions", async () => (await objects()).flatMap(marksOf).length === 1);
  await until("the revert", async () => (await data(ConfigMap, "patched")).level === "info");
  expect((await admin.list(Deployment, { namespace })).map(({ spec }) => spec)).toEqual(theirs.map(({ spec }) => spec));
  expect([await data(ConfigMap, "taken"), await data(Secret, "secret")]).toEqual([{ image: "app:2" }, undefined]);
});

test("a Secret that the previous library patched, with digests keyed by the name, is still retracted", async (t) => {
  const namespace = await newNamespace(t);
  const metadata = { namespace, name: "theirs" };
  await admin.create(Secret, { metadata, data: { theirs: btoa("1") } });
  const run = async (create, stringData, more) => {
    const pipeline = { "@project": { metadata, stringData } };
    const target = { apiGroup: "", kind: "Secret", type: "Patcher" };
    const controllers = [{ name: "c", sources: [{ kind: "Start", type: "OneShot" }], pipeline, target }];
    const operator = await create({ controllers }, { name: "pins", kubeconfig: cluster.kubeconfig, ...more });
    await operator.start();
    await operator.stop();
    return (await admin.get(Secret, metadata)).data;
  };
  const previous = await import(pathToFileURL(join(await previousRelease(), "dist/pipelines.js")).href);
  const random = { "@string": { "@rnd": [0, 1_000_000_000] } };
  const { dropped: _, ...kept } = await run(previous.createOperator, { random, dropped: "x" });

  expect(await run(createOperator, { random }, { namespace })).toEqual(kept);
});
