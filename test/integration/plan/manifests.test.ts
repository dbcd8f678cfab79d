/** How a plan applies manifests, and what it takes for deleted. */
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { admin, helm, kind, kubectl, scratchFolder, unique } from "../../support/cluster/cluster.ts";
import { detailsOf, outline, PlanFixture, stepsOf } from "../../support/plan/fixture.ts";
import {
  account,
  asYaml,
  configMap,
  deployment,
  object,
  secret,
  widget,
  widgetCrd,
} from "../../support/plan/manifests.ts";

const text = { type: "string" };
const withMetadata = (one, metadata) => ({ ...one, metadata: { ...one.metadata, ...metadata } });
const claim = (name, more = {}) =>
  object("v1", "PersistentVolumeClaim", name, {
    spec: {
      accessModes: ["ReadWriteOnce"],
      resources: { requests: { storage: "1Gi" } },
      storageClassName: "",
      ...more,
    },
  });

async function chartOf(t, templates) {
  const chart = await scratchFolder(t);
  await mkdir(join(chart, "templates"));
  await writeFile(join(chart, "Chart.yaml"), "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
  for (const [name, content] of Object.entries(templates))
    await writeFile(join(chart, "templates", `${name}.yaml`), content);
  return chart;
}

describe.concurrent("keelson plan, for any manifests", () => {
  test.for([["--server-side=false"], ["--server-side"], ["--server-side", "--field-manager=argocd-controller"]])(
    "after kubectl apply with %j, it tells new, changed and unchanged objects and removed fields apart",
    async (flags, t) => {
      const f = await PlanFixture.create(t);
      const ports = [{ containerPort: 80 }];
      const web = (more) => deployment("web", { container: { ports, resources: { limits: { cpu: 0.5 } }, ...more } });
      const same = [secret("key", { a: "b" }), object("v1", "Service", "web", { spec: { ports: [{ port: 80 }] } })];
      await f.apply(
        [web({ env: [{ name: "A", value: "1" }] }), configMap("old", { a: "1", b: "2" }), ...same],
        ...flags,
      );
      await kubectl(["patch", "configmap", "old", "-n", f.namespace, "-p", '{"data":{"byHand":"1"}}']);

      const plan = await f.plan([web({ image: "app:2" }), configMap("old", { a: "9" }), configMap("new"), ...same]);

      expect(outline(plan)).toEqual(["Created ConfigMap new", "Changed ConfigMap old", "Changed Deployment web"]);
      expect(detailsOf(plan, "Changed")).toEqual([
        "~ data.a",
        "- data.b",
        "~ spec.template.spec.containers[name=app].image: app:1 → app:2",
        "- spec.template.spec.containers[name=app].env[name=A]",
      ]);
      expect(plan).toMatchObject({ verdict: "Safe", summary: "1 to create, 2 to change, 2 unchanged" });
    },
  );

  test("it says why the server refuses a manifest, with no value in it, and plans the others", async (t) => {
    const f = await PlanFixture.create(t);
    await f.apply([deployment("web"), { ...secret("fixed", { a: "first-value" }), immutable: true }]);
    const { spec } = deployment("other");

    const plan = await f.plan([
      { ...deployment("web"), spec },
      { ...secret("fixed", { a: "hunter2-value" }), immutable: true },
      deployment("typo", { container: { imagePullPolice: "hunter2-value" } }),
      object("v1", "Secret", "unencoded", { data: { a: "hunter2-value" } }),
      configMap("number", { port: 5432 }),
      configMap("label", {}, { a: "hunter2 value" }),
      withMetadata(configMap("lost"), { namespace: "no-such-namespace" }),
      object("example.com/v1", "Nothing", "kind"),
      configMap("fine"),
    ]);

    expect(
      Object.fromEntries(stepsOf(plan, "Refused").map(({ object, details }) => [object.name, details.join()])),
    ).toEqual({
      web: "spec.selector: Invalid value: field is immutable",
      fixed: expect.stringMatching(/^data: Forbidden: field is immutable/),
      typo: "spec.template.spec.containers[0].imagePullPolice: there is no such field",
      unencoded: "a value is not base64; plain text belongs in a Secret's stringData",
      number: "data: it must be of type string",
      label: expect.stringMatching(/^metadata.labels: Invalid .*: a valid label must be/),
      lost: 'namespaces "no-such-namespace" not found',
      kind: expect.stringContaining("serves no kind Nothing"),
    });
    expect([plan.verdict, outline(plan).at(-1)]).toEqual(["Unsafe", "Created ConfigMap fine"]);
    expect(JSON.stringify(plan)).not.toContain("hunter2");
  });

  test("a field that another manager owns is refused where the tool does not force", async (t) => {
    const f = await PlanFixture.create(t);
    await f.apply([configMap("shared", { a: "1", b: "1" })], "--server-side");
    await kubectl(["patch", "configmap", "shared", "-n", f.namespace, "-p", '{"data":{"a":"2"}}']);

    const plan = await f.plan([configMap("shared", { a: "1", b: "1" })]);

    expect(outline(plan)).toEqual(["Refused ConfigMap shared", "Changed ConfigMap shared"]);
    expect(detailsOf(plan, "Refused")).toEqual(['data.a: conflict with "kubectl-patch"']);
  });

  test("a namespace, a CRD and their objects count though all are new, and are validated", async (t) => {
    const f = await PlanFixture.create(t);
    const namespace = unique("keelson-test");
    const size = { type: "integer", minimum: 1, "x-kubernetes-validations": [{ rule: "self != 13" }] };
    const widgets = { good: { size: 1 }, small: { size: 0 }, unlucky: { size: 13 }, typo: { sise: 1 } };

    const plan = await f.plan(
      [
        ...Object.entries(widgets).map(([name, spec]) => widget(namespace, name, spec)),
        deployment("web"),
        deployment("typo", { container: { imagePullPolice: "Never" } }),
        widgetCrd(namespace, { size }),
        object("v1", "Namespace", namespace),
      ],
      { namespace },
    );

    expect(outline(plan)).toEqual([
      ...["Deployment typo", "Widget small", "Widget typo", "Widget unlucky"].map((one) => `Refused ${one}`),
      ...["CustomResourceDefinition widgets.example.com", "Deployment web", "Namespace", "Widget good"].map(
        (one) => `Created ${one}`,
      ),
    ]);
    expect(detailsOf(plan, "Refused").slice(1)).toEqual([
      "spec.size: it breaks the minimum of its schema",
      "spec.sise: there is no such field",
      "spec.size: it breaks a validation rule of its schema",
    ]);
  });

  test("a CRD that drops a field names the objects that lose it, and one that gains a field takes it at once", async (t) => {
    const f = await PlanFixture.create(t);
    const [crd, one] = [(fields) => widgetCrd(f.namespace, fields), (...args) => widget(f.namespace, ...args)];
    await f.apply([crd({ a: text, b: text }), one("full", { a: "1", b: "2" }), one("plain", { a: "1" })]);

    const [narrower, wider] = [
      await f.plan([crd({ a: text })]),
      await f.plan([one("plain", { c: "3" }), crd({ a: text, b: text, c: text })]),
    ];

    expect([narrower.verdict, wider.verdict]).toEqual(["Unsafe", "Safe"]);
    expect(stepsOf(narrower, "CrdFinding")).toMatchObject([
      {
        severity: "DataLoss",
        summary: expect.stringMatching(/spec.b.*field-removed.*1 object/),
        details: [`${f.namespace}/full: spec.b is pruned`],
      },
    ]);
    expect(stepsOf(wider, "Changed").at(-1).details).toEqual(["- spec.a", "+ spec.c"]);
  });

  test("what only the base has is deleted, unless its tool keeps it or it is gone already", async (t) => {
    const f = await PlanFixture.create(t);
    const annotations = { "argocd.argoproj.io/sync-options": "Prune=false" };
    const kept = withMetadata(configMap("kept"), { annotations });
    await f.apply([kept], "--server-side", "--field-manager=argocd-controller");
    const notArgos = withMetadata(configMap("by-kubectl"), { annotations });
    await f.apply([configMap("stays"), notArgos]);

    const plan = await f.plan([configMap("stays")], {
      base: [configMap("stays"), configMap("absent"), kept, notArgos],
    });

    expect([plan.verdict, ...outline(plan)]).toEqual(["Safe", "Deleted ConfigMap by-kubectl", "Kept ConfigMap kept"]);
  });

  test("a deleted namespace or CRD loses the objects that the change does not delete by name", async (t) => {
    const f = await PlanFixture.create(t);
    const [namespace, crd] = [object("v1", "Namespace", f.namespace), widgetCrd(f.namespace, {})];
    const [listed, forgotten] = [widget(f.namespace, "listed", {}), widget(f.namespace, "forgotten", {})];
    await f.apply([crd, listed, forgotten, secret("by-hand", { a: "b" }), deployment("web")]);
    const lost = async (base) =>
      detailsOf(await f.plan([], { base }), "ObjectsLost").map((one) => one.replace(/ \S+\//, " "));

    expect(await lost([crd, listed])).toEqual(["- Widget forgotten"]);
    expect(await lost([crd, listed, forgotten])).toEqual([]);
    expect((await lost([namespace, listed, deployment("web")])).sort()).toEqual([
      "- Secret by-hand",
      "- Widget forgotten",
    ]);
  });

  test("a claim's data is lost when it is pruned, goes with its owner or is scaled away, unless its volume is retained", async (t) => {
    const f = await PlanFixture.create(t);
    const volume = (name, persistentVolumeReclaimPolicy) =>
      object("v1", "PersistentVolume", `${f.namespace}-${name}`, {
        spec: {
          accessModes: ["ReadWriteOnce"],
          capacity: { storage: "1Gi" },
          hostPath: { path: "/none" },
          persistentVolumeReclaimPolicy,
        },
      });
    const bound = (name) => claim(name, { volumeName: `${f.namespace}-${name}` });
    const db = (replicas) => {
      const { spec } = deployment("db", { replicas });
      const more = {
        volumeClaimTemplates: [claim("data")],
        persistentVolumeClaimRetentionPolicy: { whenScaled: "Delete" },
      };
      return object("apps/v1", "StatefulSet", "db", { spec: { ...spec, ...more } });
    };
    await f.apply([configMap("owner")]);
    const { uid } = (await admin.get(kind("v1", "ConfigMap"), { namespace: f.namespace, name: "owner" })).metadata;
    const owned = withMetadata(bound("owned"), {
      ownerReferences: [{ apiVersion: "v1", kind: "ConfigMap", name: "owner", uid }],
    });
    const deleting = ["lost", "owned", "data-db-0", "data-db-1"].map((name) => volume(name, "Delete"));
    const claims = [
      ...["lost", "retained", "data-db-0", "data-db-1"].map(bound),
      owned,
      claim("unbound", { storageClassName: "none" }),
    ];
    await f.apply([...deleting, volume("retained", "Retain"), ...claims, db(2)]);

    const plan = await f.plan([db(1)], {
      base: [bound("lost"), bound("retained"), claim("unbound"), configMap("owner")],
    });

    const names = (reason) =>
      stepsOf(plan, reason)
        .map(({ object }) => object.name)
        .sort();
    expect([names("VolumeDeleted"), names("VolumeRetained")]).toEqual([["data-db-1", "lost", "owned"], ["retained"]]);
  });

  test("the output of helm template is compared with its release: hooks run again, and what is gone is deleted", async (t) => {
    const f = await PlanFixture.create(t);
    const hook = (name, phases) => withMetadata(configMap(name), { annotations: { "helm.sh/hook": phases } });
    const templates = {
      always: asYaml([configMap("{{ .Release.Name }}")]),
      optional: `{{ if .Values.all }}\n${asYaml([configMap("optional"), widgetCrd(f.namespace, {})])}{{ end }}`,
      hooks: asYaml([hook("each", "pre-install,pre-upgrade"), hook("first", "post-install"), hook("test", "test")]),
    };
    const chart = await chartOf(t, templates);
    await helm(["install", "shop", chart, "-n", f.namespace, "--set=all=true"]);
    await f.apply([widget(f.namespace, "precious", {})]);
    const planned = async (...args) => f.plan(await helm(["template", ...args, chart, "-n", f.namespace]));

    expect(outline(await planned("shop", "--set=all=true"))).toEqual(["Recreated ConfigMap each"]);
    expect(outline(await planned("shop"))).toEqual([
      "Deleted CustomResourceDefinition widgets.example.com",
      "  ObjectsLost CustomResourceDefinition widgets.example.com",
      "Recreated ConfigMap each",
      "Deleted ConfigMap optional",
    ]);
    for (const mistake of [
      ["shop", "--show-only=templates/always.yaml"],
      ["other-name", "--no-hooks"],
    ]) {
      const plan = await planned(...mistake);
      expect([plan.verdict, stepsOf(plan, "Deleted")]).toEqual(["Unverified", []]);
      expect(detailsOf(plan, "NotChecked")).toEqual([expect.stringMatching(/Release \S+\/shop .* add --release$/)]);
    }
  });

  test("an object of another release, or of none, is refused, and that release loses nothing", async (t) => {
    const f = await PlanFixture.create(t);
    const labelled = (name) => configMap(name, {}, { "app.kubernetes.io/instance": "{{ .Release.Name }}" });
    const chart = await chartOf(t, {
      own: asYaml([labelled("{{ .Release.Name }}")]),
      fixed: asYaml([labelled("{{ .Values.name }}")]),
    });
    await helm(["install", "one", chart, "-n", f.namespace, "--set=name=fixed"]);
    await f.apply([configMap("by-hand")]);
    const planned = async (release, name) =>
      f.plan(await helm(["template", release, chart, "-n", f.namespace, `--set=name=${name}`]));

    const [second, upgrade] = [await planned("two", "fixed"), await planned("one", "by-hand")];

    expect([stepsOf(second, "Deleted"), stepsOf(second, "Refused").map(({ object }) => object.name)]).toEqual([
      [],
      ["fixed"],
    ]);
    expect(outline(upgrade)).toEqual([
      "Changed ConfigMap by-hand",
      "  Refused ConfigMap by-hand",
      "Deleted ConfigMap fixed",
    ]);
    const rendered = await helm(["template", "one", chart, "-n", f.namespace, "--set=name=by-hand"]);
    expect(outline(await f.plan(rendered, { base: [configMap("one"), configMap("fixed")] }))).toEqual(outline(upgrade));
  });

  test("what it cannot read or foresee is unverified: an encrypted manifest, and another operator's finalizer", async (t) => {
    const f = await PlanFixture.create(t);
    const database = withMetadata(widget(f.namespace, "database", {}), { finalizers: ["example.com/drop"] });
    await f.apply([widgetCrd(f.namespace, {}), database, secret("key", { a: "1" })]);
    const encrypted = { ...secret("key", { a: "ENC[AES256_GCM]" }), sops: {} };

    const plan = await f.plan([encrypted], { base: [encrypted, database] });

    expect([plan.verdict, ...outline(plan)]).toEqual([
      "Unverified",
      "NotChecked",
      "Deleted Widget database",
      "  Unforeseeable Widget database",
    ]);
  });

  test("a manifest that cannot be merged is refused", async (t) => {
    const f = await PlanFixture.create(t);
    await f.apply([deployment("web", { container: { env: [{ name: "A" }] } })]);

    const plan = await f.plan([deployment("web", { container: { env: [{ value: "hunter2" }] } })]);

    expect([plan.verdict, ...outline(plan)]).toEqual(["Unsafe", "Refused Deployment web"]);
    expect(JSON.stringify(plan)).not.toContain("hunter2");
  });

  test("a right that the caller lacks is listed, and is neither a refusal nor an absence of effects", async (t) => {
    const f = await PlanFixture.create(t);
    await f.apply([configMap("seen", { a: "1" }), secret("unseen", { a: "1" }), ...account("writer", f.namespace)]);
    const as = await f.caller([{ group: "", resource: "configmaps", verbs: ["get"] }]);

    const plan = await f.plan([configMap("seen", { a: "2" }), secret("unseen", { a: "2" })], { as });

    expect([plan.verdict, ...outline(plan)]).toEqual(["Unverified", "NotChecked", "Changed ConfigMap seen"]);
    expect(detailsOf(plan, "NotChecked")).toEqual([
      `You may not get secrets in namespace ${f.namespace}`,
      "You may not list operators.dcontroller.io",
      "You may not list patches.redhatcop.redhat.io in all namespaces",
      `You may not list patches.redhatcop.redhat.io in namespace ${f.namespace}`,
      `You may not patch configmaps in namespace ${f.namespace}`,
    ]);
  });
});
