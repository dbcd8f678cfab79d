import { spawn } from "node:child_process";
import { readdir, readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ConfigMap } from "../../src/kube/kinds.ts";
import { integer, object, text, version } from "../../src/modules/crds/crd.test-support.ts";
import { Crd } from "../../src/modules/crds/crd.ts";
import { issueAuthority } from "../../src/runtime/webhook/issue.ts";
import { until } from "../../tools/wait.ts";
import { admin, cli, cluster, helm, kubectl } from "../support/cluster.ts";
import { Widgets } from "../support/crds.ts";
import { keelson } from "../support/processes.ts";

const backupIn = ({ stderr }) => /Backed up to (\S+)\./.exec(stderr)[1];
const fieldsOf = (crd) => Object.keys(crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties);
const succeeds = async (running) => {
  const result = await running;
  expect(result, result.stderr).toMatchObject({ code: 0 });
  return result;
};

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

    await widgets.install(widgets.crd({ a: text, z: text }), "someone");
    const additive = [...others({ b: text }), widgets.crd({ a: text, b: text, z: text })];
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
});

describe.concurrent("keelson crd restore", () => {
  test("gives back a field that a forced rollback erased, and keeps the edits made since", async (t) => {
    const widgets = await Widgets.create(t);
    const ports = (more) => ({
      type: "array",
      items: object({ name: text, ...more }, { required: ["name"] }),
      "x-kubernetes-list-type": "map",
      "x-kubernetes-list-map-keys": ["name"],
    });
    const older = widgets.crd({ size: integer, ports: ports({}) }, object({ seen: integer }));
    const newer = widgets.crd(
      { size: integer, tls: text, ports: ports({ tls: text }) },
      object({ seen: integer, cert: text }),
    );
    await widgets.install(newer);
    await widgets.add("w", { size: 1, tls: "on", ports: [{ name: "a", tls: "on" }] }, { seen: 1, cert: "c" });

    const backup = backupIn(await succeeds(widgets.run("apply", older, "--allow-data-loss")));
    expect((await widgets.live()).metadata.annotations).toBeUndefined();
    await until("the rollback", async () => (await widgets.get("w")).spec.tls === undefined);
    await widgets.patch("w", { status: { seen: 2 } }, "status");
    await widgets.patch("w", { spec: { size: 2, ports: [{ name: "b" }, { name: "a" }] } });
    const restore = (...flags) => cli(["crd", "restore", backup, ...flags]);
    expect(await restore("--fields")).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/would prune .*spec\.tls/),
    });

    await succeeds(widgets.run("apply", newer));
    await until(
      "the new schema",
      async () =>
        (
          await admin.patch(
            widgets.resource(),
            { ...widgets, name: "w" },
            "merge",
            { spec: { tls: "x" } },
            { dryRun: true },
          )
        ).spec.tls,
    );
    for (const flags of [[], ["--fields", "--dry-run"]]) await succeeds(restore(...flags));
    expect((await widgets.get("w")).spec.tls).toBeUndefined();
    await succeeds(restore("--fields"));
    const { spec, status } = await widgets.get("w");
    expect([spec, status]).toEqual([
      { size: 2, tls: "on", ports: [{ name: "b" }, { name: "a", tls: "on" }] },
      { seen: 2, cert: "c" },
    ]);
    expect((await succeeds(restore("--fields"))).stdout).toContain("0 given fields, 1 skipped");
  });

  test("brings back a deleted CRD with specs, statuses and owners, and refuses a damaged backup", async (t) => {
    const widgets = await Widgets.create(t);
    const { namespace } = widgets;
    await widgets.install(widgets.crd({ id: integer }));
    const by = (...owners) => ({
      ownerReferences: owners.map(({ apiVersion, kind, metadata: { name, uid } }) => ({ apiVersion, kind, name, uid })),
    });
    const [lasting, vanishing] = await Promise.all(
      ["lasting", "vanishing"].map((name) => admin.create(ConfigMap, { metadata: { namespace, name } })),
    );
    const parent = await widgets.add(
      "z-parent",
      { id: 2n ** 62n + 1n },
      { note: "two\u2028lines" },
      { ...by(lasting), labels: { a: "b" } },
    );
    await widgets.add("child", {}, undefined, by(parent, vanishing));
    const backup = (
      await succeeds(cli(["crd", "backup", "--group", widgets.group, "--backup-dir", widgets.folder]))
    ).stdout.trim();
    const files = (await readdir(backup)).map((name) => join(backup, name));
    expect(await Promise.all([backup, ...files].map(async (path) => (await stat(path)).mode & 0o777))).toEqual([
      0o700, 0o600, 0o600, 0o600,
    ]);
    await kubectl(["delete", "crd", widgets.name]);
    await admin.delete(ConfigMap, vanishing.metadata);

    const [index, lines] = [join(backup, "index.json"), files.find((path) => path.endsWith(".jsonl"))];
    for (const [path, damage, problem] of [
      [lines, (text) => text.replace("child", "chilD"), "does not match its checksum"],
      [index, (text) => text.slice(0, 50), "is not JSON"],
      [index, (text) => text.replace('"version": 1', '"version": 2'), "in format 2"],
      [index, (text) => text.replace('"file": "', '"file": "../'), "is not an index"],
    ]) {
      const whole = await readFile(path, "utf8");
      await writeFile(path, damage(whole));
      expect(await cli(["crd", "restore", backup])).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(problem),
      });
      await writeFile(path, whole);
    }
    expect(await widgets.live()).toBeUndefined();

    expect((await succeeds(cli(["crd", "restore", backup]))).stdout).toMatch(
      /owner ConfigMap vanishing is gone.*1 CRDs and 2 objects created/s,
    );
    const restored = await widgets.get("z-parent");
    expect(restored).toMatchObject({
      spec: parent.spec,
      status: parent.status,
      metadata: { labels: { a: "b" }, ...by(lasting) },
    });
    expect(restored.metadata.annotations).toBeUndefined();
    expect((await widgets.get("child")).metadata.ownerReferences).toEqual(by(restored).ownerReferences);

    // As a run that was killed after creating the parent would have left things.
    await admin.delete(widgets.resource(), { namespace, name: "child" });
    await widgets.patch("z-parent", { status: null }, "status");
    await widgets.patch("z-parent", { metadata: { annotations: { "keelson.dev/restoring": parent.metadata.uid } } });
    await succeeds(cli(["crd", "restore", backup]));
    expect([(await widgets.get("z-parent")).status, (await widgets.get("child")).metadata.ownerReferences]).toEqual([
      parent.status,
      by(restored).ownerReferences,
    ]);
  });

  test("brings back objects that were saved while their CRD was being deleted", async (t) => {
    const widgets = await Widgets.create(t);
    await widgets.install(widgets.crd({ a: text }));
    await widgets.add("w", { a: "x" }, undefined, { finalizers: ["example.com/held"] });
    await admin.delete(Crd, widgets);
    await until("the deletion to begin", async () => (await widgets.get("w")).metadata.deletionTimestamp);
    const { stdout } = await succeeds(cli(["crd", "backup", widgets.name, "--backup-dir", widgets.folder]));
    await widgets.patch("w", { metadata: { finalizers: null } });
    await until("the CRD to go", async () => (await widgets.live()) === undefined);
    await succeeds(cli(["crd", "restore", stdout.trim()]));
    expect((await widgets.get("w")).spec).toEqual({ a: "x" });
  });

  test("opens a backup in format 1", async (t) => {
    t.onTestFinished(() => admin.delete(Crd, { name: "relics.format-one.test.keelson.dev" }));
    await succeeds(cli(["crd", "restore", "test/cases/backup-format-1"]));
    expect(
      await kubectl(["get", "relics.format-one.test.keelson.dev", "first", "-o=jsonpath={.spec.id} {.status.seen}"]),
    ).toBe("4611686018427387905 true");
  });
});

describe.concurrent("keelson crd adopt", () => {
  test("hands a CRD from kubectl to Helm, after which nothing needs force", async (t) => {
    const widgets = await Widgets.create(t);
    const [one, two, three] = [{ a: text }, { a: text, b: text }, { a: text, b: text, c: text }].map((fields) =>
      widgets.crd(fields),
    );
    const release = ["first", "-n", widgets.namespace];
    const adopt = (name, ...flags) => widgets.run("adopt", one, "--release", name, "-n", widgets.namespace, ...flags);
    await kubectl(["apply", "-f", "-"], { input: JSON.stringify(one) });
    await until("the CRD", () => widgets.add("w", { a: "x" }));
    await succeeds(adopt("first", "--dry-run"));
    await expect(helm(["install", ...release, await widgets.chart(one)])).rejects.toThrow("ownership");

    await succeeds(adopt("first"));
    expect([(await widgets.live()).metadata.generation, (await adopt("first")).stdout]).toEqual([
      1,
      expect.stringContaining("already adopted"),
    ]);
    await helm(["install", ...release, await widgets.chart(one)]);
    await succeeds(widgets.run("apply", two));
    await helm(["upgrade", ...release, await widgets.chart(three)]);
    expect(fieldsOf(await widgets.live())).toEqual(["a", "b", "c"]);
    await helm(["rollback", ...release]);
    expect([fieldsOf(await widgets.live()), (await widgets.get("w")).spec]).toEqual([["a"], { a: "x" }]);

    expect(await adopt("second")).toMatchObject({ code: 2, stderr: expect.stringContaining("--force") });
    expect((await succeeds(adopt("second", "--force"))).stdout).toMatch(
      /warning: uninstalling release \S+first deletes it/,
    );
    await helm(["install", "second", "-n", widgets.namespace, await widgets.chart(two)]);
  });
});

describe.concurrent("keelson crd migrate-storage", () => {
  const [v1, v2] = [version("v1", { a: text, old: text }), version("v2", { a: text })];

  async function storedAsV1(t, count) {
    const widgets = await Widgets.create(t);
    await widgets.install(widgets.versioned([v1]));
    for (let index = 0; index < count; index++)
      await admin.apply(widgets.resource(), {
        metadata: { namespace: widgets.namespace, name: `w${index}` },
        spec: { a: "x" },
      });
    return { widgets, args: ["crd", "migrate-storage", widgets.name, "--backup-dir", widgets.folder] };
  }

  test("that is killed leaves storedVersions, and run again lets the old version go", async (t) => {
    const { widgets, args } = await storedAsV1(t, 30);
    await widgets.install(widgets.versioned([{ ...v1, storage: false }, v2]));
    const isMigrated = async (name) =>
      (await widgets.get(name, "v2")).metadata.managedFields[0].apiVersion.endsWith("/v2");
    const child = spawn(keelson[0], [keelson[1], ...args, "--qps=0.2", `--kubeconfig=${cluster.kubeconfig}`], {
      stdio: "ignore",
    });
    t.onTestFinished(() => void child.kill());
    await until("the first object", () => isMigrated("w0"));
    child.kill("SIGKILL");
    expect([await isMigrated("w9"), (await widgets.live()).status.storedVersions]).toEqual([false, ["v1", "v2"]]);
    const last = widgets.versioned([v2]);
    expect((await widgets.run("apply", last, "--allow-invalid")).stdout).toContain("migrate-storage");

    await succeeds(cli(args));
    await succeeds(widgets.run("apply", last, "--ignore=version-removed"));
    await until("v1 to go", async () => (await widgets.get("w0")) === undefined);
    expect(await admin.list(widgets.resource("v2"))).toHaveLength(30);
    await admin.apply(widgets.resource("v2"), {
      metadata: { namespace: widgets.namespace, name: "w9" },
      spec: { a: "y" },
    });
  });

  test("refuses to drop a field that only the old version has, and saves it if told to go on", async (t) => {
    const { widgets, args } = await storedAsV1(t, 1);
    await widgets.patch("w0", { spec: { old: "precious" } });
    await widgets.install(widgets.versioned([{ ...v1, storage: false }, v2]));
    expect(await cli(args)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/storage-lossy.*w0: spec.old is pruned/s),
    });
    expect((await widgets.get("w0")).spec.old).toBe("precious");

    const backup = backupIn(await succeeds(cli([...args, "--allow-data-loss"])));
    expect((await widgets.get("w0")).spec.old).toBeUndefined();
    await widgets.install(widgets.versioned([v1, { ...v2, storage: false }]));
    await until("the field", async () => {
      await succeeds(cli(["crd", "restore", backup, "--fields", "--from-version=v1"]));
      return (await widgets.get("w0")).spec.old === "precious";
    });
  });
});
