import { once } from "node:events";
import { readdir, rename, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { request } from "node:https";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { object, text, version } from "../../../src/modules/crds/api/crd.test-support.ts";
import { Crd } from "../../../src/modules/crds/api/crd.ts";
import { staged, stagingVersion } from "../../../src/modules/crds/api/staging.ts";
import { awaitEstablished } from "../../../src/modules/crds/observe/crds.ts";
import { issueAuthority } from "../../../src/runtime/certificates/issue.ts";
import { until } from "../../../tools/common/wait.ts";
import {
  access,
  admin,
  adminToken,
  cli,
  grant,
  helm,
  kubectl,
  newAccount,
  writeKubeconfig,
} from "../../support/cluster/cluster.ts";
import { FaultProxy, status } from "../../support/cluster/fault-proxy.ts";
import { backupIn, succeeds, Widgets } from "../../support/crds/crds.ts";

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

  /** Runs `apply` through a proxy. `faultOf` is asked about each real write, with how many came before it. */
  async function proxied(t, widgets, crds, faultOf, ...flags) {
    const proxy = await FaultProxy.start(access);
    t.onTestFinished(() => proxy.close());
    let count = 0;
    proxy.rule = (request) => (request.isWrite && !request.query.has("dryRun") ? faultOf(request, count++) : undefined);
    const kubeconfig = await writeKubeconfig(t, proxy.access, { token: await adminToken() });
    return widgets.run("apply", crds, `--kubeconfig=${kubeconfig}`, ...flags);
  }

  /** Drops spec.b and status.id. A client sets them just before the update, and its next write erases them. */
  async function raced(t, ...flags) {
    const widgets = await Widgets.create(t);
    await widgets.install(widgets.crd({ a: text, b: text }));
    await widgets.add("w", { a: "x" });
    const arrive = async () => {
      await widgets.patch("w", { spec: { b: "hunter2" } });
      await widgets.patch("w", { status: { id: "hunter2" } }, "status");
    };
    const erase = async () => {
      await until("the new schema", async () => (await widgets.get("w")).spec.b === undefined);
      await widgets.patch("w", { spec: { a: "y" } });
    };
    const faultOf = (_, earlier) => [{ beforeRequest: arrive }, { beforeRequest: erase }][earlier];
    const result = await proxied(t, widgets, widgets.crd({ a: text }, object({})), faultOf, ...flags);
    expect(result.stdout).toMatch(/^loss .*w: spec\.b is pruned/s);
    expect(JSON.stringify(result)).not.toContain("hunter2");
    return { widgets, result };
  }

  test("rolls back, and rewrites the value, if a value that it would erase is written after the backup", async (t) => {
    const { widgets, result } = await raced(t);
    const { spec, status } = await widgets.get("w");
    expect([result.code, spec, status]).toEqual([1, { a: "y", b: "hunter2" }, { id: "hunter2" }]);
  });

  test("rolls back even if the backup can no longer be added to", async (t) => {
    const widgets = await Widgets.create(t);
    await widgets.install(widgets.crd({ a: text }));
    const arrive = async () => {
      await widgets.add("w", { a: "x" });
      for (const name of await readdir(widgets.folder)) await rm(join(widgets.folder, name), { recursive: true });
    };
    const faultOf = (_, earlier) => (earlier === 0 ? { beforeRequest: arrive } : undefined);
    const result = await proxied(t, widgets, widgets.crd({}), faultOf);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining("not added to the backup") });
    expect((await widgets.get("w")).spec).toEqual({ a: "x" });
  });

  test("rolls back if an object that it makes invalid is written just before the CRD", async (t) => {
    const widgets = await Widgets.create(t);
    await widgets.install(widgets.crd({ a: text }));
    const faultOf = (_, earlier) =>
      earlier === 0 ? { beforeRequest: () => widgets.add("w", { a: "long" }) } : undefined;
    expect(await proxied(t, widgets, widgets.crd({ a: { ...text, maxLength: 1 } }), faultOf)).toMatchObject({
      code: 1,
    });
    await widgets.add("another", { a: "long" });
  });

  test("that starts over for one CRD still reports what another has lost", async (t) => {
    const widgets = await Widgets.create(t);
    const both = (fields) => [
      widgets.crd(fields),
      widgets.crd(fields, undefined, { names: { kind: "Busy", plural: "busies" } }),
    ];
    for (const crd of both({ a: text })) await widgets.install(crd);
    await widgets.add("w", { a: "x" });
    const label = () => admin.patch(Crd, both({})[1].metadata, "merge", { metadata: { labels: { a: "b" } } });
    const faultOf = ({ path }) => (path.includes("busies") ? { beforeRequest: label } : undefined);
    expect(await proxied(t, widgets, both({}), faultOf, "--allow-data-loss")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("w: spec.a is pruned"),
      stderr: expect.stringContaining("starting over"),
    });
  });

  test("follows the objects even if the server's cache of them begins after the watch's version", async (t) => {
    const [widgets, proxy] = [await Widgets.create(t), await FaultProxy.start(access)];
    t.onTestFinished(() => proxy.close());
    await widgets.install(widgets.crd({ a: text, b: text }));
    await widgets.add("old", { a: "x" });
    const expired = { status: 200, body: { type: "ERROR", object: status(410, "too old resource version") } };
    const isFollowing = () => proxy.watches("widgets")[1]?.status === 200;
    const arrive = async () => {
      await until("the second watch", isFollowing);
      await widgets.add("late", { b: "x" });
    };
    proxy.rule = (request) => {
      if (request === proxy.watches("widgets")[0]) return expired;
      const firstWrite = proxy.seen.find(({ isWrite, query }) => isWrite && !query.has("dryRun"));
      return request === firstWrite ? { beforeRequest: arrive } : undefined;
    };
    const kubeconfig = await writeKubeconfig(t, proxy.access, { token: await adminToken() });

    const { code, stdout } = await widgets.run("apply", widgets.crd({ a: text }), `--kubeconfig=${kubeconfig}`);

    expect([code, stdout]).toEqual([1, expect.stringContaining("late: spec.b is pruned")]);
    expect(stdout).not.toContain("unverified");
    expect((await widgets.get("late")).spec).toEqual({ b: "x" });
  });

  test("works behind a proxy that holds back the headers of a quiet watch", async (t) => {
    const widgets = await Widgets.create(t);
    await widgets.install(widgets.crd({ a: text, b: text }));
    const server = createServer((incoming, response) => {
      const { method, url: path, headers } = incoming;
      const options = { method, path, headers: { ...headers, authorization }, ca: access.ca };
      const forwarded = request(access.server, options, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
      );
      incoming.pipe(forwarded.on("error", () => response.destroy()));
    });
    const authorization = `Bearer ${await adminToken()}`;
    await once(server.listen(0, "127.0.0.1"), "listening");
    t.onTestFinished(() => void server.close().closeAllConnections());
    const kubeconfig = await writeKubeconfig(t, { server: new URL(`http://127.0.0.1:${server.address().port}`) }, {});
    await succeeds(widgets.run("apply", widgets.crd({ a: text }), `--kubeconfig=${kubeconfig}`));
  });

  test("needs no access to the objects for a new optional field, and check names a conflict", async (t) => {
    const widgets = await Widgets.create(t);
    const named = (shortName) => ({ names: { kind: "Widget", plural: "widgets", shortNames: [shortName] } });
    await widgets.install(widgets.crd({ a: text }));
    await admin.with({ fieldManager: "someone" }).patch(Crd, widgets, "merge", { spec: named("theirs") });
    const token = await newAccount(widgets.namespace, "ci", []);
    const rights = [
      { group: "apiextensions.k8s.io", resource: "customresourcedefinitions", verbs: ["get", "update", "patch"] },
    ];
    await grant(undefined, "ci", rights, widgets.namespace);
    const asCi = `--kubeconfig=${await writeKubeconfig(t, access, { token })}`;
    await succeeds(widgets.run("apply", widgets.crd({ a: text, b: text }), asCi, "--no-backup"));
    const { findings } = await widgets.report(widgets.crd({ a: text, b: text }, undefined, named("ours")));
    expect(findings).toContainEqual(expect.objectContaining({ rule: "manager-conflict", severity: "warn" }));
    expect(await cli(["crd", "migrate-storage", widgets.name, "--dry-run", asCi])).toMatchObject({ code: 2 });
  });

  test("saves and reports a value that is written meanwhile, if losses are allowed", async (t) => {
    const { widgets, result } = await raced(t, "--allow-data-loss");
    expect(result.code).toBe(0);
    await succeeds(widgets.run("apply", widgets.crd({ a: text, b: text })));
    await succeeds(cli(["crd", "restore", backupIn(result), "--fields"]));
    expect((await widgets.get("w")).spec).toEqual({ a: "y", b: "hunter2" });
  });

  test("leaves alone a CRD whose restore is unfinished, as do check and migrate-storage", async (t) => {
    const widgets = await Widgets.create(t);
    const crd = widgets.crd({ a: text });
    await widgets.install(staged(crd, stagingVersion, false));
    const runs = [widgets.run("apply", crd), widgets.run("check", crd), cli(["crd", "migrate-storage", widgets.name])];
    for (const result of await Promise.all(runs))
      expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining("unfinished restore") });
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
