import { readdir, readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ConfigMap } from "../../../src/kube/objects/kinds.ts";
import { integer, object, text } from "../../../src/modules/crds/api/crd.test-support.ts";
import { Crd } from "../../../src/modules/crds/api/crd.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, cli, kubectl } from "../../support/cluster/cluster.ts";
import { backupIn, succeeds, Widgets } from "../../support/crds/crds.ts";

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
    // A CRD that cannot finish deleting occupies one of the server's few workers, and delays every other deletion.
    t.onTestFinished(() => widgets.patch("w", { metadata: { finalizers: null } }));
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
