import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ConfigMap, Secret, StatefulSet } from "../../../src/kube/objects/kinds.ts";
import { missingRules } from "../../../src/kube/rbac/access-review.ts";
import { text, version } from "../../../src/modules/crds/api/crd.test-support.ts";
import { until } from "../../../tools/common/wait.ts";
import { access, admin, cli, grant, kind, newAccount, unique, writeKubeconfig } from "../../support/cluster/cluster.ts";
import { succeeds, Widgets } from "../../support/crds/crds.ts";
import { backUpIn, createFamily, deleteCrds, ownedBy, restoreFrom, withOwned } from "../../support/crds/restores.ts";

const [Claim, Volume] = [kind("v1", "PersistentVolumeClaim"), kind("v1", "PersistentVolume")];

async function widgetIn(t) {
  const widgets = await Widgets.create(t);
  await widgets.install(widgets.crd({ a: text }));
  const owner = await widgets.add("w", { a: "x" });
  return { widgets, owner, at: (name) => ({ namespace: widgets.namespace, name }) };
}

describe.concurrent("keelson crd backup and restore of owners and what they own", () => {
  test.for(["owner", "child"])("links across two backups when the %s is restored first", async (first, t) => {
    const { widgets, parts, partsName, ref } = await createFamily(t, "widget-operator");
    const save = (name) => backUpIn(widgets, [name], { owned: { action: "count" } });
    const [owners, children] = await Promise.all([widgets.name, partsName].map(save));
    await deleteCrds(partsName, widgets.name);
    if (first === "child") expect((await succeeds(restoreFrom(children))).stdout).toMatch(/owner Widget w is gone/);
    for (const folder of [owners, children]) await succeeds(restoreFrom(folder));
    const { metadata } = await admin.get(parts, ref);
    expect(metadata).toMatchObject(ownedBy(await widgets.get("w")));
    expect(metadata.annotations).toBeUndefined();
  });

  test("saves owned Secrets and ConfigMaps when asked to, and otherwise says how many it left", async (t) => {
    const { widgets, owner, at } = await widgetIn(t);
    const template = { metadata: { labels: { a: "b" } }, spec: { containers: [{ name: "a", image: "localhost/a" }] } };
    const set = await admin.create(StatefulSet, {
      metadata: { ...at("set"), ...ownedBy(owner) },
      spec: { replicas: 0, selector: { matchLabels: { a: "b" } }, template },
    });
    const data = { password: btoa("hunter2-hunter2") };
    for (const name of ["lost", "rotated"])
      await admin.create(Secret, { metadata: { ...at(name), ...ownedBy(owner) }, data });
    await admin.create(Secret, { metadata: at("unrelated"), data });
    await admin.create(ConfigMap, { metadata: { ...at("indirect"), ...ownedBy(set) }, data: { a: "b" } });
    const save = (...flags) => succeeds(cli(["crd", "backup", widgets.name, "--backup-dir", widgets.folder, ...flags]));
    const [without, whole] = await Promise.all([save(), save("--owned")]);
    expect(without.stderr).toMatch(/2 Secrets, 1 ConfigMap.*--owned/);
    for (const file of await readdir(without.stdout.trim()))
      expect(await readFile(join(without.stdout.trim(), file), "utf8")).not.toContain(data.password);
    const folder = whole.stdout.trim();
    for (const file of await readdir(folder)) expect((await stat(join(folder, file))).mode & 0o777).toBe(0o600);

    await admin.delete(Secret, at("lost"));
    await admin.delete(ConfigMap, at("indirect"));
    await admin.patch(Secret, at("rotated"), "merge", { metadata: { ownerReferences: null }, data: { password: "" } });
    await admin.delete(StatefulSet, at("set"));
    await deleteCrds(widgets.name);
    expect((await restoreFrom(without.stdout.trim(), "--dry-run")).stdout).toMatch(/2 Secrets, 1 ConfigMap/);
    const { stdout, stderr } = await succeeds(restoreFrom(folder, "--fields"));
    expect(stdout).toMatch(/Secret \S+\/rotated: skipped, .*data\.password/);
    expect(stdout + stderr + whole.stderr).not.toMatch(new RegExp(`hunter2|${data.password}`));
    const [widget, lost] = [await widgets.get("w"), await admin.get(Secret, at("lost"))];
    expect(lost).toMatchObject({ data, metadata: ownedBy(widget) });
    expect((await admin.get(Secret, at("rotated"))).data).toEqual({ password: "" });
    expect((await admin.get(ConfigMap, at("indirect"))).data).toEqual({ a: "b" });

    await admin.delete(Secret, at("lost"));
    await admin.create(Secret, { metadata: { ...at("lost"), ...ownedBy(widget) }, data: { password: btoa("new") } });
    expect(await restoreFrom(folder)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/Secret \S+\/lost: .*data\.password; .*delete/),
    });
  });

  test("stops the garbage collector from deleting a child that outlived its owner's CRD", async (t) => {
    const { widgets, owner, at } = await widgetIn(t);
    const metadata = { ...at("s"), ...ownedBy(owner) };
    await admin.create(Secret, { metadata });
    const folder = await backUpIn(widgets, [widgets.name], withOwned);
    await admin.delete(Secret, metadata);
    await deleteCrds(widgets.name);
    // The collector cannot look for an owner in a version that it has never seen served.
    const ownerReferences = [{ ...metadata.ownerReferences[0], apiVersion: `${widgets.group}/v0` }];
    await admin.create(Secret, { metadata: { ...metadata, ownerReferences } });
    await succeeds(restoreFrom(folder));
    expect((await admin.get(Secret, metadata)).metadata).toMatchObject(ownedBy(await widgets.get("w")));
  });

  test("reports Secrets that it may not list as unknown, not as absent", async (t) => {
    const { widgets } = await widgetIn(t);
    const { namespace, group } = widgets;
    const token = await newAccount(namespace, "reader", [{ group: "", resource: "configmaps", verbs: ["list"] }]);
    const rights = [
      { group, resource: "widgets", verbs: ["list"] },
      { group: "apiextensions.k8s.io", resource: "customresourcedefinitions", verbs: ["get"] },
    ];
    t.onTestFinished(await grant(undefined, "reader", rights, namespace));
    await until("its rights", async () => !(await missingRules(admin, rights, "", { namespace, name: "reader" }))[0]);
    const flags = ["--backup-dir", widgets.folder, "--kubeconfig", await writeKubeconfig(t, access, { token })];
    const stderr = expect.stringMatching(/not known .*Secrets.*forbidden/);
    expect(await cli(["crd", "backup", widgets.name, ...flags])).toMatchObject({ code: 0, stderr });
    expect(await cli(["crd", "backup", widgets.name, ...flags, "--owned"])).toMatchObject({ code: 2, stderr });
  });

  test("binds a PVC to its own volume again, and holds back the owner of one whose volume is gone", async (t) => {
    const { widgets, owner, at } = await widgetIn(t);
    const [storage, name] = [{ storage: "1Mi" }, unique("volume")];
    const common = { accessModes: ["ReadWriteOnce"], storageClassName: name };
    await admin.create(Volume, {
      metadata: { name },
      spec: { ...common, capacity: storage, persistentVolumeReclaimPolicy: "Retain", hostPath: { path: "/none" } },
    });
    t.onTestFinished(() => admin.delete(Volume, { name }));
    await admin.create(Claim, {
      metadata: { ...at("data"), ...ownedBy(owner) },
      spec: { ...common, resources: { requests: storage } },
    });
    const phase = (wanted) => until(wanted, async () => (await admin.get(Volume, { name })).status.phase === wanted);
    const lose = async () => {
      await until("the binding", async () => (await admin.get(Claim, at("data"))).status.phase === "Bound");
      const folder = await backUpIn(widgets, [widgets.name], withOwned);
      await admin.delete(Claim, at("data"));
      await admin.delete(widgets.resource(), at("w"));
      await phase("Released");
      return folder;
    };
    await succeeds(restoreFrom(await lose(), "--allow-race"));
    await phase("Bound");
    const claim = await admin.get(Claim, at("data"));
    expect((await admin.get(Volume, { name })).spec.claimRef.uid).toBe(claim.metadata.uid);

    const folder = await lose();
    await admin.delete(Volume, { name });
    await until("the volume to go", async () => !(await admin.get(Volume, { name })));
    expect(await restoreFrom(folder)).toMatchObject({
      code: 2,
      stdout: expect.stringMatching(/data: not restored: its volume \S+ is gone.*Widget \S+ not restored/s),
    });
    expect([await admin.get(Claim, at("data")), await widgets.get("w")]).toEqual([undefined, undefined]);
  });

  test("a dry run finds a missing namespace while the CRD is missing too", async (t) => {
    const { widgets } = await widgetIn(t);
    const [Namespace, metadata] = [kind("v1", "Namespace"), { name: widgets.namespace }];
    const folder = await backUpIn(widgets, [widgets.name]);
    await deleteCrds(widgets.name);
    await admin.delete(Namespace, metadata);
    const stdout = expect.stringMatching(/not restored: .*namespace/);
    expect(await restoreFrom(folder, "--dry-run")).toMatchObject({ code: 2, stdout });
    expect(await widgets.live()).toBeUndefined();
    expect(await restoreFrom(folder)).toMatchObject({ code: 2, stdout });
  });

  test("names another saved version only for a value that did not come back", async (t) => {
    const widgets = await Widgets.create(t);
    const [v1, v2] = [version("v1", { a: text, old: text }), version("v2", { a: text })];
    await widgets.install(widgets.versioned([v1, { ...v2, storage: false }]));
    await Promise.all([widgets.add("plain", { a: "x" }), widgets.add("rich", { a: "x", old: "precious" })]);
    await widgets.install(widgets.versioned([{ ...v1, storage: false }, v2]));
    const folder = await backUpIn(widgets, [widgets.name]);
    await deleteCrds(widgets.name);
    for (const flags of [["--dry-run"], []]) {
      const { code, stdout } = await restoreFrom(folder, ...flags);
      expect([code, stdout]).toEqual([1, expect.stringMatching(/rich: .*spec\.old.*--from-version v1/)]);
      expect(stdout).not.toContain("plain");
    }
  });

  test("saves the versions that can be read when the conversion webhook is dead, and does not exit 0", async (t) => {
    const widgets = await Widgets.create(t);
    const webhook = { conversionReviewVersions: ["v1"], clientConfig: { url: "https://127.0.0.1:1/convert" } };
    const versions = [version("v1", { a: text }), version("v2", { a: text }, { storage: false })];
    await widgets.install(widgets.versioned(versions, { conversion: { strategy: "Webhook", webhook } }));
    await widgets.add("w", { a: "x" });
    const { code, stdout, stderr } = await cli(["crd", "backup", widgets.name, "--backup-dir", widgets.folder]);
    expect([code, stderr]).toEqual([2, expect.stringContaining("version v2 is not in the backup")]);
    await admin.delete(widgets.resource(), { namespace: widgets.namespace, name: "w" });
    expect((await succeeds(restoreFrom(stdout.trim()))).stdout).toContain("version v2 is not in the backup");
    expect((await widgets.get("w")).spec).toEqual({ a: "x" });
  });
});
