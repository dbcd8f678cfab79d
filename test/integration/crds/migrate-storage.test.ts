import { spawn } from "node:child_process";
import { describe, expect, test } from "vitest";
import { text, version } from "../../../src/modules/crds/api/crd.test-support.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, cli, cluster } from "../../support/cluster/cluster.ts";
import { keelson } from "../../support/common/processes.ts";
import { backupIn, succeeds, Widgets } from "../../support/crds/crds.ts";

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
