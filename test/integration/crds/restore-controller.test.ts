import { describe, expect, test } from "vitest";
import { ignoring } from "../../../src/kube/errors.ts";
import { Pod, ServiceAccount } from "../../../src/kube/objects/kinds.ts";
import { backUp } from "../../../src/modules/crds/act/backup/save.ts";
import { text } from "../../../src/modules/crds/api/crd.test-support.ts";
import { definitionIn, openBackup } from "../../../src/modules/crds/backup/format.ts";
import { restore } from "../../../src/modules/crds/commands/restore.ts";
import { awaitEstablished } from "../../../src/modules/crds/observe/crds.ts";
import { until } from "../../../tools/common/wait.ts";
import { access, admin, adminToken, cli, grant, kind, writeKubeconfig } from "../../support/cluster/cluster.ts";
import { FaultProxy } from "../../support/cluster/fault-proxy.ts";
import { succeeds, Widgets } from "../../support/crds/crds.ts";
import { backUpIn, createFamily, deleteCrds, ownedBy, restoreFrom } from "../../support/crds/restores.ts";

/** With one version it is never called. */
const conversion = {
  strategy: "Webhook",
  webhook: { conversionReviewVersions: ["v1"], clientConfig: { url: "https://127.0.0.1:1/convert" } },
};

/** The fastest controller there can be: it reconciles after each write, before `restore` hears the answer. */
async function restoreBeside(t, reconcile, folder, ...flags) {
  const proxy = await FaultProxy.start(access);
  t.onTestFinished(() => proxy.close());
  proxy.rule = ({ isWrite }) => (isWrite ? { beforeAnswer: reconcile } : undefined);
  const kubeconfig = await writeKubeconfig(t, proxy.access, { token: await adminToken() });
  return restoreFrom(folder, "--kubeconfig", kubeconfig, ...flags);
}

/** What a controller would now provision afresh. */
async function lacking({ widgets, parts, ref }) {
  const widget = await widgets.get("w");
  if (widget === undefined) return [];
  return [...(widget.status?.id ? [] : ["status"]), ...((await admin.get(parts, ref)) ? [] : ["child"])];
}

async function deleteObjects({ widgets, parts, ref }) {
  for (const resource of [parts, widgets.resource()]) await admin.delete(resource, ref);
}

async function expectWhole({ widgets, parts, ref }, manager) {
  const [widget, part] = [await widgets.get("w"), await admin.get(parts, ref)];
  expect([widget.status, part.spec]).toEqual([{ id: "original" }, { a: "tuned" }]);
  expect(part.metadata).toMatchObject(ownedBy(widget));
  for (const { metadata, apiVersion } of [widget, part]) {
    expect(metadata.annotations).toBeUndefined();
    for (const entry of metadata.managedFields.filter((one) => one.manager !== "keelson-restored"))
      expect(entry).toMatchObject({ apiVersion, manager });
  }
}

function definitionOf({ spec, metadata }) {
  const managers = metadata.managedFields.filter(({ subresource }) => !subresource);
  return { spec, annotations: metadata.annotations, managers };
}

describe.concurrent("keelson crd restore beside a controller", () => {
  test.for([
    ["its CRD has other objects", undefined],
    ["its CRD has a conversion webhook", { conversion }],
  ])("an object arrives with its status and after its children, when %s", async ([, more], t) => {
    const all = await createFamily(t, "kubectl-patch", more);
    const { widgets } = all;
    const folder = await backUpIn(widgets, [widgets.name, all.partsName]);
    await deleteObjects(all);
    if (!more) await widgets.add("bystander", {});
    const before = definitionOf(await widgets.live());
    const seen = [];
    const result = await restoreBeside(t, async () => seen.push(...(await lacking(all))), folder);
    expect([seen, result.code], result.stdout + result.stderr).toEqual([[], 0]);
    await expectWhole(all, "kubectl-patch");
    expect(definitionOf(await widgets.live())).toEqual(before);
  });

  test.for([
    ["no webhook", undefined],
    ["a conversion webhook", { conversion }],
  ])("a run that is killed after every write is safe and gets done, with %s", async ([, more], t) => {
    const all = await createFamily(t, "widget-operator", more);
    const { widgets } = all;
    const backup = await openBackup(await backUpIn(widgets, [widgets.name, all.partsName]));
    const before = definitionOf(await widgets.live());
    await deleteCrds(all.partsName, widgets.name);
    const progressLines = [];
    let runs = 0;
    for (let isKilled = true; isKilled; runs += 1) {
      expect(runs).toBeLessThan(30);
      isKilled = false;
      const dying = admin.with({
        fieldManager: "keelson",
        afterWrite: () => {
          isKilled = true;
        },
        beforeWrite: () => {
          if (isKilled) throw new Error("killed");
        },
      });
      await restore(dying, backup, { timeoutMs: 60_000, progress: () => {} }).catch((error) => {
        if (!isKilled) throw error;
      });
      expect(await lacking(all)).toEqual([]);
      const live = await widgets.live();
      if (!live?.metadata.annotations || progressLines.length > 0) continue;
      await awaitEstablished(admin, live.metadata, 60_000);
      const meanwhile = await backUp(admin, [live], widgets.folder, (line) => progressLines.push(line));
      const [entry] = meanwhile.index.crds;
      expect((await definitionIn(meanwhile, entry)).spec).toEqual(before.spec);
      expect(entry.objects.map(({ version }) => version)).toEqual(["v1"]);
    }
    expect(progressLines.join()).toContain("unfinished restore");
    expect(runs).toBeGreaterThan(6);
    await expectWhole(all, "widget-operator");
    expect(definitionOf(await widgets.live())).toEqual(before);
  });

  test("stops before any write where a race remains, names the controller, and reports what it changed", async (t) => {
    const all = await createFamily(t, "widget-operator", { conversion });
    const { widgets, parts, ref } = all;
    const folder = await backUpIn(widgets, [widgets.name, all.partsName]);
    await deleteObjects(all);
    await widgets.add("bystander", {});
    const { resourceVersion } = (await widgets.live()).metadata;
    for (const flags of [["--dry-run"], []])
      expect(await restoreFrom(folder, ...flags)).toMatchObject({
        code: 2,
        stderr: expect.stringMatching(/nothing was restored.*widget-operator.*its status.*--allow-race/),
      });
    expect([await widgets.get("w"), await admin.get(parts, ref)]).toEqual([undefined, undefined]);
    expect((await widgets.live()).metadata.resourceVersion).toBe(resourceVersion);

    const reset = () => admin.patch(parts, ref, "merge", { spec: { a: "default" } }).catch(ignoring(404));
    const { code, stdout } = await restoreBeside(t, reset, folder, "--allow-race");
    expect([code, stdout]).toEqual([1, expect.stringMatching(/Part \S+\/w: differs from the backup in spec\.a\n/)]);
    expect(stdout).not.toMatch(/tuned|default/);
    expect((await widgets.get("w")).status).toEqual({ id: "original" });
    expect((await succeeds(restoreFrom(folder))).stdout).toMatch(/Part \S+\/w: skipped, .*differs .* spec\.a\n/);
  });

  test("holds back an owner until its children from another backup are there", async (t) => {
    const all = await createFamily(t, "widget-operator");
    const { widgets, partsName } = all;
    const saved = await succeeds(cli(["crd", "backup", widgets.name, "--backup-dir", widgets.folder]));
    expect(saved.stderr).toContain(`own them: 1 Part; keelson crd backup --group ${widgets.group}`);
    const [owners, children] = [saved.stdout.trim(), await backUpIn(widgets, [partsName])];
    expect((await openBackup(owners)).index.version).toBe(1);
    await deleteObjects(all);
    expect(await restoreFrom(owners)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/nothing was restored.*widget-operator.*Part \S+\/w.*first.*--allow-race/),
    });
    expect(await widgets.get("w")).toBeUndefined();
    for (const folder of [children, owners, children]) await succeeds(restoreFrom(folder));
    await expectWhole(all, "widget-operator");
  });

  test("fails for an object that was made afresh, and not for the saved or restored one that was edited", async (t) => {
    const all = await createFamily(t, "kubectl-patch");
    const { widgets, parts, ref } = all;
    const folder = await backUpIn(widgets, [widgets.name, all.partsName]);
    const expectEditPasses = async () => {
      const editor = admin.with({ fieldManager: "kubectl-patch" });
      await editor.patch(parts, ref, "merge", { spec: { a: "edited" } });
      expect((await succeeds(restoreFrom(folder))).stdout).toMatch(/Part \S+: skipped, and differs .* spec\.a\n/);
    };
    await expectEditPasses();

    await deleteObjects(all);
    const owner = await widgets.add("w", { a: "x" });
    await admin.create(parts, { metadata: { ...ref, ...ownedBy(owner) }, spec: { a: "default" } });
    expect(await restoreFrom(folder)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/Part .* spec\.a; .*delete .*\nWidget .* status; --fields .*\n/),
    });
    await admin.delete(parts, ref);
    await succeeds(restoreFrom(folder, "--fields"));
    await expectWhole(all, expect.any(String));
    await expectEditPasses();
  });

  test("goes through the real version when admission refuses the temporary one", async (t) => {
    const all = await createFamily(t, "kubectl-patch");
    const { widgets, ref } = all;
    const folder = await backUpIn(widgets, [widgets.name, all.partsName]);
    await deleteObjects(all);
    const rule = { apiGroups: [widgets.group], apiVersions: ["*"], operations: ["CREATE", "UPDATE"], resources: ["*"] };
    const validations = [{ expression: "request.requestKind.version == 'v1' && object.metadata.name != 'probe'" }];
    for (const [name, spec] of [
      ["ValidatingAdmissionPolicy", { matchConstraints: { resourceRules: [rule] }, validations }],
      ["ValidatingAdmissionPolicyBinding", { policyName: widgets.group, validationActions: ["Deny"] }],
    ]) {
      const policy = kind("admissionregistration.k8s.io/v1", name);
      const { metadata } = await admin.create(policy, { metadata: { name: widgets.group }, spec });
      t.onTestFinished(() => admin.delete(policy, metadata));
    }
    const probe = () => admin.create(widgets.resource(), { metadata: { ...ref, name: "probe" } }, { dryRun: true });
    await until("the policy", async () => !(await probe().catch(ignoring(422))));
    await succeeds(restoreFrom(folder));
    await expectWhole(all, "kubectl-patch");
  });

  test("unstages the CRD when it is interrupted", async (t) => {
    const all = await createFamily(t, "kubectl-patch", { conversion });
    const { widgets } = all;
    const backup = await openBackup(await backUpIn(widgets, [widgets.name, all.partsName]));
    await deleteObjects(all);
    const before = definitionOf(await widgets.live());
    const stop = new AbortController();
    const client = admin.with({ afterWrite: () => stop.abort(new Error("interrupted")) });
    const options = { timeoutMs: 60_000, progress: () => {}, signal: stop.signal };
    await expect(restore(client, backup, options)).rejects.toThrow("interrupted");
    expect([definitionOf(await widgets.live()), await widgets.get("w")]).toEqual([before, undefined]);
  });

  test("finds a running controller by its RBAC rules, though the CRDs are gone and the backup names none", async (t) => {
    const { widgets, partsName } = await createFamily(t, "kubectl-create");
    const { namespace, group } = widgets;
    const folder = await backUpIn(widgets, [widgets.name, partsName]);
    await deleteCrds(partsName, widgets.name);
    await admin.create(ServiceAccount, { metadata: { namespace, name: "operator" } });
    await grant(namespace, "operator", [{ group, resource: "widgets", verbs: ["watch", "update"] }]);
    const { metadata } = await admin.create(Pod, {
      metadata: { namespace, name: "operator-0" },
      spec: { serviceAccountName: "operator", containers: [{ name: "a", image: "localhost/none" }] },
    });
    await admin.patch(Pod, metadata, "merge", { status: { phase: "Running" } }, { subresource: "status" });
    expect(await restoreFrom(folder)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`Pod ${namespace}/operator-0`),
    });
    expect(await widgets.live()).toBeUndefined();
    await admin.delete(Pod, metadata);
    await succeeds(restoreFrom(folder, "--dry-run"));
  });

  test.for([
    ["no webhook", undefined],
    ["a conversion webhook", { conversion }],
  ])("brings back an object that predates a rule, as the dry run says, with %s", async ([, more], t) => {
    const widgets = await Widgets.create(t);
    const crd = (a) => widgets.crd({ a }, undefined, more);
    await widgets.install(crd(text), "helm");
    await widgets.add("w", { a: "too long" }, { id: "original" });
    const rules = [{ rule: "self != 'too long'" }];
    await widgets.install(crd({ ...text, maxLength: 3, "x-kubernetes-validations": rules }), "helm");
    const folder = await backUpIn(widgets, [widgets.name]);
    await admin.delete(widgets.resource(), { namespace: widgets.namespace, name: "w" });
    const before = definitionOf(await widgets.live());
    for (const flags of [["--dry-run"], []]) {
      const { code, stdout } = await restoreFrom(folder, ...flags);
      expect([code, stdout]).toEqual([2, expect.stringMatching(/not restored.*spec\.a.*--allow-invalid/)]);
      expect(stdout).not.toContain("too long");
    }
    const expectBack = async () => {
      expect(await widgets.get("w")).toMatchObject({ spec: { a: "too long" }, status: { id: "original" } });
      expect(definitionOf(await widgets.live())).toEqual(before);
    };
    await succeeds(restoreFrom(folder, "--allow-invalid"));
    await expectBack();
    await deleteCrds(widgets.name);
    await succeeds(restoreFrom(folder));
    await expectBack();
  });
});
