import { afterAll, describe, expect, test } from "vitest";
import {
  ConfigMap,
  CustomResourceDefinition,
  Deployment,
  Secret,
  ServiceAccount,
} from "../../../src/kube/objects/kinds.ts";
import { Patch } from "../../../src/modules/patches/api/kind.ts";
import { until } from "../../../tools/wait.ts";
import { admin, eventsOf, grant, kind, newNamespace } from "../../support/cluster/cluster.ts";
import { status } from "../../support/cluster/fault-proxy.ts";
import { installRights } from "../../support/cluster/release.ts";
import { everyday, PatchBench, patchType, readWrite } from "../../support/patches/fixture.ts";
import { newWidgetKind } from "../../support/runtime/runtime.ts";

const release = await installRights(afterAll);
const newBench = (t, options?) => PatchBench.create(t, release, options);
const revert = { deletionPolicy: "Revert" };

async function patched(t, options?) {
  const bench = await newBench(t, options);
  await bench.put("c", { k: "original" });
  const entries = { e: bench.entry("c", "data: {k: ours}") };
  const patch = await bench.apply("p", entries, revert);
  await bench.reaches("p", "InSync");
  return { bench, entries, patch };
}

describe.concurrent("Revert", () => {
  test.for(Object.keys(patchType))(
    "%s: deletion restores the first values across a restart, and keeps others' edits",
    async (type, t) => {
      const bench = await newBench(t);
      await bench.put("c", { changed: "original", taken: "original", untouched: "original" });
      await bench.put("source", { v: "one" });
      const value = "{{ (index . 1).data.v }}";
      const template =
        type === "json"
          ? `[${["changed", "taken", "added"].map((key) => `{op: add, path: /data/${key}, value: ${value} }`)}, {op: add, path: /metadata/labels, value: {l: x}}]`
          : `{data: {changed: ${value}, taken: ${value}, added: ${value} }, metadata: {labels: {l: x}}}`;
      const entry = bench.entry("c", template, {
        patchType: patchType[type],
        sourceObjectRefs: [bench.ref("ConfigMap", "source")],
      });
      const patch = await bench.apply("p", { e: entry }, revert);
      await bench.has("c", "changed", "one");
      await bench.put("source", { v: "two" });
      await bench.has("c", "changed", "two");
      expect(await bench.records(patch)).toHaveLength(1);

      await bench.operator.stop();
      await bench.edit("c", { data: { taken: "theirs", untouched: "theirs" } });
      await bench.delete("p");
      expect((await bench.get("p")).metadata.finalizers).toEqual(["keelson.dev/revert"]);
      await bench.start();

      await bench.gone("p");
      const { data, metadata } = await admin.get(ConfigMap, { namespace: bench.namespace, name: "c" });
      expect(data).toEqual({ changed: "original", taken: "theirs", untouched: "theirs" });
      expect(metadata.labels).toBeUndefined();
      expect(await bench.records(patch)).toEqual([]);
      const [event] = await until("the report", async () => {
        const found = await eventsOf(bench.namespace, "p", "RevertSkipped");
        return found.length > 0 && found;
      });
      expect(event.message).toMatch(/: data\.taken$/);
    },
  );

  test("list items go by their merge keys, server defaults and all, and others' items stay", async (t) => {
    const bench = await newBench(t);
    const env = ["A", "B", "C"].map((name) => ({ name, value: "original" }));
    const template = {
      metadata: { labels: { app: "web" } },
      spec: { containers: [{ name: "web", image: "web:1", args: ["a"], env }] },
    };
    const spec = { replicas: 0, selector: { matchLabels: { app: "web" } }, strategy: { type: "Recreate" }, template };
    const original = await admin.create(Deployment, { metadata: { namespace: bench.namespace, name: "web" }, spec });
    const containers = async () => (await admin.get(Deployment, original.metadata)).spec.template.spec.containers;
    const apply = (sidecar) =>
      bench.apply(
        "p",
        {
          e: {
            targetObjectRef: bench.ref("Deployment", "web", "apps/v1"),
            patchTemplate: `spec:
              strategy: {type: RollingUpdate}
              template: {spec: {containers: [
                {name: web, args: [b], env: [{name: B, $patch: delete}, {name: C, value: ours}]}, ${sidecar}]}}`,
          },
        },
        revert,
      );
    await apply("{name: side, image: 'side:1', workingDir: /tmp}");
    await bench.reaches("p", "InSync");
    const theirs = { spec: { template: { spec: { containers: [{ name: "theirs", image: "theirs:1" }] } } } };
    await admin.patch(Deployment, original.metadata, "strategic", theirs);

    // The Deployment's controller writes too, so the write that takes workingDir away may well conflict.
    const conflicts = [{ status: 409 }];
    bench.proxy.rule = ({ isWrite, path }) => (isWrite && path.includes("/deployments/") ? conflicts.pop() : undefined);
    await apply("{name: side, image: 'side:2'}");
    await bench.reaches("p", "InSync");
    const side = (await containers()).find(({ name }) => name === "side");
    expect([side.image, side.workingDir, conflicts]).toEqual(["side:2", undefined, []]);
    await bench.delete("p");
    await bench.gone("p");

    expect((await containers()).map(({ name }) => name)).toEqual(["theirs", "web"]);
    expect((await containers())[1]).toEqual(original.spec.template.spec.containers[0]);
    expect((await admin.get(Deployment, original.metadata)).spec.strategy).toEqual({ type: "Recreate" });
  });

  test("a dropped field and a removed entry are restored, and what stays is never touched", async (t) => {
    const bench = await newBench(t);
    await bench.put("c", { stays: "original", dropped: "original", other: "original" });
    await bench.put("d", { k: "original" });
    const generated = bench.entry("c", "{{ if not (index . 0).data.key }}data: {key: '{{ bcrypt `x` }}'}{{ end }}");
    const both = {
      a: bench.entry("c", "data: {stays: ours, dropped: ours}"),
      b: bench.entry("c", "data: {other: ours}"),
    };
    const patch = await bench.apply("p", { ...both, generated, d: bench.entry("d", "data: {k: ours}") }, revert);
    await bench.reaches("p", "InSync");
    const { key } = await bench.data("c");
    bench.proxy.seen.length = 0;

    await bench.apply("p", { a: bench.entry("c", "data: {stays: ours}"), generated }, revert);

    await bench.reaches("p", "InSync");
    expect(await bench.data("c")).toEqual({ stays: "ours", dropped: "original", other: "original", key });
    expect(await bench.data("d")).toEqual({ k: "original" });
    expect(bench.requests("c").map(({ body }) => JSON.parse(body).data)).toEqual([
      { dropped: "original", other: "original" },
    ]);
    expect(await bench.records(patch)).toHaveLength(1);
  });

  test("a missing source or a broken template undoes nothing", async (t) => {
    const { bench } = await patched(t, { timing: { resyncMs: 300 } });
    await bench.apply(
      "p",
      { e: bench.entry("c", "{}", { sourceObjectRefs: [bench.ref("ConfigMap", "late")] }) },
      revert,
    );
    await bench.reaches("p", "SourceNotFound");
    bench.proxy.seen.length = 0;
    await bench.apply("p", { e: bench.entry("c", "{{") }, revert);
    await bench.reaches("p", "InvalidSpec");
    await until("several passes", () => bench.requests("c", "GET").length > 2);
    await bench.settled();
    expect(await bench.data("c")).toEqual({ k: "ours" });

    await bench.apply(
      "p",
      { e: bench.entry("c", "{}", { sourceObjectRefs: [bench.ref("ConfigMap", "late")] }) },
      revert,
    );
    await bench.reaches("p", "SourceNotFound");
    await bench.put("late");
    await bench.has("c", "k", "original");
  });

  test("a target that stops matching is restored, even while the operator is down; one that the patch deselects is not", async (t) => {
    const bench = await newBench(t, { timing: { resyncMs: 300 } });
    for (const name of ["now", "later"]) await bench.put(name, { k: "original" }, { labels: { pick: "y" } });
    await bench.put("once", { k: "original" }, { labels: { todo: "y" } });
    const selecting = (label) => ({ ...bench.ref("ConfigMap"), labelSelector: { matchLabels: { [label]: "y" } } });
    const once = {
      targetObjectRef: selecting("todo"),
      patchTemplate: "{data: {k: ours}, metadata: {labels: {todo: null}}}",
    };
    await bench.apply(
      "p",
      { e: { targetObjectRef: selecting("pick"), patchTemplate: "data: {k: ours}" }, once },
      revert,
    );
    for (const name of ["now", "later", "once"]) await bench.has(name, "k", "ours");

    await bench.edit("now", { metadata: { labels: null } });
    await bench.has("now", "k", "original");
    await bench.operator.stop();
    await bench.edit("later", { metadata: { labels: null } });
    await bench.start();
    await bench.has("later", "k", "original");

    await bench.settled();
    expect(bench.requests("once")).toHaveLength(1);
    await bench.delete("p");
    await bench.gone("p");
    expect(await bench.data("once")).toEqual({ k: "original" });
  });

  test("a target made again starts a new record, and one that is gone, or whose kind is, leaves none", async (t) => {
    const { bench, entries, patch } = await patched(t);
    await admin.delete(ConfigMap, { namespace: bench.namespace, name: "c" });
    await until("the record to go", async () => (await bench.records(patch)).length === 0);
    await bench.put("c", { k: "second" });
    const { Widget, install, uninstall } = newWidgetKind();
    await install();
    await grant(bench.namespace, "patcher", [
      { group: Widget.apiVersion.split("/")[0], resource: "widgets", verbs: readWrite },
    ]);
    await admin.create(Widget, { metadata: { namespace: bench.namespace, name: "w" } });
    const widget = { targetObjectRef: bench.ref("Widget", "w", Widget.apiVersion), patchTemplate: "spec: {a: 1}" };
    await bench.apply("p", { ...entries, widget }, revert);
    await bench.reaches("p", "InSync");
    await bench.operator.stop();
    await uninstall();

    await bench.delete("p");
    await bench.start();

    await bench.gone("p");
    expect(await bench.data("c")).toEqual({ k: "second" });
    expect(await bench.records(patch)).toEqual([]);
  });

  test("a target whose namespace has gone, with the account's role, blocks nothing", async (t) => {
    const bench = await newBench(t);
    const elsewhere = await newNamespace(t);
    const revoke = await grant(elsewhere, "patcher", everyday, bench.namespace);
    await admin.create(ConfigMap, { metadata: { namespace: elsewhere, name: "c" } });
    const targetObjectRef = { ...bench.ref("ConfigMap", "c"), namespace: elsewhere };
    await bench.apply("p", { e: { targetObjectRef, patchTemplate: "data: {k: v}" } }, revert);
    await bench.reaches("p", "InSync");
    await revoke();
    await bench.delete("p");
    await bench.reaches("p", "RevertBlocked");

    await admin.delete(kind("v1", "Namespace"), { name: elsewhere });

    await bench.gone("p");
  });

  test("a record made under an API version that is no longer served is restored through another", async (t) => {
    const bench = await newBench(t);
    const { Widget, install } = newWidgetKind();
    await install();
    const group = Widget.apiVersion.split("/")[0];
    await grant(bench.namespace, "patcher", [{ group, resource: "widgets", verbs: readWrite }]);
    const { metadata } = await admin.create(Widget, {
      metadata: { namespace: bench.namespace, name: "w" },
      spec: { a: 1 },
    });
    await bench.apply(
      "p",
      { e: { targetObjectRef: bench.ref("Widget", "w", Widget.apiVersion), patchTemplate: "spec: {a: 2}" } },
      revert,
    );
    await bench.reaches("p", "InSync");
    await admin.patch(CustomResourceDefinition, { name: `widgets.${group}` }, "json", [
      { op: "copy", from: "/spec/versions/0", path: "/spec/versions/1" },
      { op: "replace", path: "/spec/versions/0/served", value: false },
      { op: "replace", path: "/spec/versions/1/name", value: "v2" },
      { op: "replace", path: "/spec/versions/1/storage", value: false },
    ]);
    await bench.reaches("p", "KindNotFound");

    await bench.delete("p");

    await bench.gone("p");
    expect((await admin.get({ ...Widget, apiVersion: `${group}/v2` }, metadata)).spec).toEqual({ a: 1 });
  });

  test("no write is made without its record, and a record whose write never landed still restores", async (t) => {
    const { bench } = await patched(t);
    const refuse = (suffix) => {
      bench.proxy.rule = ({ method, path, query }) =>
        method === "PATCH" && suffix.test(path) && !query.has("dryRun")
          ? { status: 503, body: status(503) }
          : undefined;
    };
    refuse(/secrets\/keelson-revert-/);
    await bench.apply("p", { e: bench.entry("c", "data: {k: newer, added: x}") }, revert);
    await bench.reaches("p", "RevertBlocked");
    expect(await bench.data("c")).toEqual({ k: "ours" });
    refuse(/configmaps\/c$/);
    await bench.reaches("p", "ApiUnavailable");
    await bench.operator.stop();
    bench.proxy.rule = () => undefined;

    await bench.delete("p");
    await bench.start();

    await bench.gone("p");
    expect(await bench.data("c")).toEqual({ k: "original" });
  });

  test("missing rights block the deletion until they return", async (t) => {
    const { bench } = await patched(t);
    await bench.revoke();
    await bench.delete("p");
    expect((await bench.reaches("p", "RevertBlocked")).message).toContain("patcher is not allowed to get configmaps");

    await grant(bench.namespace, "patcher", everyday);
    await bench.gone("p");
    expect(await bench.data("c")).toEqual({ k: "original" });
  });

  test("Retain releases a blocked deletion, leaves the changes and discards the records", async (t) => {
    const { bench, patch } = await patched(t);
    await admin.delete(ServiceAccount, { namespace: bench.namespace, name: "patcher" });
    await bench.reaches("p", "ServiceAccountNotFound");
    await bench.delete("p");
    await bench.reaches("p", "RevertBlocked");

    await admin.patch(Patch, patch.metadata, "merge", { spec: { deletionPolicy: "Retain" } });

    await bench.gone("p");
    expect(await bench.data("c")).toEqual({ k: "ours" });
    expect(await bench.records(patch)).toEqual([]);
  });

  test("a namespace that is being deleted releases it too", async (t) => {
    const { bench, patch } = await patched(t);
    await bench.revoke();
    await bench.delete("p");
    await bench.reaches("p", "RevertBlocked");

    await admin.delete(kind("v1", "Namespace"), { name: bench.namespace });

    await bench.gone("p");
    expect(await bench.records(patch)).toEqual([]);
  });

  test("a record in an unknown format blocks the Patch, and is neither used nor replaced", async (t) => {
    const { bench, patch } = await patched(t);
    await bench.operator.stop();
    const [{ metadata }] = await bench.records(patch);
    const newer = await admin.patch(Secret, metadata, "merge", {
      metadata: { annotations: { "keelson.dev/format-version": "2" } },
    });
    await bench.edit("c", { data: { k: "theirs" } });

    await bench.start();
    expect((await bench.reaches("p", "RevertBlocked")).message).toContain("is in format 2");
    await bench.delete("p");
    await bench.reaches("p", "RevertBlocked");

    expect(await bench.data("c")).toEqual({ k: "theirs" });
    expect(await admin.get(Secret, metadata)).toEqual(newer);
  });

  test("the records of a Patch whose finalizer was removed by hand are swept", async (t) => {
    const { bench, patch } = await patched(t);
    await bench.operator.stop();
    await bench.delete("p");
    await admin.patch(Patch, patch.metadata, "merge", { metadata: { finalizers: null } });

    await bench.start();

    await until("the sweep", async () => (await bench.records(patch)).length === 0);
    expect(await bench.data("c")).toEqual({ k: "ours" });
  });
});
