import { afterAll, describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { ConfigMap, Deployment, Secret } from "../../../src/kube/objects/kinds.ts";
import { installChartRbac } from "../../support/cluster/chart-rbac.ts";
import { admin, cli, grant, kind, newNamespace, unique } from "../../support/cluster/cluster.ts";
import { PatchFixture, patchType, readWrite } from "../../support/patches/fixture.ts";

const release = await installChartRbac(afterAll);
const newFixture = (t, options?) => PatchFixture.create(t, release, options);
const asInput = (...objects) => objects.map((object) => JSON.stringify(object)).join("\n---\n");
const command = (name, ...objects) => cli(["patch", name, "-f", "-"], asInput(...objects));
const documents = (text) => parseAllDocuments(text).map((document) => document.toJS());
const messagesOf = ({ patchStatuses = {} }) =>
  Object.fromEntries(Object.entries(patchStatuses).map(([name, keys]) => [name, Object.values(keys)[0][0].message]));
const patchOf = (patches, more = {}) => ({
  apiVersion: "redhatcop.redhat.io/v1alpha1",
  kind: "Patch",
  metadata: { name: "p" },
  spec: { patches, ...more },
});
const apply = { patchType: patchType.apply };

describe.concurrent("a value from a Secret", () => {
  test("goes to another namespace only if the entry names it, or says *", async (t) => {
    const fixture = await newFixture(t, { rules: [] });
    const [{ namespace }, other, name] = [fixture, await newNamespace(t), unique("db")];
    const rules = ["configmaps", "secrets", "namespaces"].map((resource) => ({
      group: "",
      resource,
      verbs: readWrite,
    }));
    await grant(undefined, "patcher", rules, namespace);
    await fixture.putSecret("master", { k: "prod" });
    await admin.create(Secret, { metadata: { namespace: other, name: "master" }, data: { k: btoa("own") } });
    for (const where of [namespace, other])
      await admin.create(ConfigMap, { metadata: { namespace: where, name, labels: { [name]: "y" } } });
    await admin.patch(kind("v1", "Namespace"), { name: other }, "merge", { metadata: { labels: { [name]: "y" } } });
    const master = { ...fixture.ref("Secret", "master"), fieldPath: ".data.k" };
    const lookup = `(lookup "v1" "Secret" "${namespace}" "master")`;
    const labelSelector = { matchLabels: { [name]: "y" } };
    const entries = Object.fromEntries(
      Object.entries({
        source: [{ name }, "index . 1", master],
        selector: [{ labelSelector }, "index . 1", master],
        lookup: [{ name }, `${lookup}.data.k`],
        list: [{ name }, `(first (lookup "v1" "Secret" "${namespace}" "").items).data.k`],
        naming: [{ name }, "(index . 1).kind", fixture.ref("ConfigMap", `{{ if ${lookup} }}${name}{{ end }}`)],
        unnamed: [{ kind: "Namespace", labelSelector }, "index . 1", master],
        cluster: [{ kind: "Namespace", name: other }, "index . 1", master],
        named: [{ name, namespace: other }, "index . 1", master],
        every: [{ name, namespace: "*" }, "index . 1", master],
        own: [{ name }, "index . 1", { ...master, namespace: "{{ .metadata.namespace }}" }],
      }).map(([key, [target, value, ...sourceObjectRefs]]) => [
        key,
        {
          targetObjectRef: { apiVersion: "v1", kind: "ConfigMap", ...target },
          sourceObjectRefs,
          patchTemplate: `metadata: {annotations: {${key}: {{ ${value} }} }}`,
        },
      ]),
    );
    const refused = ["list", "lookup", "naming", "selector", "source", "unnamed"];

    const { stderr } = await command("diff", fixture.manifest("p", entries));
    await fixture.apply("p", entries);
    const now = await fixture.waitForReason("p", "InvalidSpec", ({ summary }) =>
      Object.entries(summary).every(
        ([key, { matched }]) => matched === (["unnamed", "cluster", "named"].includes(key) ? 1 : 2),
      ),
    );

    const annotations = async (type, ref) => (await admin.get(kind("v1", type), ref)).metadata.annotations;
    const [prod, own] = [btoa("prod"), btoa("own")];
    expect(await annotations("ConfigMap", { namespace: other, name })).toEqual({ named: prod, every: prod, own });
    expect(await annotations("Namespace", { name: other })).toEqual({ cluster: prod });
    expect(await annotations("ConfigMap", { namespace, name })).toMatchObject({ source: prod, lookup: prod });
    expect(Object.keys(now.patchStatuses).sort()).toEqual(refused);
    expect(now.message).toContain('namespace: "*"');
    expect([...stderr.matchAll(/entry (\w+),/g)].map(([, key]) => key).sort()).toEqual(refused);
  });

  test("is treated alike by render, and rbac gives the account default no access to it", async () => {
    const entry = (namespace) => ({
      targetObjectRef: { apiVersion: "v1", kind: "ConfigMap", name: "c", namespace },
      patchTemplate: 'data: {k: {{ (lookup "v1" "Secret" "a" "s").data.k }} }',
    });
    const files = [
      { apiVersion: "v1", kind: "Secret", metadata: { namespace: "a", name: "s" }, data: { k: "eA==" } },
      { apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: "b", name: "c" } },
    ];
    const [forgotten, every, byDefault, byOwn] = await Promise.all([
      command("render", patchOf({ e: entry(undefined) }), ...files),
      command("render", patchOf({ e: entry("*") }), ...files),
      command("rbac", patchOf({ e: entry("b") })),
      command("rbac", patchOf({ e: entry("*") }, { serviceAccountRef: { name: "own" } })),
    ]);

    expect(forgotten).toMatchObject({ code: 2, stdout: "" });
    expect(documents(every.stdout)[0].data).toEqual({ k: "eA==" });
    expect(byDefault).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining("serviceAccountRef") });
    expect(documents(byOwn.stdout).map(({ metadata }) => metadata.namespace)).toEqual([undefined, undefined, "a", "a"]);
  });
});

describe.concurrent("a template's output", () => {
  test("deletes only by a null that is written out", async (t) => {
    const fixture = await newFixture(t);
    const metadata = { annotations: { a: "kept" }, labels: { l: "kept" }, finalizers: ["test.keelson.dev/kept"] };
    await fixture.put("c", { k: "kept", word: "null", tilde: "x", spelt: "x" }, metadata);
    const nothing = "{{ if false }}x: x{{ end }}";
    const merge = { patchType: patchType.merge };
    await fixture.apply("p", {
      block: fixture.entry("c", `metadata:\n  annotations:\n    ${nothing}\ndata: {added: x}`),
      flow: fixture.entry("c", `{metadata: {labels: ${nothing} }, data: {k}}`, merge),
      item: fixture.entry("c", `metadata:\n  finalizers:\n  - ${nothing}`, merge),
      applied: fixture.entry("c", `metadata:\n  labels:\n    ${nothing}`, apply),
      operation: fixture.entry("c", `[{op: replace, path: /metadata/annotations, value: ${nothing} }]`, {
        patchType: patchType.json,
      }),
      copy: fixture.entry("c", "[{op: copy, from: /metadata/lables, path: /metadata/annotations}]", {
        patchType: patchType.json,
      }),
      toYaml: fixture.entry("c", "metadata:\n  annotations: {{ toYaml (index . 0).absent | nindent 4 }}"),
      word: fixture.entry("c", "data: {k: {{ (index . 0).data.word }} }"),
      written: fixture.entry("c", "data: {tilde: ~, spelt: null}"),
    });
    const now = await fixture.waitForReason("p", "RenderFailed", ({ summary }) => summary.written.inSync === 1);

    const after = await admin.get(ConfigMap, { namespace: fixture.namespace, name: "c" });
    expect(after.metadata).toMatchObject(metadata);
    expect(after.data).toEqual({ k: "kept", word: "null", added: "x" });
    expect(Object.keys(now.patchStatuses).sort()).toEqual(["copy", "operation", "toYaml", "word"]);
    await fixture.delete("p");
    await fixture.edit("c", { metadata: { finalizers: null } });
  });

  test("with a missing value in it fails its target, and nothing is written", async (t) => {
    const fixture = await newFixture(t);
    await fixture.put("c", { k: "kept" });
    const pipes = { plain: "", quote: "| quote", printf: '| printf "%s"', encoded: "| toString | b64enc" };
    const entries = Object.entries(pipes).map(([name, pipe]) => [
      name,
      fixture.entry("c", `data:\n  other: x\n  k: {{ (index . 0).data.typo ${pipe} }}`),
    ]);
    await fixture.apply("p", Object.fromEntries(entries));

    const now = await fixture.waitForReason("p", "RenderFailed", ({ summary }) => summary.plain.failed === 1);
    expect(Object.values(messagesOf(now))).toEqual(entries.map(() => expect.stringMatching(/line 3.*<no value>/)));
    expect(fixture.requests("c")).toEqual([]);
  });

  test("that is too large fails with its cause, and other targets are still patched", async (t) => {
    const fixture = await newFixture(t);
    await fixture.put("c");
    const copies = "{{ range until 18 }}{op: copy, from: /x, path: /x/-},{{ end }}";
    await fixture.apply("big", {
      list: fixture.entry("c", 'x: [{{ repeat 200000 "{}," }}]'),
      aliases: fixture.entry("c", 'x: [&a [{{ repeat 9000 "{}," }}]{{ repeat 50 ", *a" }}]'),
      copies: fixture.entry("c", `[{op: add, path: /x, value: [{}]}, ${copies}]`, { patchType: patchType.json }),
    });
    const keys = Object.fromEntries(Array.from({ length: 6000 }, (_, index) => [`k${index}`, ""]));
    await fixture.put("large", keys);
    await fixture.apply("p", { e: fixture.entry("large", "data: {k: {{ repeat 500000 `x` }} }") });

    await fixture.waitForReason("p", "InSync");
    expect(Object.keys(await fixture.data("large"))).toHaveLength(6001);
    const now = await fixture.waitForReason("big", "RenderFailed");
    expect(Object.values(messagesOf(now))).toEqual(Array(3).fill(expect.stringMatching(/more than [\d,]+ values/)));
  });
});

describe.concurrent("a write that the server would not keep", () => {
  test.for(["strategic", "merge", "json", "apply"])("%s: it is reported, also after a restart", async (type, t) => {
    const fixture = await newFixture(t);
    const template = { metadata: { labels: { a: "b" } }, spec: { containers: [{ name: "web", image: "web:1" }] } };
    const spec = { replicas: 0, selector: { matchLabels: { a: "b" } }, template };
    await admin.create(Deployment, { metadata: { namespace: fixture.namespace, name: "web" }, spec });
    const resources = { requests: { cpu: 0.5 } };
    const entry = (fields) => ({
      targetObjectRef: fixture.ref("Deployment", "web", "apps/v1"),
      patchType: patchType[type],
      patchTemplate: JSON.stringify(
        type === "json"
          ? Object.entries(fields).flatMap(([top, inner]) =>
              Object.entries(inner).map(([key, value]) => ({ op: "add", path: `/${top}/${key}`, value })),
            )
          : fields,
      ),
    });
    const containers = [{ ...template.spec.containers[0], resources, tty: false, args: [] }];
    const entries = {
      misspelt: entry({ spec: { minReadySeconds: 5, replcas: 2 } }),
      status: entry({ spec: { revisionHistoryLimit: 3 }, status: { collisionCount: 7 } }),
      normalised: entry({ spec: { paused: false, template: { ...template, spec: { containers } } } }),
    };
    const expected = {
      misspelt: expect.stringMatching(/^PatchRejected: .*spec\.replcas/),
      status: expect.stringMatching(/^PatchRejected: .*status\.collisionCount/),
    };
    await fixture.apply("p", entries);
    const reported = () =>
      fixture.waitForReason("p", "PatchRejected", ({ summary }) => summary.normalised.inSync === 1);
    expect(messagesOf(await reported())).toEqual(expected);

    await fixture.restart();
    await fixture.waitForIdle();
    expect(messagesOf(await reported())).toEqual(expected);
    expect(await command("diff", fixture.manifest("p", entries))).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/spec\.replcas.*status\.collisionCount/s),
    });
  });
});

describe.concurrent("an apply through stringData", () => {
  test.for(["this version", "an earlier version"])(
    "removes a key that %s wrote and the patch no longer names",
    async (writer, t) => {
      const fixture = await newFixture(t);
      const metadata = { namespace: fixture.namespace, name: "s" };
      await fixture.putSecret("s", { theirs: "x" });
      if (writer !== "this version") {
        const earlier = admin.with({ fieldManager: `keelson-patch/${fixture.namespace}/p/e` });
        await earlier.apply(Secret, { metadata, stringData: { a: "x", b: "x" } });
      }
      const keysAfter = async (lines) => {
        const patchTemplate = `stringData:\n${lines}`;
        await fixture.apply("p", { e: { targetObjectRef: fixture.ref("Secret", "s"), patchTemplate, ...apply } });
        await fixture.waitForReason("p", "InSync");
        return Object.keys((await admin.get(Secret, metadata)).data);
      };

      expect(await keysAfter("  a: x\n  b: x")).toEqual(["a", "b", "theirs"]);
      expect(fixture.requests("s")).toHaveLength(writer === "this version" ? 1 : 0);
      expect(await keysAfter("  a: x")).toEqual(["a", "theirs"]);
      expect(await keysAfter("")).toEqual(["theirs"]);
    },
  );
});

describe.concurrent("previews", () => {
  const target = { apiVersion: "v1", kind: "ConfigMap", name: "c" };
  const file = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "c", namespace: null }, data: null };

  test("render keeps white space, and takes empty fields as the server does", async () => {
    const data = { tabs: "a:\n\tb\n", z: "a\nb  \n\n" };
    const entry = { targetObjectRef: { ...target, namespace: null }, patchTemplate: JSON.stringify({ data }) };
    const { stdout } = await command("render", patchOf({ e: { ...entry, sourceObjectRefs: null } }), file);

    expect(documents(stdout)[0]?.data).toEqual(data);
  });

  test("render reports a misspelt field and a patch to status", async () => {
    const pod = { apiVersion: "v1", kind: "Pod", metadata: { name: "a" }, spec: { containers: [{ name: "a" }] } };
    const entry = (patchTemplate) => ({ targetObjectRef: { apiVersion: "v1", kind: "Pod" }, patchTemplate });
    const patch = patchOf({
      a: entry("spec: {containers: [{name: a, imgae: b}]}"),
      b: entry("status: {phase: Failed}"),
    });

    expect(await command("render", patch, pod)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/spec\.containers\[0\]\.imgae.*status\.phase/s),
    });
  });

  test("diff shows a revert that would be skipped", async (t) => {
    const fixture = await newFixture(t);
    await fixture.put("c", { a: "original", b: "original" });
    const revert = { deletionPolicy: "Revert" };
    await fixture.apply("p", { e: fixture.entry("c", "data: {a: ours, b: ours}") }, revert);
    await fixture.waitForReason("p", "InSync");
    await fixture.operator.stop();
    await fixture.edit("c", { data: { b: "theirs" } });

    const { code, stdout } = await command(
      "diff",
      fixture.manifest("p", { e: fixture.entry("c", "data: {a: ours}") }, revert),
    );
    expect([code, stdout]).toEqual([0, expect.stringMatching(/revert skipped\)\n.*data\.b/)]);

    await fixture.delete("p");
    expect((await cli(["patch", "diff", "p", "-n", fixture.namespace])).stdout).toMatch(/revert\)\n- data\./);
  });
});
