import { afterAll, describe, expect, test } from "vitest";
import { ConfigMap, Deployment, Secret, ServiceAccount } from "../../../src/kube/objects/kinds.ts";
import { Patch } from "../../../src/modules/patches/api/kind.ts";
import { until } from "../../../tools/wait.ts";
import { admin, eventsOf, grant, kind, newNamespace, unique } from "../../support/cluster/cluster.ts";
import { status } from "../../support/cluster/fault-proxy.ts";
import { installRights } from "../../support/cluster/release.ts";
import { PatchBench, patchType, readWrite } from "../../support/patches/fixture.ts";
import { newWidgetKind } from "../../support/runtime/runtime.ts";

const release = await installRights(afterAll);
const newBench = (t, options?) => PatchBench.create(t, release, options);
const conditionTypes = ({ conditions }) => conditions.map(({ type }) => type).sort();
const stamp = "metadata: {annotations: {stamped: 'yes'}}";
const isStamped = (object) => object?.metadata.annotations?.stamped === "yes";

function putDeployment(namespace, container = {}) {
  const template = {
    metadata: { labels: { app: "web" } },
    spec: { containers: [{ name: "web", image: "web:1", args: ["serve"], ...container }] },
  };
  const spec = { replicas: 0, selector: { matchLabels: { app: "web" } }, template };
  return admin.apply(Deployment, { metadata: { namespace, name: "web" }, spec });
}
const containersIn = async (namespace) =>
  (await admin.get(Deployment, { namespace, name: "web" })).spec.template.spec.containers;

async function widgets(bench, specFields?) {
  const made = newWidgetKind(specFields);
  const group = made.Widget.apiVersion.split("/")[0];
  await grant(bench.namespace, "patcher", [{ group, resource: "widgets", verbs: readWrite }]);
  return {
    ...made,
    ref: bench.ref("Widget", "w", made.Widget.apiVersion),
    metadata: { namespace: bench.namespace, name: "w" },
  };
}

describe.concurrent("selection", () => {
  test.for([
    ["a namespace and a name", true, true, ["a/x"]],
    ["a namespace alone", true, false, ["a/x", "a/y"]],
    ["a name alone", false, true, ["a/x", "b/x"]],
    ["neither", false, false, ["a/x", "a/y", "b/x", "b/y"]],
  ])("%s selects its objects, earlier and later ones", async ([_, hasNamespace, hasName, expected], t) => {
    const bench = await newBench(t, { rights: [] });
    const { Widget, install } = newWidgetKind();
    await install();
    const group = Widget.apiVersion.split("/")[0];
    await grant(undefined, "patcher", [{ group, resource: "widgets", verbs: readWrite }], bench.namespace);
    const namespaces = { a: await newNamespace(t), b: await newNamespace(t) };
    const refOf = (key) => ({ namespace: namespaces[key[0]], name: key[2] });
    for (const key of ["a/y", "b/x"]) await admin.create(Widget, { metadata: refOf(key) });
    const targetObjectRef = {
      apiVersion: Widget.apiVersion,
      kind: "Widget",
      namespace: hasNamespace ? namespaces.a : undefined,
      name: hasName ? "x" : undefined,
    };

    await bench.apply("p", { e: { targetObjectRef, patchTemplate: stamp } });
    await bench.reaches("p", hasNamespace && hasName ? "TargetNotFound" : "InSync");
    for (const key of ["b/y", "a/x"]) await admin.create(Widget, { metadata: refOf(key) });

    const { summary } = await bench.reaches("p", "InSync", (now) => now.summary.e.inSync === expected.length);
    expect(summary).toEqual({ e: { matched: expected.length, inSync: expected.length, failed: 0 } });
    for (const key of ["a/x", "a/y", "b/x", "b/y"])
      expect(isStamped(await admin.get(Widget, refOf(key))), key).toBe(expected.includes(key));
  });

  test("a cluster-scoped kind ignores the namespace, and its failures are keyed /NAME", async (t) => {
    const bench = await newBench(t, { rights: [] });
    const [name, missing] = [await newNamespace(t), unique("missing")];
    await grant(undefined, "patcher", [{ group: "", resource: "namespaces", verbs: readWrite }], bench.namespace);
    const entry = (target) => ({ targetObjectRef: bench.ref("Namespace", target), patchTemplate: stamp });

    await bench.apply("p", { a: entry(name), b: entry(missing) });

    const { patchStatuses } = await bench.reaches("p", "TargetNotFound", ({ summary }) => summary.a.inSync === 1);
    expect(Object.keys(patchStatuses.b)).toEqual([`/${missing}`]);
    expect(isStamped(await admin.get(kind("v1", "Namespace"), { name }))).toBe(true);
  });

  test("a name does not switch the selectors off", async (t) => {
    const bench = await newBench(t);
    await bench.put("c", {}, { annotations: { spare: "" }, labels: { team: "a" } });
    const targetObjectRef = {
      ...bench.ref("ConfigMap", "c"),
      labelSelector: { matchLabels: { team: "a" } },
      annotationSelector: { matchExpressions: [{ key: "spare", operator: "DoesNotExist" }] },
    };

    await bench.apply("p", { e: { targetObjectRef, patchTemplate: "data: {k: v}" } });
    expect((await bench.reaches("p", "InSync")).summary.e.matched).toBe(0);
    await bench.edit("c", { metadata: { annotations: { spare: null }, labels: { team: "b" } } });
    await bench.settled();
    expect(await bench.data("c")).toBeUndefined();

    await bench.edit("c", { metadata: { labels: { team: "a" } } });
    await bench.has("c", "k", "v");
  });

  test("selectors follow labels and annotations as they change, and a source's change does not bypass them", async (t) => {
    const bench = await newBench(t);
    await bench.put("source", { k: "1" });
    await bench.put("c", {}, { annotations: { tier: "gold, plated" }, labels: { team: "a" } });
    const targetObjectRef = {
      ...bench.ref("ConfigMap"),
      labelSelector: { matchExpressions: [{ key: "team", operator: "In", values: ["a", "b"] }] },
      annotationSelector: { matchLabels: { tier: "gold, plated" } },
    };
    const patchTemplate = "data: {k: '{{ (index . 1).data.k }}'}";
    await bench.apply("p", {
      e: { targetObjectRef, patchTemplate, sourceObjectRefs: [bench.ref("ConfigMap", "source")] },
    });
    await bench.has("c", "k", "1");
    await bench.reaches("p", "InSync", ({ summary }) => summary.e.matched === 1);

    await bench.edit("c", { metadata: { annotations: { tier: "tin" } } });
    await bench.put("source", { k: "2" });
    await bench.reaches("p", "InSync", ({ summary }) => summary.e.matched === 0);
    expect(await bench.data("c")).toEqual({ k: "1" });

    await bench.edit("c", { metadata: { annotations: { tier: "gold, plated" } } });
    await bench.has("c", "k", "2");
  });
});

describe.concurrent("enforcement", () => {
  // Polling and resyncs are minutes away and nothing has failed, so only a watch can bring these about.
  test("drift, and changes to a source, a fieldPath value and looked-up objects, are repaired", async (t) => {
    const bench = await newBench(t);
    for (const name of ["whole", "part", "looked", "c"]) await bench.put(name, { v: "1" });
    const template = `data:
      whole: "{{ (index . 1).data.v }}"
      part: "{{ index . 2 }}"
      looked: "{{ (lookup "v1" "ConfigMap" "${bench.namespace}" "looked").data.v }}"
      absent: "{{ (lookup "v1" "ConfigMap" "${bench.namespace}" "later") | empty }}"
      secrets: "{{ len (lookup "v1" "Secret" "${bench.namespace}" "").items }}"`;
    const sourceObjectRefs = [
      bench.ref("ConfigMap", "whole"),
      { ...bench.ref("ConfigMap", "part"), fieldPath: ".data.v" },
    ];
    await bench.apply("p", { e: bench.entry("c", template, { sourceObjectRefs }) });
    const first = await bench.reaches("p", "InSync");
    expect(await bench.data("c")).toEqual({ v: "1", whole: "1", part: "1", looked: "1", absent: "true", secrets: "0" });
    expect(first.conditions).toMatchObject([
      { type: "Ready", status: "True" },
      { type: "ReconcileSuccess", status: "True", reason: "LastReconcileCycleSucceded" },
    ]);
    expect(first.patchStatuses).toBeUndefined();

    for (const name of ["whole", "part", "looked"]) {
      await bench.put(name, { v: "2" });
      await bench.has("c", name, "2");
    }
    await bench.put("later");
    await bench.has("c", "absent", "false");
    await bench.putSecret("s", {});
    await bench.has("c", "secrets", "1");
    await bench.edit("c", { data: { whole: "drifted" } });
    await bench.has("c", "whole", "2");

    expect(bench.requests("c").map(({ query }) => query.get("fieldManager"))).toEqual(Array(7).fill("keelson-patch"));
  });

  test("templated sources of many targets share one watch, and a missing one blocks its own target alone", async (t) => {
    const bench = await newBench(t);
    const names = Array.from({ length: 25 }, (_, index) => `t${index}`);
    await Promise.all(names.map((name) => bench.put(name, { k: "old" }, { labels: { target: "y" } })));
    await bench.putSecret("t0-source", { v: "zero" });
    await bench.apply("p", {
      e: {
        targetObjectRef: { ...bench.ref("ConfigMap"), labelSelector: { matchLabels: { target: "y" } } },
        sourceObjectRefs: [
          {
            apiVersion: "v1",
            kind: "Secret",
            namespace: "{{ .metadata.namespace }}",
            name: "{{ .metadata.name }}-source",
          },
        ],
        patchTemplate: "data: {k: {{ (index . 1).data.v | b64dec }} }",
      },
    });

    const blocked = await bench.reaches("p", "SourceNotFound", ({ summary }) => summary.e.matched === 25);
    expect(blocked.summary.e).toEqual({ matched: 25, inSync: 1, failed: 24 });
    expect(conditionTypes(blocked)).toEqual(["Ready", "ReconcileSuccess"]);
    expect(Object.keys(blocked.patchStatuses.e)).toHaveLength(20);
    expect(blocked.patchStatuses.e[`${bench.namespace}/t1`]).toMatchObject([
      {
        type: "ReconcileError",
        status: "True",
        reason: "LastReconcileCycleFailed",
        message: `SourceNotFound: sourceObjectRefs[0]: Secret ${bench.namespace}/t1-source does not exist`,
      },
    ]);
    expect(bench.proxy.watches("/secrets").filter(({ open, status }) => open && status === 200)).toHaveLength(1);

    await Promise.all(names.map((name) => bench.putSecret(`${name}-source`, { v: name })));
    expect((await bench.reaches("p", "InSync")).patchStatuses).toBeUndefined();
    await admin.delete(Secret, { namespace: bench.namespace, name: "t3-source" });
    await bench.reaches("p", "SourceNotFound");
    expect(await bench.data("t3")).toEqual({ k: "t3" });
  });

  test("a late account, CRD, target and source are each reported, and then it converges", async (t) => {
    const bench = await newBench(t);
    const [target, source] = [await widgets(bench), await widgets(bench)];
    const account = { namespace: bench.namespace, name: "patcher" };
    await admin.delete(ServiceAccount, account);
    const patchTemplate = "spec: {copied: {{ (index . 1).spec.v }} }";
    await bench.apply("p", { e: { targetObjectRef: target.ref, sourceObjectRefs: [source.ref], patchTemplate } });

    expect(conditionTypes(await bench.reaches("p", "ServiceAccountNotFound"))).toEqual(["Ready", "ReconcileError"]);
    await until("the event", async () => (await eventsOf(bench.namespace, "p", "ProcessingError")).length);
    await admin.create(ServiceAccount, { metadata: account });
    const unserved = await bench.reaches("p", "KindNotFound");
    expect(Object.keys(unserved.patchStatuses.e)).toEqual(["reconciler"]);
    expect(conditionTypes(unserved)).toEqual(["Ready", "ReconcileSuccess"]);
    await target.install();
    await bench.reaches("p", "TargetNotFound");
    await admin.create(target.Widget, { metadata: target.metadata });
    expect((await bench.reaches("p", "KindNotFound")).message).toContain("sourceObjectRefs[0]");
    await source.install();
    await bench.reaches("p", "SourceNotFound");
    await admin.create(source.Widget, { metadata: source.metadata, spec: { v: 7 } });

    await bench.reaches("p", "InSync");
    expect((await admin.get(target.Widget, target.metadata)).spec).toEqual({ copied: 7 });
  });

  test("with all in sync, or failing as before, neither a restart nor a resync writes anything", async (t) => {
    const bench = await newBench(t, { timing: { resyncMs: 300 } });
    await Promise.all([bench.put("c"), bench.putSecret("s", {}), putDeployment(bench.namespace)]);
    const secret = { targetObjectRef: bench.ref("Secret", "s"), patchTemplate: "stringData: {k: v}" };
    const deployment = {
      targetObjectRef: bench.ref("Deployment", "web", "apps/v1"),
      patchTemplate: "spec: {template: {spec: {containers: [{name: side, image: side}]}}}",
    };
    const removal = bench.entry("c", "metadata: {annotations: {never: null}}");
    await bench.apply("good", { secret, deployment, removal }, { deletionPolicy: "Revert" });
    await bench.apply("bad", { missing: bench.entry("none", "{}"), broken: bench.entry("c", "{{") });
    await bench.reaches("good", "InSync");
    await bench.reaches("bad", "InvalidSpec", ({ summary }) => summary.missing.failed === 1);
    expect(bench.requests("c")).toEqual([]);
    await bench.operator.stop();
    bench.proxy.seen.length = 0;

    await bench.start();
    await until("several resyncs", () => ["s", "web", "none"].every((name) => bench.requests(name, "GET").length > 4));

    expect(bench.proxy.seen.filter(({ isWrite }) => isWrite)).toEqual([]);
  });

  test("a value that the server spells its own way is not sent again and again", async (t) => {
    const bench = await newBench(t, { timing: { resyncMs: 200 } });
    await putDeployment(bench.namespace);
    const patchTemplate = "spec: {template: {spec: {containers: [{name: web, resources: {requests: {cpu: 0.5}}}]}}}";
    await bench.apply("p", { e: { targetObjectRef: bench.ref("Deployment", "web", "apps/v1"), patchTemplate } });
    await bench.reaches("p", "InSync");
    await until("the rollout", async () => {
      const { metadata, status } = await admin.get(Deployment, { namespace: bench.namespace, name: "web" });
      return status.observedGeneration === 2 && metadata.annotations["deployment.kubernetes.io/revision"] === "2";
    });
    const reads = bench.requests("web", "GET").length;
    await until("many resyncs", () => bench.requests("web", "GET").length > reads + 15);

    const accepted = await bench.landed("web");
    const versions = accepted.map(({ body }) => JSON.parse(body).metadata.resourceVersion);
    expect(new Set(versions).size).toBe(versions.length);
    expect((await containersIn(bench.namespace))[0].resources).toEqual({ requests: { cpu: "500m" } });
    await bench.reaches("p", "InSync");
  });

  test("an unguarded append, a counter and a fresh hash write nothing; guarded ones write once", async (t) => {
    const bench = await newBench(t);
    await Promise.all([putDeployment(bench.namespace), bench.put("c", { n: "0" })]);
    const append = "- {op: add, path: /spec/template/spec/containers/0/args/-, value: --verbose}";
    const onWeb = (patchTemplate) => ({
      targetObjectRef: bench.ref("Deployment", "web", "apps/v1"),
      patchType: patchType.json,
      patchTemplate,
    });
    const hash = `data: {hash: '{{ htpasswd "u" "p" }}'}`;
    await bench.apply("p", {
      append: onWeb(append),
      hash: bench.entry("c", hash),
      counter: bench.entry("c", "data: {'n': '{{ add1 (index . 1).data.n }}'}", {
        sourceObjectRefs: [bench.ref("ConfigMap", "c")],
      }),
    });
    const { patchStatuses } = await bench.reaches(
      "p",
      "NotIdempotent",
      (now) => Object.keys(now.patchStatuses).length === 3,
    );
    expect(JSON.stringify(patchStatuses).match(/NotIdempotent: /g)).toHaveLength(3);
    expect([...bench.requests("web"), ...bench.requests("c")]).toEqual([]);

    await bench.apply("p", {
      append: onWeb(
        `{{ if not (has "--verbose" (index (index . 0).spec.template.spec.containers 0).args) }}\n${append}\n{{ end }}`,
      ),
      hash: bench.entry("c", `{{ if not (index . 0).data.hash }}${hash}{{ end }}`),
    });
    await bench.reaches("p", "InSync");
    await bench.settled();
    expect((await containersIn(bench.namespace))[0].args).toEqual(["serve", "--verbose"]);
    for (const name of ["web", "c"]) expect(await bench.landed(name)).toHaveLength(1);
  });

  test("entries on one target run in name order, and a false test or a finished removal is in sync", async (t) => {
    const bench = await newBench(t);
    await bench.put("c", { old: "a<b" });
    const json = (template) => bench.entry("c", template, { patchType: patchType.json });
    await bench.apply("p", {
      b: bench.entry("c", "data: {second: 'after {{ (index . 0).data.first }}'}", { patchType: patchType.merge }),
      a: json("[{op: test, path: /data/old, value: a<b}, {op: replace, path: /data/first, value: one}]"),
      c: json("[{op: remove, path: /data/old}]"),
      d: json("[{op: test, path: /data/first, value: other}, {op: add, path: /data/never, value: x}]"),
    });

    await bench.reaches("p", "InSync");
    expect(await bench.data("c")).toEqual({ first: "one", second: "after one" });
    expect(bench.requests("c")).toHaveLength(3);
  });

  test.for(Object.keys(patchType))(
    "%s: a change between the read and the write is not overwritten",
    async (type, t) => {
      const bench = await newBench(t);
      await bench.put("c", { from: "old" });
      const edit = { beforeAnswer: () => bench.edit("c", { data: { from: "new" } }) };
      bench.proxy.rule = (seen) => (seen === bench.requests("c", "GET")[0] ? edit : undefined);
      const value = "{{ (index . 0).data.from }}";
      const template = type === "json" ? `[{op: add, path: /data/to, value: ${value} }]` : `data: {to: ${value} }`;

      await bench.apply("p", { e: bench.entry("c", template, { patchType: patchType[type] }) });

      await bench.has("c", "to", "new");
      expect((await bench.landed("c")).map(({ body }) => body.includes("old"))).toEqual([false]);
    },
  );

  test("two Patches that disagree are Contested and slow down; deleting one heals the other", async (t) => {
    const bench = await newBench(t);
    await bench.put("c");
    for (const name of ["one", "two"]) await bench.apply(name, { e: bench.entry("c", `data: {k: ${name}}`) });

    const [one, two] = [await bench.reaches("one", "Contested"), await bench.reaches("two", "Contested")];
    expect(one.message).toContain(`Patch ${bench.namespace}/two`);
    expect(two.message).toContain(`Patch ${bench.namespace}/one`);
    await bench.settled();
    const landed = await bench.landed("c");
    const firstHold = landed.filter(({ atMs }) => atMs < landed[0].atMs + 29_000);
    expect(firstHold).toHaveLength(12);

    const [winner, loser] = (await bench.data("c")).k === "one" ? ["one", "two"] : ["two", "one"];
    await bench.delete(winner);
    await bench.reaches(loser, "InSync");
    expect(await bench.data("c")).toEqual({ k: loser });
  });

  test("a fight names the other field manager, and is over after a quiet interval", async (t) => {
    const bench = await newBench(t, {
      timing: { backoffRules: { windowMs: 600_000, firstHoldMs: 2500, longestHoldMs: 2500 } },
    });
    await bench.put("c");
    await bench.apply("p", { e: bench.entry("c", "data: {k: ours}") });
    for (let round = 0; round < 6; round += 1) {
      await bench.has("c", "k", "ours");
      await bench.edit("c", { data: { k: "theirs" } });
    }

    expect((await bench.reaches("p", "Contested")).message).toContain("field manager someone");
    await bench.reaches("p", "InSync");
    expect(await bench.data("c")).toEqual({ k: "ours" });
  });

  test("a patch that deselects its own target can be in a fight too", async (t) => {
    const bench = await newBench(t);
    await bench.put("c", {}, { labels: { todo: "y" } });
    const targetObjectRef = { ...bench.ref("ConfigMap"), labelSelector: { matchLabels: { todo: "y" } } };
    await bench.apply("p", {
      e: { targetObjectRef, patchTemplate: "{data: {k: ours}, metadata: {labels: {todo: null}}}" },
    });
    for (let round = 0; round < 6; round += 1) {
      await bench.has("c", "k", "ours");
      await bench.edit("c", { data: { k: "theirs" }, metadata: { labels: { todo: "y" } } });
    }

    expect((await bench.reaches("p", "Contested")).summary.e.failed).toBe(1);
  });

  test("a target that changes under every write is reported", async (t) => {
    const bench = await newBench(t);
    await bench.put("c");
    bench.proxy.rule = ({ method, path }) =>
      method === "PATCH" && path.endsWith("/c") ? { status: 409, body: status(409) } : undefined;
    await bench.apply("p", { e: bench.entry("c", "data: {k: v}") });

    expect((await bench.reaches("p", "Contested")).message).toContain("between each read and its write");
  });

  test("a source that changes many times is no fight, and the status is written at most once a second", async (t) => {
    const bench = await newBench(t);
    await bench.put("c");
    const sourceObjectRefs = [bench.ref("ConfigMap", "source")];
    await bench.apply("p", { e: bench.entry("c", "data: {k: v{{ (index . 1).data.k }} }", { sourceObjectRefs }) });
    for (let round = 0; round < 12; round += 1) {
      await admin.delete(ConfigMap, { namespace: bench.namespace, name: "source" });
      await bench.put("source", { k: `${round}` });
      await bench.has("c", "k", `v${round}`);
    }

    await bench.reaches("p", "InSync");
    const writes = await bench.landed("p/status");
    expect(writes.map(({ body }) => body).join()).not.toContain("Contested");
    expect(writes.slice(1).filter(({ atMs }, index) => atMs - writes[index].atMs < 1000)).toEqual([]);
  });

  test("a custom resource merges strategically by its list keys, with exact 64-bit integers", async (t) => {
    const bench = await newBench(t);
    const items = {
      type: "object",
      required: ["id"],
      properties: { id: { type: "string" }, size: { type: "integer" } },
    };
    const parts = { type: "array", items, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"] };
    const { Widget, install, ref, metadata } = await widgets(bench, { parts });
    await install();
    await admin.create(Widget, { metadata: { ...metadata, name: "source" }, spec: { big: 9007199254740993n } });
    await admin.create(Widget, { metadata, spec: { parts: [{ id: "a", size: 1 }, { id: "b" }], tags: ["x"] } });
    const source = { ...ref, name: "source" };
    const patchTemplate =
      "spec: {parts: [{id: b, size: {{ (index . 1).spec.big }} }], tags: [z], copy: {{ index . 2 | toJson }}, next: {{ add1 (index . 2) }} }";

    await bench.apply("p", {
      e: { targetObjectRef: ref, sourceObjectRefs: [source, { ...source, fieldPath: "$.spec.big" }], patchTemplate },
    });

    await bench.reaches("p", "InSync");
    expect((await admin.get(Widget, metadata)).spec).toEqual({
      parts: [
        { id: "a", size: 1 },
        { id: "b", size: 9007199254740993n },
      ],
      tags: ["z"],
      copy: 9007199254740993n,
      next: 9007199254740994n,
    });
  });

  test("an apply takes fields by force under its own manager, drops those it stops naming, and never creates", async (t) => {
    const bench = await newBench(t);
    const apply = (template) => bench.apply("p", { e: bench.entry("c", template, { patchType: patchType.apply }) });
    await apply("data: {taken: ours, extra: x}");
    await bench.reaches("p", "TargetNotFound");
    await bench.put("c", { taken: "theirs", kept: "theirs" });
    await bench.reaches("p", "InSync");
    await apply("data: {taken: ours}");
    await bench.reaches("p", "InSync");
    const { data, metadata } = await admin.get(ConfigMap, { namespace: bench.namespace, name: "c" });
    expect(data).toEqual({ taken: "ours", kept: "theirs" });
    expect(metadata.managedFields.map(({ manager }) => manager)).toContain(`keelson-patch/${bench.namespace}/p/e`);

    // The target goes between the dry run and the write, and the account may even create one.
    await grant(bench.namespace, "patcher", [{ group: "", resource: "configmaps", verbs: ["create"] }]);
    const deletions = [{ beforeAnswer: () => admin.delete(ConfigMap, metadata) }];
    bench.proxy.rule = ({ query }) => (query.has("dryRun") ? deletions.pop() : undefined);
    await apply("data: {taken: again}");
    await bench.reaches("p", "TargetNotFound");
    expect(await admin.get(ConfigMap, metadata)).toBeUndefined();
  });

  test("suspending stops writes, and deleting stops them for good and closes the watches", async (t) => {
    const bench = await newBench(t);
    await bench.put("c");
    const entries = { e: bench.entry("c", "data: {k: ours}") };
    await bench.apply("p", entries);
    await bench.reaches("p", "InSync");
    await bench.apply("p", entries, { suspend: true });
    await bench.reaches("p", "Suspended");
    await bench.edit("c", { data: { k: "theirs" } });
    await bench.settled();
    expect(await bench.data("c")).toEqual({ k: "theirs" });

    await bench.apply("p", entries);
    await bench.has("c", "k", "ours");
    await bench.delete("p");
    await until("the watches to close", () => !bench.proxy.seen.some(({ open, as }) => open && as));
    expect(await bench.data("c")).toEqual({ k: "ours" });
    await bench.edit("c", { data: { k: "theirs" } });
    await bench.settled();
    expect(await bench.data("c")).toEqual({ k: "theirs" });
  });

  test("a Patch left by patch-operator loses its stale status, keeps others' conditions, and deletes cleanly", async (t) => {
    const bench = await newBench(t);
    await bench.operator.stop();
    await bench.put("c");
    const manifest = bench.manifest("p", { e: bench.entry("c", "data: {k: v}") });
    const old = (type, reason) => ({
      type,
      reason,
      status: "True",
      message: "",
      lastTransitionTime: "2024-01-01T00:00:00Z",
    });
    const created = await admin.create(Patch, {
      ...manifest,
      metadata: { ...manifest.metadata, finalizers: ["patch-controller"] },
    });
    const conditions = [old("ReconcileError", "LastReconcileCycleFailed"), old("Audited", "Yes")];
    const patchStatuses = { e: { reconciler: [old("Initializing", "ReconcilerManagerRestarting")] } };
    await admin.update(Patch, { ...created, status: { conditions, patchStatuses } }, { subresource: "status" });

    await bench.start();
    const now = await bench.reaches("p", "InSync");
    expect(conditionTypes(now)).toEqual(["Audited", "Ready", "ReconcileSuccess"]);
    expect(now.patchStatuses).toBeUndefined();
    await bench.delete("p");
    await bench.gone("p");
  });

  test("a bad entry names its field, line and column, and fails alone", async (t) => {
    const bench = await newBench(t);
    await bench.put("c");
    await bench.apply("empty", {});
    await bench.apply("p", {
      good: bench.entry("c", "data: {k: v}"),
      syntax: bench.entry("c", "data:\n  k: {{ b64dce 1 }}"),
      clock: bench.entry("c", "data: {at: '{{ now }}'}"),
      render: bench.entry("c", 'data:\n\n  k: {{ fail "set a size" }}'),
      yaml: bench.entry("c", "data: [}"),
      list: bench.entry("c", "- op: add"),
      rename: bench.entry("c", "metadata: {name: other}"),
      rejected: bench.entry("c", "metadata: {labels: {k: 'not valid'}}"),
      nowhere: bench.entry("c", "{}", { sourceObjectRefs: [{ apiVersion: "v1", kind: "Secret", name: "s" }] }),
      lookup: bench.entry("c", '{{ lookup "v1" "Secret" "" "s" }}'),
      bare: {},
    });

    const { patchStatuses, summary } = await bench.reaches("p", "InvalidSpec", (now) => now.summary.good.inSync === 1);
    const messages = Object.entries(patchStatuses).map(([name, keys]) => [name, Object.values(keys)[0][0].message]);
    expect(Object.fromEntries(messages)).toEqual({
      syntax: expect.stringMatching(/^InvalidSpec: patchTemplate: line 2, column 9: .*b64dec/),
      clock: expect.stringMatching(/^InvalidSpec: patchTemplate: line 1, column 16: .*now.*inject/),
      render: expect.stringMatching(/^RenderFailed: patchTemplate: line 3, column 9: .*set a size/),
      yaml: expect.stringMatching(/^RenderFailed: the output of patchTemplate is not valid YAML: line 1/),
      list: expect.stringMatching(/^RenderFailed: .*json-patch/),
      rename: expect.stringMatching(/^PatchRejected: .*metadata\.name/),
      rejected: expect.stringMatching(
        /^PatchRejected: the server answered 422 Invalid \(metadata\.labels: FieldValueInvalid\)/,
      ),
      nowhere: "InvalidSpec: sourceObjectRefs[0].namespace is missing, and Secret is namespaced",
      lookup: expect.stringMatching(/^RenderFailed: .*line 1, column 4.*needs a namespace/),
      bare: "InvalidSpec: targetObjectRef.apiVersion is missing",
    });
    expect(summary.good).toEqual({ matched: 1, inSync: 1, failed: 0 });
    expect(await bench.data("c")).toEqual({ k: "v" });
    expect((await bench.reaches("empty", "InvalidSpec")).message).toContain("no entry");
  });

  test("a write that meets an outage lands later, with no new change to prompt it", async (t) => {
    const bench = await newBench(t);
    await bench.put("c");
    bench.proxy.rule = ({ method, path }) =>
      method === "PATCH" && path.endsWith("/c") ? { status: 503, body: status(503) } : undefined;
    await bench.apply("p", { e: bench.entry("c", "data: {k: v}") });
    await bench.reaches("p", "ApiUnavailable");

    bench.proxy.rule = () => undefined;
    await bench.reaches("p", "InSync");
    expect(await bench.data("c")).toEqual({ k: "v" });
  });
});
