import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { stringifyJson } from "../../../src/formats/json.ts";
import { ConfigMap } from "../../../src/kube/objects/kinds.ts";
import { inRepository } from "../../../tools/common/paths.ts";
import { installChartRbac } from "../../support/cluster/chart-rbac.ts";
import { admin, cli, helm, kubectl, scratchFolder } from "../../support/cluster/cluster.ts";
import { PatchFixture, patchType } from "../../support/patches/fixture.ts";

const release = await installChartRbac(afterAll);
const documents = (text) =>
  parseAllDocuments(text)
    .map((document) => document.toJS())
    .filter(Boolean);
const asInput = (...objects) => objects.map(stringifyJson).join("\n---\n");
const patchOf = (patches) => ({
  apiVersion: "redhatcop.redhat.io/v1alpha1",
  kind: "Patch",
  metadata: { name: "p" },
  spec: { patches },
});
const configMap = { apiVersion: "v1", kind: "ConfigMap" };

describe.concurrent("keelson patch diff", () => {
  test("it shows what the controller then writes, and changes nothing", async (t) => {
    const fixture = await PatchFixture.create(t, release);
    const before = await fixture.put("c", { changed: "old", removed: "old", kept: "old" });
    const entries = {
      a: fixture.entry("c", "data: {changed: new, removed: null}"),
      b: fixture.entry("c", "[{op: copy, from: /data/changed, path: /data/copy.txt}]", { patchType: patchType.json }),
      c: fixture.entry("c", 'data: {lines: "one\\ntwo\\n"}', { patchType: patchType.apply }),
    };
    const diff = (...args) => cli(["patch", "diff", ...args], asInput(fixture.manifest("p", entries)));
    const heading = (entry) => `ConfigMap ${fixture.namespace}/c (Patch ${fixture.namespace}/p, entry ${entry})`;

    expect(await diff("-f", "-")).toEqual({
      code: 1,
      stderr: "",
      stdout: [
        heading("a"),
        "- data.changed: old",
        "+ data.changed: new",
        "- data.removed: old",
        heading("b"),
        '+ data["copy.txt"]: new',
        heading("c"),
        "+ data.lines: |",
        "+   one",
        "+   two",
        "",
      ].join("\n"),
    });
    expect(await admin.get(ConfigMap, before.metadata)).toEqual(before);

    await fixture.apply("p", entries);
    await fixture.waitForReason("p", "InSync");
    expect(await fixture.data("c")).toEqual({ changed: "new", kept: "old", "copy.txt": "new", lines: "one\ntwo\n" });
    expect(await diff("-f", "-")).toEqual({ code: 0, stdout: "", stderr: "" });
    expect(await diff("p", "-n", fixture.namespace)).toEqual({ code: 0, stdout: "", stderr: "" });
  });

  test("it shows what an edit would revert, and leaves the record alone", async (t) => {
    const fixture = await PatchFixture.create(t, release);
    await fixture.put("c", { a: "original", b: "original" });
    const revert = { deletionPolicy: "Revert" };
    const patch = await fixture.apply("p", { e: fixture.entry("c", "data: {a: ours, b: ours}") }, revert);
    await fixture.waitForReason("p", "InSync");
    const records = await fixture.records(patch);

    const edited = asInput(fixture.manifest("p", { e: fixture.entry("c", "data: {a: ours}") }, revert));
    const { code, stdout } = await cli(["patch", "diff", "-f", "-", "--show-secrets"], edited);

    expect([code, stdout]).toEqual([1, expect.stringMatching(/revert\)\n- data.b: ours\n\+ data.b: original\n$/)]);
    expect([await fixture.records(patch), await fixture.data("c")]).toEqual([records, { a: "ours", b: "ours" }]);
  });

  test("what comes from a Secret is hidden unless asked for, in changes and in errors", async (t) => {
    const fixture = await PatchFixture.create(t, release);
    await Promise.all([fixture.put("c"), fixture.putSecret("s", { k: "zq7marker" })]);
    const value = `{{ (lookup "v1" "Secret" "${fixture.namespace}" "s").data.k | b64dec }}`;
    const input = asInput(
      fixture.manifest("p", {
        copy: fixture.entry("c", `data: {k: ${value}, ${value}: x}`),
        invalid: fixture.entry("c", `metadata: {labels: {k: not ${value} }}`),
        secret: { targetObjectRef: fixture.ref("Secret", "s"), patchTemplate: "stringData: {other: plain}" },
      }),
    );

    const hidden = await cli(["patch", "diff", "-f", "-"], input);
    const shown = await cli(["patch", "diff", "-f", "-", "--show-secrets"], input);

    expect(hidden).toMatchObject({
      code: 2,
      stdout: expect.stringMatching(/\+ data.k: \(hidden\).*\+ data.other: \(hidden\)/s),
    });
    expect(JSON.stringify(hidden)).not.toContain("zq7marker");
    expect([shown.stdout, shown.stderr]).toEqual([
      expect.stringContaining("+ data.k: zq7marker"),
      expect.stringContaining("not zq7marker"),
    ]);
  });

  test("it acts as the Patch's account, and each failure is exit 2 with its reason", async (t) => {
    const fixture = await PatchFixture.create(t, release, {
      rules: [{ group: "", resource: "configmaps", verbs: ["get"] }],
    });
    await fixture.put("c");
    for (const [entry, more, message] of [
      [fixture.entry("c", "data: {k: v}"), {}, "patcher is not allowed to patch configmaps"],
      [fixture.entry("none", "{}"), {}, "TargetNotFound"],
      [fixture.entry(undefined, "{}"), {}, "not allowed to list configmaps"],
      [fixture.entry("c", "{{"), {}, "InvalidSpec: entry e: patchTemplate: line 1"],
      [fixture.entry("c", "{}"), { serviceAccountRef: { name: "nobody" } }, "ServiceAccountNotFound"],
      [
        fixture.entry("c", "{}"),
        { deletionPolicy: "revert" },
        "standard input:1: Patch p: .spec.deletionPolicy must be one of Retain, Revert",
      ],
      [fixture.entry("c", "{}", { patchtype: "x" }), {}, ".spec.patches.e.patchtype is not a known field"],
    ]) {
      const result = await cli(["patch", "diff", "-f", "-"], asInput(fixture.manifest("p", { e: entry }, more)));
      expect(result).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
    }
  });
});

describe.concurrent("the offline commands", () => {
  const render = (...objects) => cli(["patch", "render", "-f", "-"], asInput(...objects));

  test("render fills in the examples", async () => {
    const { stdout, code } = await cli(["patch", "render", "-f", "examples/issuer", "-f", "examples/cluster-setting"]);
    const [issuer, storageClass] = documents(stdout);

    expect(code).toBe(0);
    expect(issuer.spec.acme).toMatchObject({
      email: "platform@example.com",
      solvers: [{ selector: { dnsZones: ["eu-1.example.com"] }, dns01: { route53: { region: "eu-west-1" } } }],
    });
    expect(storageClass.metadata).toEqual({
      name: "encrypted",
      annotations: { "backup.example.com/bucket": "backups-eu-1" },
    });
  });

  test("render merges built-in lists by their keys, and keeps large integers", async () => {
    const pod = {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "a" },
      spec: { activeDeadlineSeconds: 9007199254740993n, containers: [{ name: "a" }, { name: "b" }] },
    };
    const patchTemplate = "spec: {containers: [{name: b, image: 'v{{ (index . 0).spec.activeDeadlineSeconds }}'}]}";

    const { stdout } = await render(
      patchOf({ e: { targetObjectRef: { apiVersion: "v1", kind: "Pod" }, patchTemplate } }),
      pod,
    );

    expect(parse(stdout).spec.containers).toEqual([{ name: "a" }, { name: "b", image: "v9007199254740993" }]);
    expect(stdout).toContain("activeDeadlineSeconds: 9007199254740993");
  });

  test("render reports a failing target and still prints the others", async () => {
    const entry = {
      targetObjectRef: configMap,
      patchTemplate: 'data: {k: {{ required "k is needed" (index . 0).data.k | upper }} }',
    };
    const result = await render(
      patchOf({ e: entry }),
      { ...configMap, metadata: { name: "bad" } },
      { ...configMap, metadata: { name: "good" }, data: { k: "v" } },
    );

    expect(result).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/entry e, ConfigMap default\/bad: .*k is needed/),
    });
    expect(documents(result.stdout).map(({ data }) => data)).toEqual([{ k: "V" }]);
    expect(await render(patchOf({ e: entry }))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("no object in the files"),
    });
  });

  test.for(["cluster-setting", "per-namespace"])("rbac prints the roles of the example %s", async (example) => {
    const { stdout } = await cli(["patch", "rbac", "-f", `examples/${example}/patch.yaml`]);
    expect(documents(await readFile(inRepository(`examples/${example}/rbac.yaml`), "utf8")).slice(1)).toEqual(
      documents(stdout),
    );
  });

  test("rbac says what it had to guess, and drops a rule that a wider one covers", async () => {
    const patchTemplate = '{{ lookup "v1" "ConfigMap" "a" "x" }}{{ lookup "v1" (index . 0).kind "" "" }}';
    const input = asInput(
      patchOf({
        all: { targetObjectRef: configMap, patchTemplate },
        odd: {
          targetObjectRef: { apiVersion: "none.example.com/v1", kind: "Proxy", name: "cluster" },
          patchTemplate: "{}",
        },
      }),
    );

    const { stdout, stderr } = await cli(["patch", "rbac", "-f", "-"], input);

    expect(documents(stdout).map(({ kind }) => kind)).toEqual(["ClusterRole", "ClusterRoleBinding"]);
    expect(documents(stdout)[0].rules.map(({ resources }) => resources[0])).toEqual(["configmaps", "proxies"]);
    expect(stderr).toMatch(
      /entry all looks up a kind that its template works out.*Proxy is taken to be proxies, cluster-wide/s,
    );
  });

  test("template prints exactly the text, for data as people save it", async (t) => {
    const data = join(await scratchFolder(t), "data");
    const template = (text, ...args) => cli(["patch", "template", "-", "--data", data, ...args], text);
    for (const bytes of [
      '{"big": 9007199254740993, "f": 1.0}',
      "\ufeffbig: 9007199254740993\r\nf: 1.0\r\n",
      Buffer.from("\ufeffbig: 9007199254740993\nf: 1.0", "utf16le"),
    ]) {
      await writeFile(data, bytes);
      expect(await template("{{ .big }} {{ kindOf .f }}\t{{ .none }} ")).toEqual({
        code: 0,
        stderr: "",
        stdout: "9007199254740993 float64\t<no value> ",
      });
    }
    expect(await template("ok\n{{ .big.x }}")).toEqual({
      code: 2,
      stdout: "",
      stderr: expect.stringMatching(/^keelson: standard input: line 2, column \d+: [^\n]*\n$/),
    });
    expect(await template("{{ uuidv4 | len }}")).toMatchObject({ code: 2 });
    expect(await template("{{ uuidv4 | len }}", "--inject")).toMatchObject({ code: 0, stdout: "36" });
  });

  test("manifests crds prints what the chart installs, and a server accepts it", async () => {
    const { stdout: input } = await cli(["manifests", "crds"]);
    const fromChart = documents(await helm(["template", "charts/keelson-crds"]));

    expect(documents(input).map(({ spec }) => spec)).toEqual(fromChart.map(({ spec }) => spec));
    expect(fromChart.map(({ metadata }) => metadata.annotations["helm.sh/resource-policy"])).toEqual(
      fromChart.map(() => "keep"),
    );
    expect(await kubectl(["apply", "--dry-run=server", "--validate=strict", "-f", "-"], { input })).toContain(
      "patches.redhatcop.redhat.io",
    );
    expect(await helm(["template", "charts/keelson-crds", "--set=patches.enabled=false"])).not.toContain("redhatcop");
  });
});
