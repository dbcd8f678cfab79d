import { readdir, rename } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { text, version } from "../../src/modules/crds/crd.test-support.ts";
import { Crd } from "../../src/modules/crds/crd.ts";
import { awaitEstablished } from "../../src/modules/crds/established.ts";
import { issueAuthority } from "../../src/runtime/webhook/issue.ts";
import { access, admin, adminToken, cli, helm, kubectl, writeKubeconfig } from "../support/cluster.ts";
import { backupIn, succeeds, Widgets } from "../support/crds.ts";
import { FaultProxy } from "../support/fault-proxy.ts";

describe.concurrent("keelson crd apply", () => {
  test("writes none of five CRDs if one would lose data, or one conflicts", async (t) => {
    const widgets = await Widgets.create(t);
    const others = (fields) =>
      ["a", "b", "c", "d"].map((name) =>
        widgets.crd(fields, undefined, { names: { kind: `K${name}`, plural: `${name}s` } }),
      );
    const versions = async () =>
      (await admin.list(Crd, { metadataOnly: true })).flatMap(({ metadata }) =>
        metadata.name.endsWith(widgets.group) ? [metadata.generation] : [],
      );
    await succeeds(widgets.run("apply", [...others({}), widgets.crd({ a: text })]));
    await widgets.add("w", { a: "x" });
    expect(await widgets.run("apply", [...others({ b: text }), widgets.crd({})])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("--allow-data-loss"),
    });

    const named = (shortName) => ({ names: { kind: "Widget", plural: "widgets", shortNames: [shortName] } });
    await admin.with({ fieldManager: "someone" }).patch(Crd, widgets, "merge", { spec: named("theirs") });
    const additive = [...others({ b: text }), widgets.crd({ a: text, b: text }, undefined, named("ours"))];
    expect(await widgets.run("apply", additive)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/someone.*--force-conflicts/),
    });
    await succeeds(widgets.run("apply", additive, "--force-conflicts", "--dry-run"));
    expect([await versions(), await readdir(widgets.folder)]).toEqual([[1, 1, 1, 1, 2], []]);
    await succeeds(widgets.run("apply", additive, "--force-conflicts"));
    expect(await versions()).toEqual([2, 2, 2, 2, 3]);
  });

  test("takes a CRD of 600 KB, and a repeat changes nothing", async (t) => {
    const widgets = await Widgets.create(t);
    const crd = widgets.crd(
      Object.fromEntries(Array.from({ length: 60 }, (_, i) => [`f${i}`, { ...text, description: "x".repeat(10_000) }])),
    );
    t.onTestFinished(() => admin.delete(Crd, crd.metadata));
    expect((await succeeds(widgets.run("apply", crd))).stdout).toContain("too-large");
    await widgets.add("w", { f59: "x" });
    const { metadata } = await widgets.live();
    expect(await succeeds(widgets.run("apply", crd))).toMatchObject({
      stdout: "No changes\n",
      stderr: expect.stringContaining("unchanged"),
    });
    expect((await widgets.live()).metadata).toEqual(metadata);
  });

  test("removes a conversion webhook though a CA was injected, and can bring it back", async (t) => {
    const widgets = await Widgets.create(t);
    const conversion = {
      strategy: "Webhook",
      webhook: { conversionReviewVersions: ["v1"], clientConfig: { url: "https://127.0.0.1:1/" } },
    };
    await widgets.install(widgets.crd({}, undefined, { conversion }));
    const caBundle = btoa((await issueAuthority("test", { nowMs: Date.now(), lifetimeMs: 3_600_000 })).cert);
    await admin
      .with({ fieldManager: "injector" })
      .patch(Crd, widgets, "merge", { spec: { conversion: { webhook: { clientConfig: { caBundle } } } } });
    await widgets.add("w", {});
    await expect(widgets.install(widgets.crd({}))).rejects.toThrow("conversion");

    await succeeds(widgets.run("apply", widgets.crd({})));
    expect((await widgets.live()).spec.conversion).toEqual({ strategy: "None" });
    await succeeds(widgets.run("apply", widgets.crd({}, undefined, { conversion })));
  });

  test.for([
    ["kubectl apply", ["apply"], ["apply", "--server-side"]],
    ["kubectl apply, which goes on client-side", ["apply"], ["apply"]],
    ["kubectl apply --server-side", ["apply", "--server-side"], ["apply", "--server-side"]],
    ["kubectl create", ["create"], ["apply", "--server-side"]],
    ["a GitOps tool", ...Array(2).fill(["apply", "--server-side", "--field-manager=argocd-controller"])],
  ])("needs no force after %s, nor does the next apply", async ([, first, later], t) => {
    const widgets = await Widgets.create(t);
    const crd = (fields, shortNames?) =>
      widgets.crd(fields, undefined, { names: { kind: "Widget", plural: "widgets", shortNames } });
    const byTeam = (args, one) =>
      kubectl([...args, "-f", "-"], {
        input: JSON.stringify({ ...one, metadata: { ...one.metadata, labels: { team: "a" } } }),
      });
    await byTeam(first, crd({ a: text }, ["first"]));
    await awaitEstablished(admin, widgets, 60_000);
    await succeeds(widgets.run("apply", crd({ a: text, b: text }, ["second"])));
    expect((await widgets.add("w", { b: "x" })).spec, "the new schema is served").toEqual({ b: "x" });
    expect((await widgets.live()).metadata.labels).toEqual({ team: "a" });

    await byTeam(later, crd({ b: text, c: text }));
    const { spec } = await widgets.live();
    expect([spec.versions[0].schema, spec.names.shortNames]).toEqual([
      crd({ b: text, c: text }).spec.versions[0].schema,
      undefined,
    ]);
  });

  test("needs no force for a CRD from a chart's crds folder", async (t) => {
    const widgets = await Widgets.create(t);
    const chart = await widgets.chart(widgets.crd({ a: text }));
    await rename(join(chart, "templates"), join(chart, "crds"));
    await helm(["install", "app", chart, "-n", widgets.namespace]);
    await succeeds(widgets.run("apply", widgets.crd({ a: text, b: text })));
    await admin.with({ fieldManager: "helm" }).apply(Crd, widgets.crd({ a: text, b: text, c: text }));
  });

  /** Applies a CRD without spec.b, while another client writes that field just before the update reaches the server. */
  async function raced(t, ...flags) {
    const widgets = await Widgets.create(t);
    await widgets.install(widgets.crd({ a: text, b: text }));
    await widgets.add("w", { a: "x" });
    const proxy = await FaultProxy.start(access);
    t.onTestFinished(() => proxy.close());
    const isUpdate = ({ isWrite, query }) => isWrite && !query.has("dryRun");
    proxy.rule = (request) =>
      request === proxy.seen.find(isUpdate)
        ? { beforeRequest: () => widgets.patch("w", { spec: { b: "hunter2" } }) }
        : undefined;
    const kubeconfig = await writeKubeconfig(t, proxy.access, { token: await adminToken() });
    const result = await widgets.run("apply", widgets.crd({ a: text }), `--kubeconfig=${kubeconfig}`, ...flags);
    expect(result.stdout).toMatch(/^loss .*w: spec\.b is pruned/s);
    expect(JSON.stringify(result)).not.toContain("hunter2");
    return { widgets, result };
  }

  test("puts the CRD back if a value that it would erase arrives after the backup", async (t) => {
    const { widgets, result } = await raced(t);
    expect([result.code, (await widgets.get("w")).spec]).toEqual([1, { a: "x", b: "hunter2" }]);
  });

  test("saves and reports such a value if losses are allowed", async (t) => {
    const { widgets, result } = await raced(t, "--allow-data-loss");
    expect(result.code).toBe(0);
    await widgets.patch("w", { spec: { a: "y" } });
    await succeeds(widgets.run("apply", widgets.crd({ a: text, b: text })));
    await succeeds(cli(["crd", "restore", backupIn(result), "--fields"]));
    expect((await widgets.get("w")).spec).toEqual({ a: "y", b: "hunter2" });
  });

  test("names the objects whose managedFields hold a version that goes, and repairs them", async (t) => {
    const widgets = await Widgets.create(t);
    const [v1, old] = [version("v1", { a: text, b: text }), version("v0", { a: text, b: text }, { storage: false })];
    const applied = (inVersion, spec) =>
      admin
        .with({ fieldManager: "team" })
        .apply(widgets.resource(inVersion), { metadata: { namespace: widgets.namespace, name: "w" }, spec });
    await widgets.install(widgets.versioned([v1, old]));
    await applied("v0", { a: "x", b: "x" });
    await widgets.add("untouched", {});
    await widgets.install(widgets.versioned([v1, { ...old, served: false }]));
    const next = widgets.versioned([v1]);
    const { code, findings } = await widgets.report(next);
    const stale = findings.find(({ rule }) => rule === "managed-fields-stale");
    expect([code, stale.objects.map(({ name }) => name)]).toEqual([1, ["w"]]);

    await succeeds(widgets.run("apply", next));
    expect((await applied("v1", { a: "y" })).spec).toEqual({ a: "y" });
  });
});
