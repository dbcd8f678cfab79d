import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { version } from "../../../src/modules/crds/api/crd.test-support.ts";
import { Crd } from "../../../src/modules/crds/api/crd.ts";
import { access, admin, adminToken, cli, kind, writeKubeconfig } from "../../support/cluster/cluster.ts";
import { FaultProxy } from "../../support/cluster/fault-proxy.ts";
import { keelson } from "../../support/common/processes.ts";
import { conversionBy, lossless, lossy, nonStorage, startWebhook, v1, v2 } from "../../support/crds/conversion.ts";
import { backupIn, succeeds, Widgets } from "../../support/crds/crds.ts";

const spec = { size: "5Gi", legacy: "hunter2" };
const storedOf = async (widgets) => (await widgets.live()).status.storedVersions;

/** With one object, which is stored as v1. */
async function disks(t, convert, hosts?) {
  const [widgets, webhook] = await Promise.all([Widgets.create(t), startWebhook(t, convert, hosts)]);
  const first = widgets.versioned([v1]);
  await widgets.install(first);
  await widgets.add("w", spec);
  const both = (storage, conversion = webhook.conversion) =>
    widgets.versioned(storage === "v1" ? [v1, nonStorage(v2)] : [nonStorage(v1), v2], { conversion });
  const migrate = (...flags) => cli(["crd", "migrate-storage", widgets.name, "--backup-dir", widgets.folder, ...flags]);
  return { widgets, webhook, first, both, migrate };
}

async function savedText(folder) {
  return (await Promise.all((await readdir(folder)).map((name) => readFile(join(folder, name), "utf8")))).join();
}

describe.concurrent("a conversion webhook", () => {
  test("that drops a field stops migrate-storage, whose backup has the field if it is told to go on", async (t) => {
    const { widgets, both, migrate } = await disks(t, lossy);
    await widgets.install(both("v2"));
    const stopped = await migrate();
    expect(stopped).toMatchObject({ code: 1, stdout: expect.stringMatching(/conversion-lossy.*w: spec.legacy/s) });
    expect(JSON.stringify(stopped)).not.toContain("hunter2");
    expect((await widgets.get("w")).spec).toEqual(spec);

    expect(await savedText(backupIn(await succeeds(migrate("--allow-data-loss"))))).toContain("hunter2");
    expect([(await widgets.get("w")).spec, await storedOf(widgets)]).toEqual([{ size: "5Gi" }, ["v2"]]);
  });

  test("that drops a field stops a new storage version, which one that keeps it lets through", async (t) => {
    const { widgets, webhook, both } = await disks(t, lossy);
    expect(await widgets.report(both("v2"))).toMatchObject({ code: 3 });
    expect(webhook.received, "check sends no object to a URL that the cluster does not use").toBe(0);
    const loss = { code: 1, stdout: expect.stringMatching(/conversion-lossy.*w: spec.legacy/s) };
    expect(await widgets.run("apply", both("v2"))).toMatchObject(loss);
    await widgets.install(both("v1"));
    expect(await widgets.run("check", both("v2"))).toMatchObject(loss);

    webhook.convert = lossless;
    await succeeds(widgets.run("apply", both("v2")));
    await widgets.patch("w", { metadata: { labels: { a: "b" } } });
    expect([(await widgets.get("w")).spec, (await widgets.get("w", "v2")).spec]).toEqual([spec, { capacity: "5Gi" }]);
  });

  test("that is dropped while both versions stay served is a loss", async (t) => {
    const { widgets, both } = await disks(t, lossless);
    await widgets.install(both("v1"));
    const { code, findings } = await widgets.report(both("v1", { strategy: "None" }));
    const lost = findings
      .filter(({ severity }) => severity === "loss")
      .map(({ version, path }) => `${version} ${path}`);
    expect([code, lost]).toEqual([1, ["v1 spec.legacy", "v1 spec.size", "v2 spec.capacity"]]);
  });

  test("behind no Service is an error, is rolled back if forced, and is unverified if the input has the Service", async (t) => {
    const { widgets, webhook, both } = await disks(t, lossless);
    await widgets.install(both("v1"));
    const metadata = { namespace: widgets.namespace, name: "webhook" };
    const nowhere = both("v1", conversionBy({ service: metadata, caBundle: webhook.caBundle }));
    for (const command of ["check", "apply"])
      expect(await widgets.run(command, nowhere)).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(/Service \S+\/webhook.*webhook-unreachable/),
      });
    const before = (await widgets.live()).spec;
    expect(await widgets.run("apply", nowhere, "--allow-invalid", "--allow-unverified")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("put back"),
    });
    expect([(await widgets.live()).spec, (await widgets.get("w", "v2")).spec]).toEqual([before, { capacity: "5Gi" }]);

    const release = [nowhere, { apiVersion: "v1", kind: "Service", metadata }];
    expect(await widgets.run("apply", release)).toMatchObject({ code: 3 });
    await succeeds(widgets.run("apply", release, "--allow-unverified"));
    await succeeds(widgets.run("apply", both("v1")));
    expect((await widgets.get("w", "v2")).spec).toEqual({ capacity: "5Gi" });
  });

  test("that the API server cannot trust is rolled back with its new storage version", async (t) => {
    const { widgets, webhook, both } = await disks(t, lossless, ["elsewhere.example.com"]);
    const metadata = { namespace: widgets.namespace, name: "webhook" };
    await admin.create(kind("v1", "Service"), { metadata, spec: { type: "ExternalName", externalName: "localhost" } });
    const next = both("v2", conversionBy({ service: { ...metadata, port: webhook.port }, caBundle: webhook.caBundle }));
    const before = (await widgets.live()).spec;
    expect(await widgets.run("apply", next)).toMatchObject({ code: 3 });
    expect(await widgets.run("apply", next, "--allow-unverified")).toMatchObject({ code: 1 });
    expect([(await widgets.live()).spec, await storedOf(widgets)]).toEqual([before, ["v1"]]);
    expect((await widgets.get("w")).spec).toEqual(spec);
  });

  test("that its operator injected is no change, and stays", async (t) => {
    const { widgets, webhook, both } = await disks(t, lossless);
    const { conversion: _, ...plain } = both("v1").spec;
    const file = { ...both("v1"), spec: plain };
    await widgets.install(file);
    await admin
      .with({ fieldManager: "its-operator" })
      .patch(Crd, widgets, "merge", { spec: { conversion: webhook.conversion } });
    expect(await succeeds(widgets.run("apply", file))).toMatchObject({ stdout: "No changes\n" });
    const named = { ...file, spec: { ...plain, names: { ...plain.names, shortNames: ["wd"] } } };
    await succeeds(widgets.run("apply", named, "--allow-invalid", "--allow-unverified", "--force-conflicts"));
    expect((await widgets.live()).spec.conversion).toEqual(webhook.conversion);

    const none = widgets.versioned([v1], { conversion: { strategy: "None" } });
    expect(await widgets.run("apply", none, "--allow-invalid")).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/its-operator.*--force-conflicts/),
    });
  });

  test("goes in the same write as its version, so a kill after that leaves a safe CRD for the next run", async (t) => {
    const { widgets, first, both } = await disks(t, lossless);
    await widgets.install(both("v1"), "team");
    const proxy = await FaultProxy.start(access);
    t.onTestFinished(() => proxy.close());
    const kubeconfig = await writeKubeconfig(t, proxy.access, { token: await adminToken() });
    const args = ["crd", "apply", "-", "--ignore=version-removed", "--no-backup", `--kubeconfig=${kubeconfig}`];
    const child = spawn(keelson[0], [keelson[1], ...args], { stdio: ["pipe", "ignore", "ignore"] });
    proxy.rule = ({ isWrite, query }) =>
      isWrite && !query.has("dryRun") ? { insteadOfAnswer: () => child.kill("SIGKILL") } : undefined;
    child.stdin.end(JSON.stringify(first));
    expect(await once(child, "exit")).toEqual([null, "SIGKILL"]);
    expect((await widgets.live()).spec).toMatchObject({ versions: [{ name: "v1" }], conversion: { strategy: "None" } });

    await succeeds(widgets.run("apply", first));
    expect((await widgets.live()).metadata.annotations).toBeUndefined();
    await admin.with({ fieldManager: "team" }).apply(Crd, both("v1"));
    expect((await widgets.get("w")).spec).toEqual(spec);
  });

  test("is rolled back past its storage version by the steps that apply prints", async (t) => {
    const { widgets, first, both, migrate } = await disks(t, lossless);
    const applied = (size) =>
      admin.with({ fieldManager: "team" }).apply(widgets.resource("v2"), {
        metadata: { namespace: widgets.namespace, name: "x" },
        spec: { capacity: size },
      });
    await widgets.install(
      widgets.versioned([{ ...nonStorage(v1), served: false }, v2], { conversion: both("v2").spec.conversion }),
    );
    await applied("1Gi");
    const { code, stderr } = await widgets.run("apply", first);
    const [, to] = new RegExp(`keelson crd migrate-storage ${widgets.name} (--to \\S+)`).exec(stderr);
    const [, waiver] = /again with (--ignore \S+)/.exec(stderr);
    expect(code).toBe(1);

    expect((await succeeds(migrate(...to.split(" ")))).stdout).toContain("storage-changed");
    await applied("2Gi");
    await succeeds(widgets.run("apply", first, ...waiver.split(" ")));
    expect((await admin.list(widgets.resource())).map((one) => one.spec)).toEqual([spec, { size: "2Gi" }]);
  });

  test.for([
    ["with a webhook", true],
    ["with none", false],
  ])("cannot lose a value by no longer serving the only version that keeps it, %s", async ([, converts], t) => {
    const { widgets, webhook } = await disks(t, lossy);
    const conversion = converts ? webhook.conversion : undefined;
    await widgets.install(widgets.versioned([v1, nonStorage(v2)], { conversion }));
    const hidden = { ...v1, served: false };
    const next = widgets.versioned(converts ? [nonStorage(hidden), v2] : [hidden, nonStorage(v2)], { conversion });
    expect(await widgets.run("apply", next, "--allow-invalid")).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^loss.*w: spec.legacy/ms),
    });
  });

  test("that fails is never quoted, and makes even an unchanged CRD unverified", async (t) => {
    const { widgets, both } = await disks(t, (one) => {
      throw new Error(`cannot parse ${JSON.stringify(one.spec)}`);
    });
    await widgets.install(both("v1"));
    const narrower = { ...both("v1").spec, versions: [v1, nonStorage(version("v2", {}))] };
    const results = await Promise.all(
      [both("v1"), { ...both("v1"), spec: narrower }].map((crd) => widgets.run("check", crd)),
    );
    expect(results.map(({ code }) => code)).toEqual([3, 3]);
    expect(JSON.stringify(results)).not.toContain("hunter2");
  });

  test("that fails for one object leaves the reads of the others unverified, when it is replaced", async (t) => {
    const { widgets, both } = await disks(t, (one, to) => {
      if (one.spec.size === "odd") throw new Error("cannot convert");
      return lossless(one, to);
    });
    await widgets.add("odd", { size: "odd" });
    await widgets.install(both("v1"));
    const { conversion } = await startWebhook(t, lossless);
    expect(await widgets.run("apply", both("v1", conversion))).toMatchObject({
      code: 3,
      stdout: expect.stringContaining("shows only some of the objects"),
    });
  });

  test("with another CA, or at a dead URL, is unverified even with no objects", async (t) => {
    const [{ widgets, webhook, both }, other] = await Promise.all([disks(t, lossless), startWebhook(t, lossless)]);
    await admin.delete(widgets.resource(), { namespace: widgets.namespace, name: "w" });
    await widgets.install(both("v1"));
    const { clientConfig } = webhook.conversion.webhook;
    for (const changed of [{ caBundle: other.caBundle }, { url: "https://127.0.0.1:1/" }])
      expect(await widgets.report(both("v1", conversionBy({ ...clientConfig, ...changed })))).toMatchObject({
        code: 3,
        findings: [{ rule: "conversion-changed" }],
      });
  });

  test("keeps its CA if a release brings another along with its Service", async (t) => {
    const [widgets, first, second] = await Promise.all([
      Widgets.create(t),
      startWebhook(t, lossy),
      startWebhook(t, lossy),
    ]);
    const service = { namespace: widgets.namespace, name: "webhook" };
    const crd = ({ caBundle }) => widgets.versioned([v1], { conversion: conversionBy({ service, caBundle }) });
    await widgets.install(crd(first));
    await succeeds(widgets.run("apply", [crd(second), { apiVersion: "v1", kind: "Service", metadata: service }]));
    expect((await widgets.live()).spec.conversion.webhook.clientConfig.caBundle).toBe(first.caBundle);
  });
});
