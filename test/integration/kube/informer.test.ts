import { describe, expect, test } from "vitest";
import { identityOnly } from "../../../src/kube/cache/trim.ts";
import { ConfigMap, Event, Secret } from "../../../src/kube/objects/kinds.ts";
import { until } from "../../../tools/common/wait.ts";
import { hasModernEtcd, kubernetesMinor } from "../../../tools/pinned-programs/versions.ts";
import { access, admin, newNamespace } from "../../support/cluster/cluster.ts";
import { status } from "../../support/cluster/fault-proxy.ts";
import { follow, newInformers, newProxy, newWidgetKind, putConfigMap } from "../../support/runtime/runtime.ts";

const errorEvent = (code, message) => ({ status: 200, body: { type: "ERROR", object: status(code, message) } });
const isStreamingList = ({ query }) => query.has("sendInitialEvents");
const offersStreams = kubernetesMinor === 32 || kubernetesMinor >= 34;
const openWatch = (proxy, plural) =>
  until("an open watch", () => proxy.watches(plural).find((one) => one.open && one.status === 200));

async function namespaceWith(t, ...names) {
  const namespace = await newNamespace(t);
  for (const name of names) await putConfigMap(namespace, name);
  await until("the root certificate", () => admin.get(ConfigMap, { namespace, name: "kube-root-ca.crt" }));
  return namespace;
}

describe.concurrent("informers", () => {
  test.for([
    ["a 410 status", { status: 410 }],
    ["a 410 event", errorEvent(410)],
    ["an outage, in which etcd may have been restored", { status: 503 }],
    ["a too-large version", errorEvent(504, "Timeout: Too large resource version: 9, current: 1")],
  ])("behind %s, one relist reports exactly what changed and keeps the rest", async ([, fault], t) => {
    const [namespace, proxy] = [await namespaceWith(t, "kept", "edited", "deleted", "recreated"), await newProxy(t)];
    proxy.rule = (request) => (isStreamingList(request) ? { status: 422 } : undefined);
    const { informer, changes } = await follow(newInformers(t, proxy.access), { ...ConfigMap, namespace });
    const kept = informer.store.get({ namespace, name: "kept" });
    const watch = await openWatch(proxy);
    changes.length = 0;

    const edit = async () => {
      await putConfigMap(namespace, "edited", { now: "different" });
      for (const name of ["deleted", "recreated"]) await admin.delete(ConfigMap, { namespace, name });
      for (const name of ["recreated", "new"]) await putConfigMap(namespace, name);
    };
    proxy.rule = ({ isWatch, isList }) =>
      isList ? { beforeRequest: edit } : isWatch && proxy.lists("configmaps").length === 1 ? fault : undefined;
    watch.end();
    await until("the relist", () => changes.length >= 5);

    expect(changes).toEqual([
      "deleted deleted",
      "modified edited",
      "added new",
      "deleted recreated",
      "added recreated",
    ]);
    expect(proxy.lists("configmaps")).toHaveLength(2);
    expect(informer.store.get({ namespace, name: "kept" })).toBe(kept);
  });

  test.for([
    ["by status", { status: 422 }],
    ["by event", errorEvent(500)],
    ["by never finishing", { delayMs: 30_000 }],
  ])("when streaming is refused %s, paging fills the store, and streaming is not tried again", async ([, fault], t) => {
    const [namespace, proxy] = [await namespaceWith(t, "a", "b"), await newProxy(t)];
    proxy.rule = (request) => (isStreamingList(request) ? fault : undefined);
    const informers = newInformers(t, proxy.access);

    const { informer } = await follow(informers, { ...ConfigMap, namespace, managedFields: true });
    await follow(informers, { ...ConfigMap, namespace, name: "a" });

    expect(informer.store.list()).toEqual(await admin.list(ConfigMap, { namespace }));
    expect(proxy.seen.filter(isStreamingList)).toHaveLength(1);
  });

  // Events bypass the server's watch cache, so it streams them even on an etcd that is too old for the rest.
  test.for([
    ["events", Event, offersStreams],
    ["configmaps", ConfigMap, offersStreams && hasModernEtcd],
  ])("%s come as a stream that goes on as the watch, or in pages if the server cannot stream them", async (row, t) => {
    const [plural, Kind, isStreamed] = row;
    const [namespace, proxy] = [await namespaceWith(t), await newProxy(t)];
    const put = (name) => admin.create(Kind, { metadata: { namespace, name }, involvedObject: { namespace, name } });
    await put("before");

    const { changes } = await follow(newInformers(t, proxy.access), { ...Kind, namespace });
    expect(changes).toContain("added before");
    await put("after");

    await until("the change", () => changes.includes("added after"));
    expect(proxy.watches(plural).map(isStreamingList)).toEqual(isStreamed ? [true] : [true, false]);
    expect(proxy.lists(plural)).toHaveLength(isStreamed ? 0 : 1);
  });

  test.for([
    ["a line that is not JSON", { status: 200, body: "{nonsense\n" }],
    ["an instant clean close", { status: 200, body: "" }],
  ])("after %s the watch resumes from its version, backing off", async ([, fault], t) => {
    const [namespace, proxy] = [await namespaceWith(t), await newProxy(t)];
    proxy.rule = (request) =>
      isStreamingList(request) ? { status: 422 } : request.isWatch && proxy.watches().length <= 3 ? fault : undefined;
    const { changes } = await follow(newInformers(t, proxy.access), { ...ConfigMap, namespace });

    await putConfigMap(namespace, "a");
    await until("the change", () => changes.includes("added a"));

    const [, first, second, third] = proxy.watches();
    expect(second.atMs - first.atMs).toBeGreaterThan(790);
    expect(third.atMs - second.atMs).toBeGreaterThan(1590);
    expect(proxy.lists("configmaps")).toHaveLength(1);
    expect(Object.fromEntries(third.query)).toMatchObject({
      allowWatchBookmarks: "true",
      resourceVersion: first.query.get("resourceVersion"),
    });
    expect(Number(third.query.get("timeoutSeconds"))).toSatisfy((seconds) => seconds >= 300 && seconds <= 600);
  });

  test.for([
    ["as a watch resumes", {}, (watch) => watch.end()],
    ["beneath an open watch", { pollMs: 200 }, () => undefined],
  ])("a rollback of etcd is noticed %s, and every cache relists", async ([, options, interrupt], t) => {
    const [namespace, proxy] = [await namespaceWith(t, "a"), await newProxy(t)];
    proxy.rule = (request) => (isStreamingList(request) ? { status: 422 } : undefined);
    const rollbacks = [];
    const informers = newInformers(t, proxy.access, { ...options, onRollback: (error) => rollbacks.push(error) });
    const { informer, changes } = await follow(informers, { ...ConfigMap, namespace });
    await follow(informers, { ...Secret, namespace });
    const [watch] = [await openWatch(proxy, "configmaps"), await openWatch(proxy, "secrets")];
    changes.length = 0;

    const behind = { status: 200, body: { metadata: { resourceVersion: "1" }, items: [] } };
    proxy.rule = ({ isWatch, isList }) => (!isWatch && !isList && rollbacks.length === 0 ? behind : undefined);
    interrupt(watch);

    await until("the lists", () => proxy.lists("configmaps").length === 2 && proxy.lists("secrets").length === 2);
    await until("the watch", () => informer.isWatching && informer.problem === undefined);
    expect([rollbacks.length, changes]).toEqual([1, []]);
  });

  test("a cache is as stale as its watch has been down, and not at all while it watches", async (t) => {
    const [namespace, proxy] = [await namespaceWith(t), await newProxy(t)];
    const { informer } = await follow(newInformers(t, proxy.access), { ...ConfigMap, namespace });
    await until("the watch", () => informer.staleMs === 0);

    proxy.rule = () => ({ status: 503 });
    proxy.reset();
    await until("the cache to age", () => informer.staleMs > 1000);
    proxy.rule = () => undefined;

    expect(await until("the watch again", () => informer.staleMs === 0)).toBe(true);
  });

  test("a kind that the server will not watch is polled, and only a change of contents is reported", async (t) => {
    const [namespace, proxy] = [await namespaceWith(t, "a", "b"), await newProxy(t)];
    proxy.rule = ({ isWatch }) => (isWatch ? { status: 405 } : undefined);
    const informers = newInformers(t, proxy.access, { pollMs: 50 });
    const { informer, changes } = await follow(informers, { ...ConfigMap, namespace, metadataOnly: true });
    changes.length = 0;

    await putConfigMap(namespace, "a", { now: "different" });
    await admin.delete(ConfigMap, { namespace, name: "b" });
    const polls = proxy.lists("configmaps").length;
    await until("more polls", () => proxy.lists("configmaps").length > polls + 2);

    expect(changes.toSorted()).toEqual(["deleted b", "modified a"]);
    expect(informer.store.get({ namespace, name: "a" }).data).toBeUndefined();
    expect([informer.problem, proxy.watches().length]).toEqual([undefined, 1]);
  });

  test.for([
    ["whole", {}],
    ["as identities", { metadataOnly: true, trim: identityOnly() }],
  ])("objects without versions, as in the metrics API, are compared by contents when kept %s", async ([, how], t) => {
    const proxy = await newProxy(t);
    let usage = "1m";
    proxy.rule = ({ isWatch }) => {
      const item = (name, cpu) => ({ metadata: { name, creationTimestamp: `${proxy.seen.length}` }, usage: { cpu } });
      const list = { metadata: {}, items: [item("busy", usage), item("idle", "0")] };
      return isWatch ? { status: 400 } : { status: 200, body: list };
    };
    const NodeMetrics = { apiVersion: "metrics.k8s.io/v1beta1", kind: "NodeMetrics", plural: "nodes" };
    const source = { ...NodeMetrics, namespaced: false, ...how };
    const { changes } = await follow(newInformers(t, proxy.access, { pollMs: 50 }), source);

    usage = "2m";
    const polls = proxy.lists("nodes").length;
    await until("more polls", () => proxy.lists("nodes").length > polls + 2);

    expect(changes).toEqual(["added busy", "added idle", "modified busy"]);
  });

  test("the server's own kind without watches or versions is followed with no problem", async (t) => {
    const proxy = await newProxy(t);
    const source = { apiVersion: "v1", kind: "ComponentStatus", name: "etcd-0" };
    const { informer } = await follow(newInformers(t, proxy.access, { pollMs: 50 }), source);
    await until("a second poll", () => proxy.lists("componentstatuses").length > 2);

    expect([informer.problem, informer.store.size]).toEqual([undefined, 1]);
  });

  test("an object that the trim leaves out is absent, and enters and leaves as it changes", async (t) => {
    const namespace = await namespaceWith(t, "a");
    const trim = { key: "wanted", apply: (object) => (object.data?.wanted ? object : undefined) };
    const { changes } = await follow(newInformers(t, access), { ...ConfigMap, namespace, trim });

    await putConfigMap(namespace, "a", { wanted: "yes" });
    await putConfigMap(namespace, "a", { other: "yes" });

    await t.expect.poll(() => changes, { timeout: 60_000 }).toEqual(["added a", "deleted a"]);
  });

  test("equal sources share one watch, a late subscriber gets the contents, and the last release closes it", async (t) => {
    const [namespace, proxy] = [await namespaceWith(t, "a"), await newProxy(t)];
    const informers = newInformers(t, proxy.access);
    const first = await follow(informers, { ...ConfigMap, namespace });
    const second = await follow(informers, { apiVersion: "v1", kind: "ConfigMap", namespace });
    const watch = await openWatch(proxy);
    expect(second.informer).toBe(first.informer);
    expect(second.changes).toEqual(first.changes);

    first.release();
    await putConfigMap(namespace, "b");
    await until("the change", () => second.changes.includes("added b"));
    second.release();

    await until("the watch to close", () => !watch.open);
    expect(first.changes).not.toContain("added b");
    expect([informers.all().length, first.informer.store.size]).toEqual([0, 0]);
  });

  test("objects are frozen, without managedFields, and without content if only metadata is asked for", async (t) => {
    const namespace = await namespaceWith(t);
    const { informer } = await follow(newInformers(t, access), { ...ConfigMap, namespace, metadataOnly: true });
    await putConfigMap(namespace, "watched", { key: "value" });
    await until("the change", () => informer.store.size === 2);

    for (const object of informer.store.list()) {
      expect(Object.keys(object).sort()).toEqual(["apiVersion", "kind", "metadata"]);
      expect([object.kind, object.metadata.managedFields, Object.isFrozen(object.metadata)]).toEqual([
        "ConfigMap",
        undefined,
        true,
      ]);
    }
  });

  test("a CRD that arrives late, leaves and returns is followed", async (t) => {
    const [namespace, proxy, { Widget, install, uninstall }] = [
      await newNamespace(t),
      await newProxy(t),
      newWidgetKind(),
    ];
    const informers = newInformers(t, proxy.access);
    informers.watchCrds();
    const { informer, release } = informers.subscribe({ apiVersion: Widget.apiVersion, kind: "Widget", namespace });
    const names = () =>
      informer.store
        .list()
        .map(({ metadata }) => metadata.name)
        .join();

    for (const name of ["first", "second"]) {
      await until("the kind to be missed", () => informer.problem?.reason === "KindNotFound");
      await install();
      await admin.create(Widget, { metadata: { namespace, name } });
      await until(`widget ${name}`, () => names() === name && informer.problem === undefined);
      if (name === "first") await uninstall();
    }
    const watch = await openWatch(proxy, "widgets");
    release();

    expect(await until("the watch to close", () => !watch.open)).toBe(true);
  });
});
