import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { ConfigMap } from "../../../src/kube/objects/kinds.ts";
import { until } from "../../../tools/common/wait.ts";
import { installChartRbac } from "../../support/cluster/chart-rbac.ts";
import { admin, cli, grant, helm, scratchFolder } from "../../support/cluster/cluster.ts";
import { status } from "../../support/cluster/fault-proxy.ts";
import { PatchFixture, patchType, readWrite } from "../../support/patches/fixture.ts";
import { newWidgetKind } from "../../support/runtime/runtime.ts";

const release = await installChartRbac(afterAll);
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
  const [fixture, chart] = [await PatchFixture.create(t, release), await scratchFolder(t)];
  await mkdir(join(chart, "templates"));
  await writeFile(join(chart, "Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}");
  const deploy = async (object) => {
    await writeFile(join(chart, "templates/object.yaml"), JSON.stringify(object));
    await helm(["upgrade", "--install", "app", chart, "--namespace", fixture.namespace]);
  };
  await deploy(first);
  const read = () => admin.get(first, { namespace: fixture.namespace, name: first.metadata.name });
  const managers = async () => (await read()).metadata.managedFields.map(({ manager }) => manager);
  const handedBack = () => until("the hand-back", async () => !(await managers()).includes("keelson-patch"));
  const remove = async () => {
    await fixture.delete("p");
    await fixture.waitForDeletion("p");
  };
  return { fixture, deploy, read, managers, handedBack, remove };
}

describe.concurrent("a Patch on an object that Helm manages", () => {
  test.for(Object.keys(patchType))(
    "%s: upgrades need no force, the patch returns, and the revert gives the chart's latest value",
    async (type, t) => {
      const { fixture, deploy, managers, remove } = await setUp(t, configMap({ k: "one" }));
      const template =
        type === "json"
          ? "[{op: add, path: /data/k, value: ours}, {op: add, path: /data/added, value: ours}]"
          : "data: {k: ours, added: ours}";
      await fixture.apply("p", { e: fixture.entry("c", template, { patchType: patchType[type] }) }, revert);
      await fixture.waitForReason("p", "InSync");

      await deploy(configMap({ k: "two" }));
      await fixture.waitForData("c", "k", "ours");
      await fixture.edit("c", { data: { k: "by hand" } });
      await fixture.waitForData("c", "k", "ours");
      await fixture.waitForIdle();
      fixture.proxy.seen.length = 0;
      await fixture.restart();
      await fixture.waitForIdle();
      expect(fixture.requests("c")).toEqual([]);

      await remove();
      expect([await fixture.data("c"), await managers()]).toEqual([{ k: "two" }, ["helm"]]);
      await deploy(configMap({ k: "three", added: "theirs" }));
    },
  );

  test("a revert keeps what the chart has come to declare, and brings back nothing that it has dropped", async (t) => {
    const { fixture, deploy, remove } = await setUp(t, configMap({ same: "old", dropped: "old", erased: "old" }));
    const template = "data: {same: ours, dropped: ours, erased: ours, adopted: ours, changed: ours, extra: ours}";
    await fixture.apply("p", { e: fixture.entry("c", template) }, revert);
    await fixture.waitForReason("p", "InSync");

    const declared = { same: "ours", erased: "old", adopted: "ours", changed: "theirs" };
    await deploy(configMap(declared));
    await fixture.waitForData("c", "changed", "ours");
    await fixture.waitForIdle();
    await fixture.edit("c", { data: { erased: null } });
    await fixture.waitForData("c", "erased", "ours");
    await remove();

    expect(await fixture.data("c")).toEqual(declared);
  });

  test("a Deployment is handed back although its controller writes in between", async (t) => {
    const { fixture, deploy, read, handedBack, remove } = await setUp(t, deployment({ image: "web:1", resources: {} }));
    const container = async () => (await read()).spec.template.spec.containers[0];
    const patchTemplate =
      "spec: {template: {spec: {containers: [{name: web, image: 'web:fix', resources: {limits: {memory: 1Gi}}}]}}}";
    const conflicts = [{ status: 409, body: status(409) }];
    fixture.proxy.rule = ({ path, body }) =>
      path.endsWith("/web") && body?.includes("managedFields") ? conflicts.pop() : undefined;
    await fixture.apply(
      "p",
      { e: { targetObjectRef: fixture.ref("Deployment", "web", "apps/v1"), patchTemplate } },
      revert,
    );
    await fixture.waitForReason("p", "InSync");

    await deploy(deployment({ image: "web:2", resources: {} }));
    await until("the patch", async () => (await container()).image === "web:fix");
    await handedBack();
    await deploy(deployment({ image: "web:fix", resources: {} }));
    await remove();

    const { image, resources } = await container();
    expect([image, resources, conflicts]).toEqual(["web:fix", {}, []]);
  });

  test("an apply still removes what it stops naming, after an upgrade and a restart, and diff says so", async (t) => {
    const { fixture, deploy, read } = await setUp(t, deployment({ image: "web:1" }));
    const entries = (env) => ({
      e: {
        targetObjectRef: fixture.ref("Deployment", "web", "apps/v1"),
        patchType: patchType.apply,
        patchTemplate: `spec: {template: {spec: {containers: [{name: web, image: 'web:fix', env: ${env}}]}}}`,
      },
    });
    await fixture.apply("p", entries("[{name: A, value: a}, {name: B, value: b}]"));
    await fixture.waitForReason("p", "InSync");
    await deploy(deployment({ image: "web:2" }));
    await fixture.restart();
    await fixture.waitForIdle();

    const edited = entries("[{name: A, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}]");
    const { stdout } = await cli(["patch", "diff", "-f", "-"], JSON.stringify(fixture.manifest("p", edited)));
    expect(stdout).toMatch(/^- .*env\[name=B\]/m);
    await fixture.apply("p", edited);
    await fixture.waitForReason("p", "InSync");

    expect((await read()).spec.template.spec.containers[0]).toMatchObject({
      image: "web:fix",
      env: [{ name: "A", valueFrom: {} }],
    });
    await deploy(deployment({ image: "web:3" }));
  });

  test("an apply to a custom resource is handed back, and removes list items by their keys", async (t) => {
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
    const { fixture, deploy, read, remove } = await setUp(t, widget(1));
    await grant(fixture.namespace, "patcher", [
      { group: apiVersion.split("/")[0], resource: "widgets", verbs: readWrite },
    ]);
    const apply = async (patchTemplate) => {
      const targetObjectRef = fixture.ref(kind, "w", apiVersion);
      await fixture.apply("p", { e: { targetObjectRef, patchType: patchType.apply, patchTemplate } }, revert);
      await fixture.waitForReason("p", "InSync");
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
    const { fixture, deploy } = await setUp(t, configMap({ a: "one", b: "one" }));
    const metadata = { namespace: fixture.namespace, name: "c" };
    const as = (fieldManager) => admin.with({ fieldManager });
    await as("keelson-patch").patch(ConfigMap, metadata, "merge", { data: { a: "ours" } });
    await as(`keelson-patch/${fixture.namespace}/p/b`).apply(
      ConfigMap,
      { metadata, data: { b: "ours" } },
      { force: true },
    );
    await fixture.apply("p", {
      a: fixture.entry("c", "data: {a: ours}"),
      b: fixture.entry("c", "data: {b: ours}", { patchType: patchType.apply }),
    });
    await fixture.waitForReason("p", "InSync");

    await deploy(configMap({ a: "two", b: "two" }));
    await fixture.waitForData("c", "b", "ours");
  });

  test("a Secret that the chart writes through stringData is reverted to the chart's latest value", async (t) => {
    const secret = (k) => ({ apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, stringData: { k } });
    const { fixture, deploy, read, remove } = await setUp(t, secret("one"));
    const entries = { e: { targetObjectRef: fixture.ref("Secret", "s"), patchTemplate: "stringData: {k: ours}" } };
    await fixture.apply("p", entries, revert);
    await fixture.waitForReason("p", "InSync");

    await deploy(secret("two"));
    await until("the patch", async () => (await read()).data.k === btoa("ours"));
    await remove();

    expect((await read()).data).toEqual({ k: btoa("two") });
  });
});
