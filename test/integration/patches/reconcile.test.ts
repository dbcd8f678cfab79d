import { afterAll, describe, expect, test } from "vitest";
import { ConfigMap, Deployment, Secret, ServiceAccount } from "../../../src/kube/objects/kinds.ts";
import { until } from "../../../tools/common/wait.ts";
import { installChartRbac } from "../../support/cluster/chart-rbac.ts";
import { admin, eventsOf, grant } from "../../support/cluster/cluster.ts";
import { status } from "../../support/cluster/fault-proxy.ts";
import { PatchFixture, patchType, readWrite } from "../../support/patches/fixture.ts";
import { newWidgetKind } from "../../support/runtime/runtime.ts";

const release = await installChartRbac(afterAll);
const newFixture = (t, options?) => PatchFixture.create(t, release, options);
const conditionTypes = ({ conditions }) => conditions.map(({ type }) => type).sort();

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

async function widgets(fixture, specFields?) {
  const made = newWidgetKind(specFields);
  const group = made.Widget.apiVersion.split("/")[0];
  await grant(fixture.namespace, "patcher", [{ group, resource: "widgets", verbs: readWrite }]);
  return {
    ...made,
    ref: fixture.ref("Widget", "w", made.Widget.apiVersion),
    metadata: { namespace: fixture.namespace, name: "w" },
  };
}

describe.concurrent("reconciling targets", () => {
  // Polling and resyncs are minutes away and nothing has failed, so only a watch can bring these about.
  test("drift, and changes to a source, a fieldPath value and looked-up objects, are repaired", async (t) => {
    const fixture = await newFixture(t);
    for (const name of ["whole", "part", "looked", "c"]) await fixture.put(name, { v: "1" });
    const template = `data:
      whole: "{{ (index . 1).data.v }}"
      part: "{{ index . 2 }}"
      looked: "{{ (lookup "v1" "ConfigMap" "${fixture.namespace}" "looked").data.v }}"
      absent: "{{ (lookup "v1" "ConfigMap" "${fixture.namespace}" "later") | empty }}"
      secrets: "{{ len (lookup "v1" "Secret" "${fixture.namespace}" "").items }}"`;
    const sourceObjectRefs = [
      fixture.ref("ConfigMap", "whole"),
      { ...fixture.ref("ConfigMap", "part"), fieldPath: ".data.v" },
    ];
    await fixture.apply("p", { e: fixture.entry("c", template, { sourceObjectRefs }) });
    const first = await fixture.waitForReason("p", "InSync");
    expect(await fixture.data("c")).toEqual({
      v: "1",
      whole: "1",
      part: "1",
      looked: "1",
      absent: "true",
      secrets: "0",
    });
    expect(first.conditions).toMatchObject([
      { type: "Ready", status: "True" },
      { type: "ReconcileSuccess", status: "True", reason: "LastReconcileCycleSucceded" },
    ]);
    expect(first.patchStatuses).toBeUndefined();

    for (const name of ["whole", "part", "looked"]) {
      await fixture.put(name, { v: "2" });
      await fixture.waitForData("c", name, "2");
    }
    await fixture.put("later");
    await fixture.waitForData("c", "absent", "false");
    await fixture.putSecret("s", {});
    await fixture.waitForData("c", "secrets", "1");
    await fixture.edit("c", { data: { whole: "drifted" } });
    await fixture.waitForData("c", "whole", "2");

    expect(fixture.requests("c").map(({ query }) => query.get("fieldManager"))).toEqual(Array(7).fill("keelson-patch"));
  });

  test("templated sources of many targets share one watch, and a missing one blocks its own target alone", async (t) => {
    const fixture = await newFixture(t);
    const names = Array.from({ length: 25 }, (_, index) => `t${index}`);
    await Promise.all(names.map((name) => fixture.put(name, { k: "old" }, { labels: { target: "y" } })));
    await fixture.putSecret("t0-source", { v: "zero" });
    await fixture.apply("p", {
      e: {
        targetObjectRef: { ...fixture.ref("ConfigMap"), labelSelector: { matchLabels: { target: "y" } } },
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

    const blocked = await fixture.waitForReason("p", "SourceNotFound", ({ summary }) => summary.e.matched === 25);
    expect(blocked.summary.e).toEqual({ matched: 25, inSync: 1, failed: 24 });
    expect(conditionTypes(blocked)).toEqual(["Ready", "ReconcileSuccess"]);
    expect(Object.keys(blocked.patchStatuses.e)).toHaveLength(20);
    expect(blocked.patchStatuses.e[`${fixture.namespace}/t1`]).toMatchObject([
      {
        type: "ReconcileError",
        status: "True",
        reason: "LastReconcileCycleFailed",
        message: `SourceNotFound: sourceObjectRefs[0]: Secret ${fixture.namespace}/t1-source does not exist`,
      },
    ]);
    expect(fixture.proxy.watches("/secrets").filter(({ open, status }) => open && status === 200)).toHaveLength(1);

    await Promise.all(names.map((name) => fixture.putSecret(`${name}-source`, { v: name })));
    expect((await fixture.waitForReason("p", "InSync")).patchStatuses).toBeUndefined();
    await admin.delete(Secret, { namespace: fixture.namespace, name: "t3-source" });
    await fixture.waitForReason("p", "SourceNotFound");
    expect(await fixture.data("t3")).toEqual({ k: "t3" });
  });

  test("a late account, CRD, target and source are each reported, and then it converges", async (t) => {
    const fixture = await newFixture(t);
    const [target, source] = [await widgets(fixture), await widgets(fixture)];
    const account = { namespace: fixture.namespace, name: "patcher" };
    await admin.delete(ServiceAccount, account);
    const patchTemplate = "spec: {copied: {{ (index . 1).spec.v }} }";
    await fixture.apply("p", { e: { targetObjectRef: target.ref, sourceObjectRefs: [source.ref], patchTemplate } });

    expect(conditionTypes(await fixture.waitForReason("p", "ServiceAccountNotFound"))).toEqual([
      "Ready",
      "ReconcileError",
    ]);
    await until("the event", async () => (await eventsOf(fixture.namespace, "p", "ProcessingError")).length);
    await admin.create(ServiceAccount, { metadata: account });
    const unserved = await fixture.waitForReason("p", "KindNotFound");
    expect(Object.keys(unserved.patchStatuses.e)).toEqual(["reconciler"]);
    expect(conditionTypes(unserved)).toEqual(["Ready", "ReconcileSuccess"]);
    await target.install();
    await fixture.waitForReason("p", "TargetNotFound");
    await admin.create(target.Widget, { metadata: target.metadata });
    expect((await fixture.waitForReason("p", "KindNotFound")).message).toContain("sourceObjectRefs[0]");
    await source.install();
    await fixture.waitForReason("p", "SourceNotFound");
    await admin.create(source.Widget, { metadata: source.metadata, spec: { v: 7 } });

    await fixture.waitForReason("p", "InSync");
    expect((await admin.get(target.Widget, target.metadata)).spec).toEqual({ copied: 7 });
  });

  test("with all in sync, or failing as before, neither a restart nor a resync writes anything", async (t) => {
    const fixture = await newFixture(t, { timing: { resyncMs: 300 } });
    await Promise.all([fixture.put("c"), fixture.putSecret("s", {}), putDeployment(fixture.namespace)]);
    const secret = { targetObjectRef: fixture.ref("Secret", "s"), patchTemplate: "stringData: {k: v}" };
    const deployment = {
      targetObjectRef: fixture.ref("Deployment", "web", "apps/v1"),
      patchTemplate: "spec: {template: {spec: {containers: [{name: side, image: side}]}}}",
    };
    const removal = fixture.entry("c", "metadata: {annotations: {never: null}}");
    await fixture.apply("good", { secret, deployment, removal }, { deletionPolicy: "Revert" });
    await fixture.apply("bad", { missing: fixture.entry("none", "{}"), broken: fixture.entry("c", "{{") });
    await fixture.waitForReason("good", "InSync");
    await fixture.waitForReason("bad", "InvalidSpec", ({ summary }) => summary.missing.failed === 1);
    expect(fixture.requests("c")).toEqual([]);
    await fixture.operator.stop();
    fixture.proxy.seen.length = 0;

    await fixture.start();
    await until("several resyncs", () =>
      ["s", "web", "none"].every((name) => fixture.requests(name, "GET").length > 4),
    );

    expect(fixture.proxy.seen.filter(({ isWrite }) => isWrite)).toEqual([]);
  });

  test("a value that the server normalises is not sent again and again", async (t) => {
    const fixture = await newFixture(t, { timing: { resyncMs: 200 } });
    await putDeployment(fixture.namespace);
    const patchTemplate = "spec: {template: {spec: {containers: [{name: web, resources: {requests: {cpu: 0.5}}}]}}}";
    await fixture.apply("p", { e: { targetObjectRef: fixture.ref("Deployment", "web", "apps/v1"), patchTemplate } });
    await fixture.waitForReason("p", "InSync");
    await until("the rollout", async () => {
      const { metadata, status } = await admin.get(Deployment, { namespace: fixture.namespace, name: "web" });
      return status.observedGeneration === 2 && metadata.annotations["deployment.kubernetes.io/revision"] === "2";
    });
    const reads = fixture.requests("web", "GET").length;
    await until("many resyncs", () => fixture.requests("web", "GET").length > reads + 15);

    const accepted = await fixture.acceptedWrites("web");
    const versions = accepted.map(({ body }) => JSON.parse(body).metadata.resourceVersion);
    expect(new Set(versions).size).toBe(versions.length);
    expect((await containersIn(fixture.namespace))[0].resources).toEqual({ requests: { cpu: "500m" } });
    await fixture.waitForReason("p", "InSync");
  });

  test("an unguarded append, a counter and a fresh hash write nothing; guarded ones write once", async (t) => {
    const fixture = await newFixture(t);
    await Promise.all([putDeployment(fixture.namespace), fixture.put("c", { n: "0" })]);
    const append = "- {op: add, path: /spec/template/spec/containers/0/args/-, value: --verbose}";
    const onWeb = (patchTemplate) => ({
      targetObjectRef: fixture.ref("Deployment", "web", "apps/v1"),
      patchType: patchType.json,
      patchTemplate,
    });
    const hash = `data: {hash: '{{ htpasswd "u" "p" }}'}`;
    await fixture.apply("p", {
      append: onWeb(append),
      hash: fixture.entry("c", hash),
      counter: fixture.entry("c", "data: {'n': '{{ add1 (index . 1).data.n }}'}", {
        sourceObjectRefs: [fixture.ref("ConfigMap", "c")],
      }),
    });
    const { patchStatuses } = await fixture.waitForReason(
      "p",
      "NotIdempotent",
      (now) => Object.keys(now.patchStatuses).length === 3,
    );
    expect(JSON.stringify(patchStatuses).match(/NotIdempotent: /g)).toHaveLength(3);
    expect([...fixture.requests("web"), ...fixture.requests("c")]).toEqual([]);

    await fixture.apply("p", {
      append: onWeb(
        `{{ if not (has "--verbose" (index (index . 0).spec.template.spec.containers 0).args) }}\n${append}\n{{ end }}`,
      ),
      hash: fixture.entry("c", `{{ if not (index . 0).data.hash }}${hash}{{ end }}`),
    });
    await fixture.waitForReason("p", "InSync");
    await fixture.waitForIdle();
    expect((await containersIn(fixture.namespace))[0].args).toEqual(["serve", "--verbose"]);
    for (const name of ["web", "c"]) expect(await fixture.acceptedWrites(name)).toHaveLength(1);
  });

  test("entries on one target run in name order, and a false test or a finished removal is in sync", async (t) => {
    const fixture = await newFixture(t);
    await fixture.put("c", { old: "a<b" });
    const json = (template) => fixture.entry("c", template, { patchType: patchType.json });
    await fixture.apply("p", {
      b: fixture.entry("c", "data: {second: 'after {{ (index . 0).data.first }}'}", { patchType: patchType.merge }),
      a: json("[{op: test, path: /data/old, value: a<b}, {op: replace, path: /data/first, value: one}]"),
      c: json("[{op: remove, path: /data/old}]"),
      d: json("[{op: test, path: /data/first, value: other}, {op: add, path: /data/never, value: x}]"),
    });

    await fixture.waitForReason("p", "InSync");
    expect(await fixture.data("c")).toEqual({ first: "one", second: "after one" });
    expect(fixture.requests("c")).toHaveLength(3);
  });

  test.for(Object.keys(patchType))(
    "%s: a change between the read and the write is not overwritten",
    async (type, t) => {
      const fixture = await newFixture(t);
      await fixture.put("c", { from: "old" });
      const edit = { beforeAnswer: () => fixture.edit("c", { data: { from: "new" } }) };
      fixture.proxy.rule = (seen) => (seen === fixture.requests("c", "GET")[0] ? edit : undefined);
      const value = "{{ (index . 0).data.from }}";
      const template = type === "json" ? `[{op: add, path: /data/to, value: ${value} }]` : `data: {to: ${value} }`;

      await fixture.apply("p", { e: fixture.entry("c", template, { patchType: patchType[type] }) });

      await fixture.waitForData("c", "to", "new");
      expect((await fixture.acceptedWrites("c")).map(({ body }) => body.includes("old"))).toEqual([false]);
    },
  );

  test("a custom resource merges strategically by its list keys, with exact 64-bit integers", async (t) => {
    const fixture = await newFixture(t);
    const items = {
      type: "object",
      required: ["id"],
      properties: { id: { type: "string" }, size: { type: "integer" } },
    };
    const parts = { type: "array", items, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"] };
    const { Widget, install, ref, metadata } = await widgets(fixture, { parts });
    await install();
    await admin.create(Widget, { metadata: { ...metadata, name: "source" }, spec: { big: 9007199254740993n } });
    await admin.create(Widget, { metadata, spec: { parts: [{ id: "a", size: 1 }, { id: "b" }], tags: ["x"] } });
    const source = { ...ref, name: "source" };
    const patchTemplate =
      "spec: {parts: [{id: b, size: {{ (index . 1).spec.big }} }], tags: [z], copy: {{ index . 2 | toJson }}, next: {{ add1 (index . 2) }} }";

    await fixture.apply("p", {
      e: { targetObjectRef: ref, sourceObjectRefs: [source, { ...source, fieldPath: "$.spec.big" }], patchTemplate },
    });

    await fixture.waitForReason("p", "InSync");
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
    const fixture = await newFixture(t);
    const apply = (template) => fixture.apply("p", { e: fixture.entry("c", template, { patchType: patchType.apply }) });
    await apply("data: {taken: ours, extra: x}");
    await fixture.waitForReason("p", "TargetNotFound");
    await fixture.put("c", { taken: "theirs", kept: "theirs" });
    await fixture.waitForReason("p", "InSync");
    await apply("data: {taken: ours}");
    await fixture.waitForReason("p", "InSync");
    const { data, metadata } = await admin.get(ConfigMap, { namespace: fixture.namespace, name: "c" });
    expect(data).toEqual({ taken: "ours", kept: "theirs" });
    expect(metadata.managedFields.map(({ manager }) => manager)).toContain(`keelson-patch/${fixture.namespace}/p/e`);

    // The target goes between the dry run and the write, and the account may even create one.
    await grant(fixture.namespace, "patcher", [{ group: "", resource: "configmaps", verbs: ["create"] }]);
    const deletions = [{ beforeAnswer: () => admin.delete(ConfigMap, metadata) }];
    fixture.proxy.rule = ({ query }) => (query.has("dryRun") ? deletions.pop() : undefined);
    await apply("data: {taken: again}");
    await fixture.waitForReason("p", "TargetNotFound");
    expect(await admin.get(ConfigMap, metadata)).toBeUndefined();
  });

  test("a write that fails in an outage is retried without a new event", async (t) => {
    const fixture = await newFixture(t);
    await fixture.put("c");
    fixture.proxy.rule = ({ method, path }) =>
      method === "PATCH" && path.endsWith("/c") ? { status: 503, body: status(503) } : undefined;
    await fixture.apply("p", { e: fixture.entry("c", "data: {k: v}") });
    await fixture.waitForReason("p", "ApiUnavailable");

    fixture.proxy.rule = () => undefined;
    await fixture.waitForReason("p", "InSync");
    expect(await fixture.data("c")).toEqual({ k: "v" });
  });
});
