import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { request } from "node:https";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { afterAll, describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { ConfigMap, MutatingWebhookConfiguration, Secret } from "../../../src/kube/objects/kinds.ts";
import { issueAuthority, issueLeaf } from "../../../src/runtime/certificates/issue.ts";
import { until } from "../../../tools/common/wait.ts";
import { installChartRbac } from "../../support/cluster/chart-rbac.ts";
import { admin, grant, helm, scratchFolder } from "../../support/cluster/cluster.ts";
import { PatchFixture, patchType } from "../../support/patches/fixture.ts";
import { newWidgetKind } from "../../support/runtime/runtime.ts";

const lookupRules = [
  { apiGroups: [""], resources: ["configmaps"], verbs: ["get", "list"] },
  { apiGroups: [""], resources: ["namespaces"], verbs: ["get"] },
];
const release = await installChartRbac(afterAll, { inject: { lookupRules } });
const rules = [{ apiGroups: ["*"], resources: ["configmaps", "secrets", "widgets"], operations: ["CREATE", "UPDATE"] }];
const values = JSON.stringify({
  clusterWide: true,
  migrations: { enabled: false },
  patches: { enabled: true },
  inject: { rules },
});
const chartHook = parseAllDocuments(await helm(["template", "k", "charts/keelson", "-f", "-"], { input: values }))
  .map((document) => document.toJS())
  .find((object) => object?.kind === "MutatingWebhookConfiguration").webhooks[0];

/** The chart's webhook, pointed at this process and limited to the scenario's namespace. */
async function setUp(t, { needsClientCertificate = false, ...options } = {}) {
  const path = await scratchFolder(t);
  const validity = { nowMs: Date.now(), lifetimeMs: 3_600_000 };
  const authority = await issueAuthority("test", validity);
  const leaf = await issueLeaf(authority, { hosts: ["127.0.0.1"] }, validity);
  for (const [name, text] of Object.entries({ "tls.crt": leaf.cert, "tls.key": leaf.key, "ca.crt": authority.cert }))
    await writeFile(join(path, name), text);
  const fixture = await PatchFixture.create(t, release, {
    lookupAccount: { namespace: release.namespace, name: "keelson-lookup" },
    webhooks: {
      address: { host: "127.0.0.1", port: 0 },
      certificate: { from: "folder", path },
      clientCaPath: needsClientCertificate ? join(path, "ca.crt") : undefined,
      lingerMs: 0,
    },
    ...options,
  });
  const { namespace } = fixture;
  const url = `https://127.0.0.1:${fixture.operator.port("webhook")}/inject`;
  const annotated = (template, type?, more = {}) => ({
    metadata: {
      namespace,
      name: "c",
      labels: { team: "a" },
      annotations: { "redhat-cop.redhat.io/patch": template, "redhat-cop.redhat.io/patch-type": type },
    },
    ...more,
  });
  const post = async (review, tls = {}) => {
    const body = JSON.stringify({
      apiVersion: "admission.k8s.io/v1",
      kind: "AdmissionReview",
      request: { uid: "u", operation: "CREATE", ...review },
    });
    const [answer] = await once(request(url, { method: "POST", ca: authority.cert, ...tls }).end(body), "response");
    return (await json(answer)).response;
  };
  const dryRun = (object, client = admin) => client.create(ConfigMap, object, { dryRun: true });
  if (!needsClientCertificate) {
    const clientConfig = { url, caBundle: btoa(authority.cert) };
    const namespaceSelector = { matchLabels: { "kubernetes.io/metadata.name": namespace } };
    const metadata = { name: namespace };
    await admin.create(MutatingWebhookConfiguration, {
      metadata,
      // The longest that the API server allows. A review that runs out of time is denied with 400, whatever its cause.
      webhooks: [{ ...chartHook, clientConfig, namespaceSelector, timeoutSeconds: 30 }],
    });
    t.onTestFinished(() => admin.delete(MutatingWebhookConfiguration, metadata));
    await until("the webhook", async () => (await dryRun(annotated("data: {k: v}"))).data);
  }
  return { fixture, namespace, annotated, post, dryRun, authority, validity };
}

describe.concurrent("/inject", () => {
  test("an empty key deletes nothing, and a missing value, a misspelt field or too large an output is denied", async (t) => {
    const { annotated, dryRun } = await setUp(t);
    const emptied = await dryRun(annotated("metadata:\n  labels:\n    {{ if false }}a: b{{ end }}"));
    expect(emptied.metadata.labels).toEqual({ team: "a" });
    for (const [template, type, message] of [
      ["data: {k: {{ .typo | quote }} }", undefined, "<no value>"],
      ["dtaa: {k: v}", patchType.merge, "ConfigMap has no field dtaa"],
      ["[{op: add, path: /metadata/lables, value: {k: v}}]", patchType.json, "has no field metadata.lables"],
      ['x: [{{ repeat 200000 "{}," }}]', undefined, "more than 30,000 values"],
    ])
      await expect(dryRun(annotated(template, type))).rejects.toThrow(message);
  });

  test("it applies all three types, to built-in and custom kinds, and the annotations stay", async (t) => {
    const { namespace, annotated, dryRun } = await setUp(t);
    const data = { keep: "1", drop: "1" };
    for (const [type, template] of [
      [undefined, "data: {drop: null, add: '2'}"],
      [patchType.strategic, "data: {$patch: replace, keep: '1', add: '2'}"],
      [patchType.merge, "data: {drop: null, add: '2'}"],
      [patchType.json, "[{op: move, from: /data/drop, path: /data/add}, {op: replace, path: /data/add, value: '2'}]"],
    ]) {
      const result = await dryRun(annotated(template, type, { data }));
      expect(result.data).toEqual({ keep: "1", add: "2" });
      expect(result.metadata.annotations["redhat-cop.redhat.io/patch"]).toBe(template);
    }
    expect(await admin.get(ConfigMap, { namespace, name: "c" })).toBeUndefined();
    expect((await admin.create(Secret, annotated("stringData: {k: '{{ randAlpha 3 | len }}'}"))).data).toEqual({
      k: btoa("3"),
    });

    const items = {
      type: "object",
      required: ["id"],
      properties: { id: { type: "string" }, size: { type: "integer" } },
    };
    const parts = { type: "array", items, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"] };
    const { Widget, install } = newWidgetKind({ parts });
    await install();
    const spec = { parts: [{ id: "a" }, { id: "b" }], big: 9007199254740993n };
    const widget = await admin.create(
      Widget,
      annotated("spec: {parts: [{id: b, size: {{ .spec.big }} }]}", undefined, { spec }),
    );
    expect(widget.spec).toEqual({ ...spec, parts: [{ id: "a" }, { id: "b", size: 9007199254740993n }] });
  });

  test("the dot is the object, and also answers as patch-operator's wrapper does", async (t) => {
    const { namespace, annotated, dryRun, post } = await setUp(t);
    const reads = {
      ".metadata.name": "c",
      ".Object.metadata.name": "c",
      ".UnstructuredContent.kind": "ConfigMap",
      ".GetName": "c",
      ".GetNamespace": namespace,
      ".GetGenerateName": "",
      ".GetKind": "ConfigMap",
      ".GetAPIVersion": "v1",
      ".GetLabels.team": "a",
      "len .GetAnnotations": "1",
    };
    const template = `data:\n${Object.keys(reads)
      .map((read, index) => `  k${index}: "{{ ${read} }}"\n`)
      .join("")}`;
    expect(Object.values((await dryRun(annotated(template))).data)).toEqual(Object.values(reads));

    const { annotations } = annotated("data: {ns: {{ .metadata.namespace }} }").metadata;
    const { patch } = await post({
      namespace,
      object: { apiVersion: "v1", kind: "ConfigMap", metadata: { annotations } },
    });
    expect(JSON.parse(atob(patch))).toEqual([{ op: "add", path: "/data", value: { ns: namespace } }]);
    expect(await post({ operation: "DELETE", object: null })).toEqual({ uid: "u", allowed: true });
  });

  test("any failure denies the request, and says why", async (t) => {
    const { annotated, dryRun } = await setUp(t);
    for (const [object, message] of [
      [annotated("data:\n  k: {{ nope }}"), /line 2, column 9: nope/],
      [annotated('{{ required "a size is needed" .size }}'), /a size is needed/],
      [annotated("{{ until 1000000000 }}"), /exceeds the limit/],
      [annotated("data: [}"), /not valid YAML/],
      [annotated("[{op: remove, path: /data/none}]", patchType.json), /PatchRejected/],
      [annotated("{}", patchType.apply), /patch-type must be one of/],
      [annotated('{{ lookup "none.example.com/v1" "Thing" "" "" }}'), /serves no kind Thing/],
    ])
      await expect(dryRun(object)).rejects.toMatchObject({ code: 400, message: expect.stringMatching(message) });
  });

  test("an update is patched again, unless the patch would never converge", async (t) => {
    const { fixture, annotated, post } = await setUp(t);
    await admin.create(ConfigMap, annotated("data: {copy: '{{ .data.k }}'}", undefined, { data: { k: "one" } }));
    expect((await fixture.edit("c", { data: { k: "two" } })).data).toEqual({ k: "two", copy: "two" });

    const object = (...args) => ({ apiVersion: "v1", kind: "ConfigMap", ...annotated(...args) });
    expect(await post({ operation: "UPDATE", object: object("data: {id: {{ uuidv4 }} }") })).toEqual({
      uid: "u",
      allowed: true,
      warnings: [expect.stringContaining("was skipped")],
    });
    const removal = object("[{op: remove, path: /data/none}]", patchType.json);
    expect(await post({ operation: "UPDATE", object: removal })).toMatchObject({ allowed: true });
  });

  test("a lookup needs permission for both the requester and the lookup account", async (t) => {
    const { fixture, namespace, annotated, dryRun } = await setUp(t);
    await Promise.all([
      fixture.put("open", { k: "public" }),
      fixture.put("closed", { k: "private" }),
      fixture.putSecret("s", { k: "x" }),
    ]);
    await grant(namespace, "author", [
      { group: "", resource: "configmaps", verbs: ["create"] },
      { group: "", resource: "configmaps", verbs: ["get"], name: "open" },
      { group: "", resource: "secrets", verbs: ["get"] },
      { group: "", resource: "namespaces", verbs: ["get"] },
    ]);
    const author = admin.with({ as: `system:serviceaccount:${namespace}:author` });
    const looking = (kind, name) =>
      dryRun(annotated(`data: {k: '{{ (lookup "v1" "${kind}" "${namespace}" "${name}").metadata.name }}'}`), author);
    const denial = (message) => ({ code: 403, message: expect.stringContaining(message) });

    expect((await looking("ConfigMap", "open")).data).toEqual({ k: "open" });
    expect((await looking("Namespace", namespace)).data).toEqual({ k: namespace });
    await expect(looking("ConfigMap", "closed")).rejects.toMatchObject(
      denial("author is not allowed to get configmaps"),
    );
    await expect(looking("ConfigMap", "")).rejects.toMatchObject(denial("author is not allowed to list configmaps"));
    await expect(looking("Secret", "s")).rejects.toMatchObject(
      denial(`add {"apiGroups":[""],"resources":["secrets"],"verbs":["get"]} to the chart's inject.lookupRules`),
    );
  });

  test("a review posted in another's name reads nothing outside the lookup rules, and controllers read nothing", async (t) => {
    const { fixture, namespace, annotated, post } = await setUp(t);
    await Promise.all([fixture.put("s", { k: "public" }), fixture.putSecret("s", { k: "private" })]);
    const looking = (kind, username) =>
      post({
        namespace,
        userInfo: { username, groups: ["system:masters"] },
        object: {
          apiVersion: "v1",
          kind: "ConfigMap",
          ...annotated(`data: {{ (lookup "v1" "${kind}" "${namespace}" "s").data | toJson }}`),
        },
      });

    expect(atob((await looking("ConfigMap", "root")).patch)).toContain("public");
    expect(await looking("Secret", "root")).toEqual({
      uid: "u",
      allowed: false,
      status: { code: 403, message: expect.stringContaining("lookupRules") },
    });
    const own = ["keelson", "keelson-programs", "keelson-lookup"].map(
      (name) => `system:serviceaccount:${release.namespace}:${name}`,
    );
    for (const user of [
      ...own,
      "system:kube-controller-manager",
      "system:serviceaccount:kube-system:replicaset-controller",
    ])
      expect((await looking("ConfigMap", user)).status).toEqual({
        code: 403,
        message: expect.stringContaining("lookups are refused"),
      });
    expect(new Set(fixture.proxy.seen.map(({ as }) => as))).toEqual(new Set([undefined, own[2]]));
  });

  test("with no lookup account there are no lookups", async (t) => {
    const { annotated, dryRun } = await setUp(t, { lookupAccount: undefined });
    await expect(dryRun(annotated('{{ lookup "v1" "Namespace" "" "default" }}'))).rejects.toThrow("lookups are off");
  });

  test("a lookup that hangs is a denial, not a timeout", async (t) => {
    const { fixture, annotated, post } = await setUp(t);
    fixture.proxy.rule = ({ path }) => (path.endsWith("/namespaces/default") ? { delayMs: 20_000 } : undefined);
    const object = { apiVersion: "v1", kind: "ConfigMap", ...annotated('{{ lookup "v1" "Namespace" "" "default" }}') };
    const { status } = await post({ object, userInfo: { username: "root", groups: ["system:masters"] } });
    expect(status).toEqual({ code: 400, message: expect.stringContaining("no result within") });
  });

  test("a review may take as long as its configuration's timeoutSeconds allows", async (t) => {
    const { fixture, namespace, annotated, dryRun } = await setUp(t);
    fixture.proxy.rule = ({ path }) => (path.endsWith("/secrets/s") ? { delayMs: 8000 } : undefined);

    await expect(dryRun(annotated(`{{ lookup "v1" "Secret" "${namespace}" "s" }}`))).rejects.toMatchObject({
      code: 403,
      message: expect.stringContaining("lookupRules"),
    });
  });

  test("with the webhook down, only annotated objects are held up", async (t) => {
    const { fixture, annotated, dryRun } = await setUp(t);
    await fixture.operator.stop();

    await expect(dryRun(annotated("{}"))).rejects.toThrow("failed calling webhook");
    await fixture.put("plain", { k: "v" });
    await fixture.put("otherwise-annotated", { k: "v" }, { annotations: { note: "x" } });
    expect(await fixture.data("plain")).toEqual({ k: "v" });
  });

  test("with a client authority, only callers with a certificate that it signed are admitted", async (t) => {
    const { post, authority, validity } = await setUp(t, { needsClientCertificate: true });
    const signedBy = (signer) => issueLeaf(signer, { user: "apiserver", group: "webhooks" }, validity);

    expect(await post({}, await signedBy(authority))).toEqual({ uid: "u", allowed: true });
    await expect(post({})).rejects.toThrow(/certificate required|socket hang up|ECONNRESET/);
    await expect(post({}, await signedBy(await issueAuthority("other", validity)))).rejects.toThrow(
      /unknown ca|socket hang up|ECONNRESET/,
    );
  });
});
