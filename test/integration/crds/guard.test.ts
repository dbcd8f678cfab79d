import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { ValidatingWebhookConfiguration } from "../../../src/kube/objects/kinds.ts";
import { missingRules } from "../../../src/kube/rbac/access-review.ts";
import { kept, object, text } from "../../../src/modules/crds/api/crd.test-support.ts";
import { Crd } from "../../../src/modules/crds/api/crd.ts";
import { issueAuthority, issueLeaf } from "../../../src/runtime/certificates/issue.ts";
import { eventRules } from "../../../src/runtime/rbac.ts";
import { until } from "../../../tools/common/wait.ts";
import { access, admin, helm, kubectl, tokenOf, writeKubeconfig } from "../../support/cluster/cluster.ts";
import { startOperator } from "../../support/common/processes.ts";
import { lossless, nonStorage, startWebhook, v1, v2 } from "../../support/crds/conversion.ts";
import { Widgets } from "../../support/crds/crds.ts";

const annotation = "keelson.dev/allow-data-loss";

/** The chart's roles and webhook, with the operator as a process on loopback. It is in force when this resolves. */
async function startGuard(t, settings = {}) {
  const widgets = await Widgets.create(t);
  const { namespace, folder, group } = widgets;
  const values = {
    migrations: { enabled: false },
    crdGuard: { enabled: true, groups: [group], ...settings },
  };
  const rendered = await helm(["template", "keelson", "charts/keelson", "-n", namespace, "-f", "-"], {
    input: JSON.stringify(values),
  });
  const objects = parseAllDocuments(rendered).flatMap((document) => document.toJS() ?? []);
  const ofKind = (pattern) => objects.filter(({ kind }) => pattern.test(kind));
  await kubectl(["apply", "--validate=false", "-f", "-"], {
    input: JSON.stringify({ apiVersion: "v1", kind: "List", items: ofKind(/Role|ServiceAccount/) }),
  });
  const asGuard = admin.with({ as: `system:serviceaccount:${namespace}:keelson` });
  const rights = [{ group, resource: "*", verbs: ["list"] }, ...eventRules];
  await until("its rights", async () => (await missingRules(asGuard, rights, namespace)).length === 0);

  const validity = { nowMs: Date.now(), lifetimeMs: 3_600_000 };
  const authority = await issueAuthority("test", validity);
  const leaf = await issueLeaf(authority, { hosts: ["127.0.0.1"] }, validity);
  await Promise.all([writeFile(join(folder, "tls.crt"), leaf.cert), writeFile(join(folder, "tls.key"), leaf.key)]);
  const flags = ofKind(/Deployment/)[0].spec.template.spec.containers[0].args.filter((flag) =>
    /^--(modules|crd-guard)/.test(flag),
  );
  const kubeconfig = await writeKubeconfig(t, access, { token: await tokenOf(namespace, "keelson") });
  const operator = startOperator(
    kubeconfig,
    namespace,
    ...flags,
    `--webhook-cert-dir=${folder}`,
    "--webhook-bind-address=127.0.0.1:0",
  );
  t.onTestFinished(() => operator.kill());
  const { port } = await operator.logged("listening", { server: "webhook" });

  const [older, newer] = [widgets.crd({ a: text }), widgets.crd({ a: text, b: text, c: text })];
  const release = ["widgets", "-n", namespace];
  await helm(["install", ...release, await widgets.chart(older)]);
  const [{ metadata, webhooks }] = ofKind(/ValidatingWebhookConfiguration/);
  const clientConfig = { url: `https://127.0.0.1:${port}/crd-guard`, caBundle: btoa(authority.cert) };
  await admin.create(ValidatingWebhookConfiguration, { metadata, webhooks: [{ ...webhooks[0], clientConfig }] });
  t.onTestFinished(() => admin.delete(ValidatingWebhookConfiguration, metadata));
  await until("the guard", async () => {
    await admin.delete(Crd, widgets, { dryRun: true }).catch(() => undefined);
    return /webhook_requests_total\{webhook="\/crd-guard"/.test(
      await (await operator.get("metrics", "/metrics")).text(),
    );
  });
  await helm(["upgrade", ...release, await widgets.chart(newer)]);
  await until(
    "the new fields",
    async () =>
      (
        await admin.create(
          widgets.resource(),
          { metadata: { namespace, name: "w" }, spec: { b: "x" } },
          { dryRun: true },
        )
      ).spec.b,
  );
  const annotate = (value) =>
    admin.patch(Crd, widgets, "merge", { metadata: { annotations: { [annotation]: value } } });
  return { widgets, older, release, operator, annotate };
}

describe.concurrent("the CRD guard", () => {
  test("denies a lossy rollback, an uninstall and a collection delete, but nothing that loses no data", async (t) => {
    const { widgets, release, annotate } = await startGuard(t);
    await admin.delete(Crd, widgets, { dryRun: true });
    await widgets.add("w", { b: "hunter2" });

    const denial = await helm(["rollback", ...release]).catch(String);
    expect(denial).toMatch(/would erase spec\.b \(\S+\/w: spec\.b is pruned\)/);
    expect(denial).not.toContain("hunter2");
    await expect(helm(["uninstall", ...release])).rejects.toThrow();
    const path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    const all = { method: "DELETE", path, action: "delete", query: { fieldSelector: `metadata.name=${widgets.name}` } };
    await expect(admin.request(all)).rejects.toThrow("would delete all its objects");
    expect((await widgets.get("w")).spec).toEqual({ b: "hunter2" });

    await widgets.install(widgets.crd({ b: text, d: text }));
    await annotate("yes");
    await expect(admin.request(all)).rejects.toThrow("would delete all its objects");
    await annotate((await widgets.live()).metadata.uid);
    await kubectl(["delete", "crd", widgets.name]);
  });

  test("admits the change whose token it printed and no other, and apply shows it the token", async (t) => {
    const { widgets, older, annotate } = await startGuard(t);
    await widgets.add("w", { a: "x", b: "x", c: "x" });
    const token = /allow-data-loss=(\w{12})/.exec(await widgets.install(older).catch(String))[1];
    expect(await widgets.report(older)).toMatchObject({
      code: 1,
      lossToken: token,
      findings: [{ severity: "loss" }, { severity: "loss" }],
    });
    await annotate(token);
    for (const other of [widgets.crd({}), widgets.crd({ a: text, b: text })])
      await expect(widgets.install(other)).rejects.toThrow("would erase");
    await widgets.install(older);
    expect(await widgets.run("apply", widgets.crd({}), "--allow-data-loss", "--force-conflicts")).toMatchObject({
      code: 0,
    });
  });

  test("denies all that check calls a loss: a scalar type for a kept field, a status, and a conversion", async (t) => {
    const { widgets } = await startGuard(t);
    const webhook = await startWebhook(t, lossless);
    const crd = (storage, conversion, spec = { ...kept, properties: { size: text, legacy: text } }, status = kept) => {
      const first = { ...v1, schema: { openAPIV3Schema: object({ spec, status }) } };
      const second = { ...v2, schema: { openAPIV3Schema: object({ spec: object({ capacity: text }), status: kept }) } };
      return widgets.versioned(storage === "v1" ? [first, nonStorage(second)] : [nonStorage(first), second], {
        conversion,
      });
    };
    await widgets.install(crd("v1", webhook.conversion));
    await admin.create(widgets.resource(), {
      metadata: { namespace: widgets.namespace, name: "w" },
      spec: { size: "5Gi", legacy: "x", image: { tag: "1" } },
      status: { volume: "vol-1" },
    });
    const typed = { ...kept, properties: { size: text, legacy: text, image: text } };
    for (const [next, path] of [
      [crd("v1", webhook.conversion, typed), "spec.image"],
      [crd("v1", webhook.conversion, undefined, object({})), "status.volume"],
      [crd("v1", { strategy: "None" }), "spec.size"],
      [crd("v2", webhook.conversion), "spec.image"],
    ]) {
      const { code, lossToken } = await widgets.report(next);
      const denial = await admin
        .patch(Crd, widgets, "json", [{ op: "replace", path: "/spec", value: next.spec }])
        .catch(String);
      expect([code, denial]).toEqual([1, expect.stringMatching(`would erase .*${path}.*=${lossToken}`)]);
    }
    await widgets.patch("w", { spec: { image: null } });
    await widgets.install(crd("v2", webhook.conversion));
  });

  test("in warn mode only warns", async (t) => {
    const { widgets, older } = await startGuard(t, { mode: "warn" });
    await widgets.add("w", { b: "x" });
    const applying = kubectl(["apply", "--server-side", "--force-conflicts", "--warnings-as-errors", "-f", "-"], {
      input: JSON.stringify(older),
    });
    await expect(applying).rejects.toThrow("would erase spec.b");
    await until("the change", async () => (await widgets.get("w")).spec.b === undefined);
  });

  test.for([
    [{ failurePolicy: "Ignore" }, true],
    [{ mode: "warn" }, true],
    [{}, false],
  ])("that is down with %j admits a change: %s; an annotation always", async ([settings, admits], t) => {
    const { widgets, older, operator, annotate } = await startGuard(t, settings);
    await widgets.add("w", { b: "x" });
    await operator.kill();
    await annotate("anything");
    expect(
      await widgets.install(older).then(
        () => true,
        () => false,
      ),
    ).toBe(admits);
  });
});
