import { afterAll, describe, expect, test } from "vitest";
import {
  ConfigMap,
  CustomResourceDefinition,
  Deployment,
  Secret,
  ServiceAccount,
} from "../../../src/kube/objects/kinds.ts";
import { Patch } from "../../../src/modules/patches/api/kind.ts";
import { until } from "../../../tools/common/wait.ts";
import { installChartRbac } from "../../support/cluster/chart-rbac.ts";
import { admin, eventsOf, grant, kind, newNamespace } from "../../support/cluster/cluster.ts";
import { status } from "../../support/cluster/fault-proxy.ts";
import { defaultRules, PatchFixture, patchType, readWrite } from "../../support/patches/fixture.ts";
import { newWidgetKind } from "../../support/runtime/runtime.ts";

const release = await installChartRbac(afterAll);
const newFixture = (t, options?) => PatchFixture.create(t, release, options);
const revert = { deletionPolicy: "Revert" };

async function patched(t, options?) {
  const fixture = await newFixture(t, options);
  await fixture.put("c", { k: "original" });
  const entries = { e: fixture.entry("c", "data: {k: ours}") };
  const patch = await fixture.apply("p", entries, revert);
  await fixture.waitForReason("p", "InSync");
  return { fixture, entries, patch };
}

describe.concurrent("Revert", () => {
  test.for(Object.keys(patchType))(
    "%s: deletion restores the first values across a restart, and keeps others' edits",
    async (type, t) => {
      const fixture = await newFixture(t);
      await fixture.put("c", { changed: "original", taken: "original", untouched: "original" });
      await fixture.put("source", { v: "one" });
      const value = "{{ (index . 1).data.v }}";
      const template =
        type === "json"
          ? `[${["changed", "taken", "added"].map((key) => `{op: add, path: /data/${key}, value: ${value} }`)}, {op: add, path: /metadata/labels, value: {l: x}}]`
          : `{data: {changed: ${value}, taken: ${value}, added: ${value} }, metadata: {labels: {l: x}}}`;
      const entry = fixture.entry("c", template, {
        patchType: patchType[type],
        sourceObjectRefs: [fixture.ref("ConfigMap", "source")],
      });
      const patch = await fixture.apply("p", { e: entry }, revert);
      await fixture.waitForData("c", "changed", "one");
      await fixture.put("source", { v: "two" });
      await fixture.waitForData("c", "changed", "two");
      expect(await fixture.records(patch)).toHaveLength(1);

      await fixture.operator.stop();
      await fixture.edit("c", { data: { taken: "theirs", untouched: "theirs" } });
      await fixture.delete("p");
      expect((await fixture.get("p")).metadata.finalizers).toEqual(["keelson.dev/revert"]);
      await fixture.start();

      await fixture.waitForDeletion("p");
      const { data, metadata } = await admin.get(ConfigMap, { namespace: fixture.namespace, name: "c" });
      expect(data).toEqual({ changed: "original", taken: "theirs", untouched: "theirs" });
      expect(metadata.labels).toBeUndefined();
      expect(await fixture.records(patch)).toEqual([]);
      const [event] = await until("the report", async () => {
        const found = await eventsOf(fixture.namespace, "p", "RevertSkipped");
        return found.length > 0 && found;
      });
      expect(event.message).toMatch(/: data\.taken$/);
    },
  );

  test("list items go by their merge keys, server defaults and all, and others' items stay", async (t) => {
    const fixture = await newFixture(t);
    const env = ["A", "B", "C"].map((name) => ({ name, value: "original" }));
    const template = {
      metadata: { labels: { app: "web" } },
      spec: { containers: [{ name: "web", image: "web:1", args: ["a"], env }] },
    };
    const spec = { replicas: 0, selector: { matchLabels: { app: "web" } }, strategy: { type: "Recreate" }, template };
    const original = await admin.create(Deployment, { metadata: { namespace: fixture.namespace, name: "web" }, spec });
    const containers = async () => (await admin.get(Deployment, original.metadata)).spec.template.spec.containers;
    const apply = (sidecar) =>
      fixture.apply(
        "p",
        {
          e: {
            targetObjectRef: fixture.ref("Deployment", "web", "apps/v1"),
            patchTemplate: `spec:
              strategy: {type: RollingUpdate}
              template: {spec: {containers: [
                {name: web, args: [b], env: [{name: B, $patch: delete}, {name: C, value: ours}]}, ${sidecar}]}}`,
          },
        },
        revert,
      );
    await apply("{name: side, image: 'side:1', workingDir: /tmp}");
    await fixture.waitForReason("p", "InSync");
    const theirs = { spec: { template: { spec: { containers: [{ name: "theirs", image: "theirs:1" }] } } } };
    await admin.patch(Deployment, original.metadata, "strategic", theirs);

    // The Deployment's controller writes too, so the write that takes workingDir away may well conflict.
    const conflicts = [{ status: 409 }];
    fixture.proxy.rule = ({ isWrite, path }) =>
      isWrite && path.includes("/deployments/") ? conflicts.pop() : undefined;
    await apply("{name: side, image: 'side:2'}");
    await fixture.waitForReason("p", "InSync");
    const side = (await containers()).find(({ name }) => name === "side");
    expect([side.image, side.workingDir, conflicts]).toEqual(["side:2", undefined, []]);
    await fixture.delete("p");
    await fixture.waitForDeletion("p");

    expect((await containers()).map(({ name }) => name)).toEqual(["theirs", "web"]);
    expect((await containers())[1]).toEqual(original.spec.template.spec.containers[0]);
    expect((await admin.get(Deployment, original.metadata)).spec.strategy).toEqual({ type: "Recreate" });
  });

  test("a dropped field and a removed entry are restored, and what stays is never touched", async (t) => {
    const fixture = await newFixture(t);
    await fixture.put("c", { stays: "original", dropped: "original", other: "original" });
    await fixture.put("d", { k: "original" });
    const generated = fixture.entry("c", "{{ if not (index . 0).data.key }}data: {key: '{{ bcrypt `x` }}'}{{ end }}");
    const both = {
      a: fixture.entry("c", "data: {stays: ours, dropped: ours}"),
      b: fixture.entry("c", "data: {other: ours}"),
    };
    const patch = await fixture.apply("p", { ...both, generated, d: fixture.entry("d", "data: {k: ours}") }, revert);
    await fixture.waitForReason("p", "InSync");
    const { key } = await fixture.data("c");
    fixture.proxy.seen.length = 0;

    await fixture.apply("p", { a: fixture.entry("c", "data: {stays: ours}"), generated }, revert);

    await fixture.waitForReason("p", "InSync");
    expect(await fixture.data("c")).toEqual({ stays: "ours", dropped: "original", other: "original", key });
    expect(await fixture.data("d")).toEqual({ k: "original" });
    expect(fixture.requests("c").map(({ body }) => JSON.parse(body).data)).toEqual([
      { dropped: "original", other: "original" },
    ]);
    expect(await fixture.records(patch)).toHaveLength(1);
  });

  test("a missing source or a broken template undoes nothing", async (t) => {
    const { fixture } = await patched(t, { timing: { resyncMs: 300 } });
    await fixture.apply(
      "p",
      { e: fixture.entry("c", "{}", { sourceObjectRefs: [fixture.ref("ConfigMap", "late")] }) },
      revert,
    );
    await fixture.waitForReason("p", "SourceNotFound");
    fixture.proxy.seen.length = 0;
    await fixture.apply("p", { e: fixture.entry("c", "{{") }, revert);
    await fixture.waitForReason("p", "InvalidSpec");
    await until("several reconciles", () => fixture.requests("c", "GET").length > 2);
    await fixture.waitForIdle();
    expect(await fixture.data("c")).toEqual({ k: "ours" });

    await fixture.apply(
      "p",
      { e: fixture.entry("c", "{}", { sourceObjectRefs: [fixture.ref("ConfigMap", "late")] }) },
      revert,
    );
    await fixture.waitForReason("p", "SourceNotFound");
    await fixture.put("late");
    await fixture.waitForData("c", "k", "original");
  });

  test("a target that stops matching is restored, even while the operator is down; one that the patch deselects is not", async (t) => {
    const fixture = await newFixture(t, { timing: { resyncMs: 300 } });
    for (const name of ["now", "later"]) await fixture.put(name, { k: "original" }, { labels: { pick: "y" } });
    await fixture.put("once", { k: "original" }, { labels: { todo: "y" } });
    const selecting = (label) => ({ ...fixture.ref("ConfigMap"), labelSelector: { matchLabels: { [label]: "y" } } });
    const once = {
      targetObjectRef: selecting("todo"),
      patchTemplate: "{data: {k: ours}, metadata: {labels: {todo: null}}}",
    };
    await fixture.apply(
      "p",
      { e: { targetObjectRef: selecting("pick"), patchTemplate: "data: {k: ours}" }, once },
      revert,
    );
    for (const name of ["now", "later", "once"]) await fixture.waitForData(name, "k", "ours");

    await fixture.edit("now", { metadata: { labels: null } });
    await fixture.waitForData("now", "k", "original");
    await fixture.operator.stop();
    await fixture.edit("later", { metadata: { labels: null } });
    await fixture.start();
    await fixture.waitForData("later", "k", "original");

    await fixture.waitForIdle();
    expect(fixture.requests("once")).toHaveLength(1);
    await fixture.delete("p");
    await fixture.waitForDeletion("p");
    expect(await fixture.data("once")).toEqual({ k: "original" });
  });

  test("a target made again starts a new record, and one that is gone, or whose kind is, leaves none", async (t) => {
    const { fixture, entries, patch } = await patched(t);
    await admin.delete(ConfigMap, { namespace: fixture.namespace, name: "c" });
    await until("the record to go", async () => (await fixture.records(patch)).length === 0);
    await fixture.put("c", { k: "second" });
    const { Widget, install, uninstall } = newWidgetKind();
    await install();
    await grant(fixture.namespace, "patcher", [
      { group: Widget.apiVersion.split("/")[0], resource: "widgets", verbs: readWrite },
    ]);
    await admin.create(Widget, { metadata: { namespace: fixture.namespace, name: "w" } });
    const widget = { targetObjectRef: fixture.ref("Widget", "w", Widget.apiVersion), patchTemplate: "spec: {a: 1}" };
    await fixture.apply("p", { ...entries, widget }, revert);
    await fixture.waitForReason("p", "InSync");
    await fixture.operator.stop();
    await uninstall();

    await fixture.delete("p");
    await fixture.start();

    await fixture.waitForDeletion("p");
    expect(await fixture.data("c")).toEqual({ k: "second" });
    expect(await fixture.records(patch)).toEqual([]);
  });

  test("a target whose namespace has gone, with the account's role, blocks nothing", async (t) => {
    const fixture = await newFixture(t);
    const elsewhere = await newNamespace(t);
    const revoke = await grant(elsewhere, "patcher", defaultRules, fixture.namespace);
    await admin.create(ConfigMap, { metadata: { namespace: elsewhere, name: "c" } });
    const targetObjectRef = { ...fixture.ref("ConfigMap", "c"), namespace: elsewhere };
    await fixture.apply("p", { e: { targetObjectRef, patchTemplate: "data: {k: v}" } }, revert);
    await fixture.waitForReason("p", "InSync");
    await revoke();
    await fixture.delete("p");
    await fixture.waitForReason("p", "RevertBlocked");

    await admin.delete(kind("v1", "Namespace"), { name: elsewhere });

    await fixture.waitForDeletion("p");
  });

  test("a record made under an API version that is no longer served is restored through another", async (t) => {
    const fixture = await newFixture(t);
    const { Widget, install } = newWidgetKind();
    await install();
    const group = Widget.apiVersion.split("/")[0];
    await grant(fixture.namespace, "patcher", [{ group, resource: "widgets", verbs: readWrite }]);
    const { metadata } = await admin.create(Widget, {
      metadata: { namespace: fixture.namespace, name: "w" },
      spec: { a: 1 },
    });
    await fixture.apply(
      "p",
      { e: { targetObjectRef: fixture.ref("Widget", "w", Widget.apiVersion), patchTemplate: "spec: {a: 2}" } },
      revert,
    );
    await fixture.waitForReason("p", "InSync");
    await admin.patch(CustomResourceDefinition, { name: `widgets.${group}` }, "json", [
      { op: "copy", from: "/spec/versions/0", path: "/spec/versions/1" },
      { op: "replace", path: "/spec/versions/0/served", value: false },
      { op: "replace", path: "/spec/versions/1/name", value: "v2" },
      { op: "replace", path: "/spec/versions/1/storage", value: false },
    ]);
    await fixture.waitForReason("p", "KindNotFound");

    await fixture.delete("p");

    await fixture.waitForDeletion("p");
    expect((await admin.get({ ...Widget, apiVersion: `${group}/v2` }, metadata)).spec).toEqual({ a: 1 });
  });

  test("no write is made without its record, and a record whose write failed still restores", async (t) => {
    const { fixture } = await patched(t);
    const refuse = (suffix) => {
      fixture.proxy.rule = ({ method, path, query }) =>
        method === "PATCH" && suffix.test(path) && !query.has("dryRun")
          ? { status: 503, body: status(503) }
          : undefined;
    };
    refuse(/secrets\/keelson-revert-/);
    await fixture.apply("p", { e: fixture.entry("c", "data: {k: newer, added: x}") }, revert);
    await fixture.waitForReason("p", "RevertBlocked");
    expect(await fixture.data("c")).toEqual({ k: "ours" });
    refuse(/configmaps\/c$/);
    await fixture.waitForReason("p", "ApiUnavailable");
    await fixture.operator.stop();
    fixture.proxy.rule = () => undefined;

    await fixture.delete("p");
    await fixture.start();

    await fixture.waitForDeletion("p");
    expect(await fixture.data("c")).toEqual({ k: "original" });
  });

  test("missing permissions block the deletion until they return", async (t) => {
    const { fixture } = await patched(t);
    await fixture.revoke();
    await fixture.delete("p");
    expect((await fixture.waitForReason("p", "RevertBlocked")).message).toContain(
      "patcher is not allowed to get configmaps",
    );

    await grant(fixture.namespace, "patcher", defaultRules);
    await fixture.waitForDeletion("p");
    expect(await fixture.data("c")).toEqual({ k: "original" });
  });

  test("Retain releases a blocked deletion, leaves the changes and discards the records", async (t) => {
    const { fixture, patch } = await patched(t);
    await admin.delete(ServiceAccount, { namespace: fixture.namespace, name: "patcher" });
    await fixture.waitForReason("p", "ServiceAccountNotFound");
    await fixture.delete("p");
    await fixture.waitForReason("p", "RevertBlocked");

    await admin.patch(Patch, patch.metadata, "merge", { spec: { deletionPolicy: "Retain" } });

    await fixture.waitForDeletion("p");
    expect(await fixture.data("c")).toEqual({ k: "ours" });
    expect(await fixture.records(patch)).toEqual([]);
  });

  test("a namespace that is being deleted releases it too", async (t) => {
    const { fixture, patch } = await patched(t);
    await fixture.revoke();
    await fixture.delete("p");
    await fixture.waitForReason("p", "RevertBlocked");

    await admin.delete(kind("v1", "Namespace"), { name: fixture.namespace });

    await fixture.waitForDeletion("p");
    expect(await fixture.records(patch)).toEqual([]);
  });

  test("a record in an unknown format blocks the Patch, and is neither used nor replaced", async (t) => {
    const { fixture, patch } = await patched(t);
    await fixture.operator.stop();
    const [{ metadata }] = await fixture.records(patch);
    const newer = await admin.patch(Secret, metadata, "merge", {
      metadata: { annotations: { "keelson.dev/format-version": "2" } },
    });
    await fixture.edit("c", { data: { k: "theirs" } });

    await fixture.start();
    expect((await fixture.waitForReason("p", "RevertBlocked")).message).toContain("is in format 2");
    await fixture.delete("p");
    await fixture.waitForReason("p", "RevertBlocked");

    expect(await fixture.data("c")).toEqual({ k: "theirs" });
    expect(await admin.get(Secret, metadata)).toEqual(newer);
  });

  test("the records of a Patch whose finalizer was removed by hand are swept", async (t) => {
    const { fixture, patch } = await patched(t);
    await fixture.operator.stop();
    await fixture.delete("p");
    await admin.patch(Patch, patch.metadata, "merge", { metadata: { finalizers: null } });

    await fixture.start();

    await until("the sweep", async () => (await fixture.records(patch)).length === 0);
    expect(await fixture.data("c")).toEqual({ k: "ours" });
  });
});
