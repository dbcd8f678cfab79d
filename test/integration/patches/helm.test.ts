import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { ConfigMap } from "../../../src/kube/objects/kinds.ts";
import { until } from "../../../tools/wait.ts";
import { admin, cli, grant, helm, scratchFolder } from "../../support/cluster/cluster.ts";
import { status } from "../../support/cluster/fault-proxy.ts";
import { installRights } from "../../support/cluster/release.ts";
import { PatchBench, patchType, readWrite } from "../../support/patches/fixture.ts";
import { newWidgetKind } from "../../support/runtime/runtime.ts";

const release = await installRights(afterAll);
const revert = { deletionPolicy: "Revert" };
const configMap = (data) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "c" }, data });
const deployment = (container) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: "web" },
  spec: {
    replicas: 0,
    selector: { matchLabels: { app: "web" } },
    template: { metadata: { labels: { app: "web" } }, spec: { containers: [{ name: "web", ...container }] } },
  },
});

/** `deploy` installs or upgrades a chart of one object, without force. */
async function setUp(t, first) {
  const [bench, chart] = [await PatchBench.create(t, release), await scratchFolder(t)];
  await mkdir(join(chart, "templates"));
  await writeFile(join(chart, "Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}");
  const deploy = async (object) => {
    await writeFile(join(chart, "templates/object.yaml"), JSON.stringify(object));
    await helm(["upgrade", "--install", "app", chart, "--namespace", bench.namespace]);
  };
  await deploy(first);
  const read = () => admin.get(first, { namespace: bench.namespace, name: first.metadata.name });
  const managers = async () => (await read()).metadata.managedFields.map(({ manager }) => manager);
  const handedBack = () => until("the hand-back", async () => !(await managers()).includes("keelson-patch"));
  const remove = async () => {
    await bench.delete("p");
    await bench.gone("p");
  };
  return { bench, deploy, read, managers, handedBack, remove };
}

describe.concurrent("a Patch on an object of Helm's", () => {
  test.for(Object.keys(patchType))(
    "%s: upgrades need no force, the patch returns, and the revert gives the chart's latest value",
    async (type, t) => {
      const { bench, deploy, managers, remove } = await setUp(t, configMap({ k: "one" }));
      const template =
        type === "json"
          ? "[{op: add, path: /data/k, value: ours}, {op: add, path: /data/added, value: ours}]"
          : "data: {k: ours, added: ours}";
      await bench.apply("p", { e: bench.entry("c", template, { patchType: patchType[type] }) }, revert);
      await bench.reaches("p", "InSync");

      await deploy(configMap({ k: "two" }));
      await bench.has("c", "k", "ours");
      await bench.edit("c", { data: { k: "by hand" } });
      await bench.has("c", "k", "ours");
      await bench.settled();
      bench.proxy.seen.length = 0;
      await bench.restart();
      await bench.settled();
      expect(bench.requests("c")).toEqual([]);

      await remove();
      expect([await bench.data("c"), await managers()]).toEqual([{ k: "two" }, ["helm"]]);
      await deploy(configMap({ k: "three", added: "theirs" }));
    },
  );

  test("a revert keeps what the chart has come to declare, and brings back nothing that it has dropped", async (t) => {
    const { bench, deploy, remove } = await setUp(t, configMap({ same: "old", dropped: "old", erased: "old" }));
    const template = "data: {same: ours, dropped: ours, erased: ours, adopted: ours, changed: ours, extra: ours}";
    await bench.apply("p", { e: bench.entry("c", template) }, revert);
    await bench.reaches("p", "InSync");

    const declared = { same: "ours", erased: "old", adopted: "ours", changed: "theirs" };
    await deploy(configMap(declared));
    await bench.has("c", "changed", "ours");
    await bench.settled();
    await bench.edit("c", { data: { erased: null } });
    await bench.has("c", "erased", "ours");
    await remove();

    expect(await bench.data("c")).toEqual(declared);
  });

  test("a Deployment is handed back although its controller writes in between", async (t) => {
    const { bench, deploy, read, handedBack, remove } = await setUp(t, deployment({ image: "web:1", resources: {} }));
    const container = async () => (await read()).spec.template.spec.containers[0];
    const patchTemplate =
      "spec: {template: {spec: {containers: [{name: web, image: 'web:fix', resources: {limits: {memory: 1Gi}}}]}}}";
    const conflicts = [{ status: 409, body: status(409) }];
    bench.proxy.rule = ({ path, body }) =>
      path.endsWith("/web") && body?.includes("managedFields") ? conflicts.pop() : undefined;
    await bench.apply(
      "p",
      { e: { targetObjectRef: bench.ref("Deployment", "web", "apps/v1"), patchTemplate } },
      revert,
    );
    await bench.reaches("p", "InSync");

    await deploy(deployment({ image: "web:2", resources: {} }));
    await until("the patch", async () => (await container()).image === "web:fix");
    await handedBack();
    await deploy(deployment({ image: "web:fix", resources: {} }));
    await remove();

    const { image, resources } = await container();
    expect([image, resources, conflicts]).toEqual(["web:fix", {}, []]);
  });

  test("an apply still removes what it withdraws, after an upgrade and a restart, and diff says so", async (t) => {
    const { bench, deploy, read } = await setUp(t, deployment({ image: "web:1" }));
    const entries = (env) => ({
      e: {
        targetObjectRef: bench.ref("Deployment", "web", "apps/v1"),
        patchType: patchType.apply,
        patchTemplate: `spec: {template: {spec: {containers: [{name: web, image: 'web:fix', env: ${env}}]}}}`,
      },
    });
    await bench.apply("p", entries("[{name: A, value: a}, {name: B, value: b}]"));
    await bench.reaches("p", "InSync");
    await deploy(deployment({ image: "web:2" }));
    await bench.restart();
    await bench.settled();

    const edited = entries("[{name: A, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}]");
    const { stdout } = await cli(["patch", "diff", "-f", "-"], JSON.stringify(bench.manifest("p", edited)));
    expect(stdout).toMatch(/^- .*env\[name=B\]/m);
    await bench.apply("p", edited);
    await bench.reaches("p", "InSync");

    expect((await read()).spec.template.spec.containers[0]).toMatchObject({
      image: "web:fix",
      env: [{ name: "A", valueFrom: {} }],
    });
    await deploy(deployment({ image: "web:3" }));
  });

  test("an apply to a custom resource is handed back, and withdraws by the list's keys", async (t) => {
    const items = {
      type: "object",
      required: ["id"],
      properties: { id: { type: "string" }, size: { type: "integer" } },
    };
    const parts = { type: "array", items, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"] };
    const { Widget, install } = newWidgetKind({ parts });
    await install();
    const { apiVersion, kind } = Widget;
    const widget = (size) => ({ apiVersion, kind, metadata: { name: "w" }, spec: { parts: [{ id: "a", size }] } });
    const { bench, deploy, read, remove } = await setUp(t, widget(1));
    await grant(bench.namespace, "patcher", [
      { group: apiVersion.split("/")[0], resource: "widgets", verbs: readWrite },
    ]);
    const apply = async (patchTemplate) => {
      const targetObjectRef = bench.ref(kind, "w", apiVersion);
      await bench.apply("p", { e: { targetObjectRef, patchType: patchType.apply, patchTemplate } }, revert);
      await bench.reaches("p", "InSync");
    };
    await apply("spec: {parts: [{id: a, size: 9}, {id: b}, {id: c}]}");

    await deploy(widget(2));
    await until("the patch", async () => (await read()).spec.parts[0].size === 9);
    await apply("spec: {parts: [{id: c}]}");
    expect((await read()).spec.parts).toEqual([{ id: "a", size: 2 }, { id: "c" }]);
    await remove();
    await deploy(widget(3));
    expect((await read()).spec).toEqual(widget(3).spec);
  });

  test("fields that an earlier run kept are handed back, with nothing else to write", async (t) => {
    const { bench, deploy } = await setUp(t, configMap({ a: "one", b: "one" }));
    const metadata = { namespace: bench.namespace, name: "c" };
    const as = (fieldManager) => admin.with({ fieldManager });
    await as("keelson-patch").patch(ConfigMap, metadata, "merge", { data: { a: "ours" } });
    await as(`keelson-patch/${bench.namespace}/p/b`).apply(
      ConfigMap,
      { metadata, data: { b: "ours" } },
      { force: true },
    );
    await bench.apply("p", {
      a: bench.entry("c", "data: {a: ours}"),
      b: bench.entry("c", "data: {b: ours}", { patchType: patchType.apply }),
    });
    await bench.reaches("p", "InSync");

    await deploy(configMap({ a: "two", b: "two" }));
    await bench.has("c", "b", "ours");
  });

  test("a Secret that the chart writes through stringData is reverted to the chart's latest value", async (t) => {
    const secret = (k) => ({ apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, stringData: { k } });
    const { bench, deploy, read, remove } = await setUp(t, secret("one"));
    const entries = { e: { targetObjectRef: bench.ref("Secret", "s"), patchTemplate: "stringData: {k: ours}" } };
    await bench.apply("p", entries, revert);
    await bench.reaches("p", "InSync");

    await deploy(secret("two"));
    await until("the patch", async () => (await read()).data.k === btoa("ours"));
    await remove();

    expect((await read()).data).toEqual({ k: btoa("two") });
  });
});
