import { expect, test } from "vitest";
import { Pod } from "../../src/kube/objects/kinds.ts";
import { text } from "../../src/modules/crds/api/crd.test-support.ts";
import { Crd } from "../../src/modules/crds/api/crd.ts";
import { Service } from "../../src/modules/crds/conversion/webhook.ts";
import { issueAuthority, issueLeaf } from "../../src/runtime/certificates/issue.ts";
import { until } from "../../tools/common/wait.ts";
import { admin, cluster, helm } from "../support/cluster/cluster.ts";
import { installKeelson } from "../support/cluster/installed.ts";
import { conversionBy, nonStorage, v1, v2 } from "../support/crds/conversion.ts";
import { succeeds, Widgets } from "../support/crds/crds.ts";

/** It renames size to capacity and back, and drops every other field. */
const lossyWebhook = `
  require("node:https").createServer({ cert: process.env.cert, key: process.env.key, keepAliveTimeout: 0 }, async (incoming, response) => {
    const { request: { uid, objects, desiredAPIVersion: apiVersion }, ...review } = await require("node:stream/consumers").json(incoming);
    const convertedObjects = objects.map(({ spec, ...rest }) =>
      ({ ...rest, apiVersion, spec: apiVersion.endsWith("/v2") ? { capacity: spec.size } : { size: spec.capacity } }));
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ ...review, response: { uid, result: { status: "Success" }, convertedObjects } }));
  }).listen(9443);`;

/** Resolves to the stanza for a webhook that runs as a pod behind a Service. */
async function webhookIn(namespace) {
  const validity = { nowMs: Date.now(), lifetimeMs: 3_600_000 };
  const authority = await issueAuthority("conversion", validity);
  const { cert, key } = await issueLeaf(authority, { hosts: [`converter.${namespace}.svc`] }, validity);
  const metadata = { namespace, name: "converter" };
  const labels = { app: "converter" };
  const { repository, tag } = cluster.images.operator;
  const container = {
    name: "converter",
    image: `${repository}:${tag}`,
    command: ["node", "-e", lossyWebhook],
    env: Object.entries({ cert, key }).map(([name, value]) => ({ name, value })),
    readinessProbe: { tcpSocket: { port: 9443 }, periodSeconds: 1 },
  };
  const spec = { containers: [container], terminationGracePeriodSeconds: 0 };
  await admin.create(Pod, { metadata: { ...metadata, labels }, spec });
  await admin.create(Service, { metadata, spec: { selector: labels, ports: [{ port: 443, targetPort: 9443 }] } });
  return conversionBy({ service: { ...metadata, path: "/convert" }, caBundle: btoa(authority.cert) });
}

test("the guard as a pod with its own certificate denies a loss by a schema, or by a webhook behind a Service", async (t) => {
  const widgets = await Widgets.create(t);
  await widgets.install(widgets.versioned([v1]));
  await widgets.add("w", { size: "5Gi", legacy: "x" });
  const conversion = await webhookIn(widgets.namespace);
  await installKeelson(
    widgets.namespace,
    `migrations.enabled=false,crdGuard.enabled=true,crdGuard.groups={${widgets.group}}`,
  );
  t.onTestFinished(async () => {
    await helm(["uninstall", "keelson", "-n", widgets.namespace]);
    await until("the guard to end", () => admin.delete(Crd, widgets, { dryRun: true }));
  });

  await until("the guard", async () =>
    /would delete all/.test(await admin.delete(Crd, widgets, { dryRun: true }).then(String, String)),
  );
  await expect(widgets.install(widgets.crd({ size: text }))).rejects.toThrow("would erase spec.legacy");

  const stored = widgets.versioned([nonStorage(v1), v2], { conversion });
  const report = await until("the webhook", async () => {
    const checked = await widgets.report(stored);
    return checked.unverified.length === 0 && checked;
  });
  expect(report.findings).toContainEqual(expect.objectContaining({ rule: "conversion-lossy", path: "spec.legacy" }));
  await until("the webhook's Service to lead to it", async () =>
    /would erase spec\.legacy/.test(await widgets.install(stored).then(String, String)),
  );
  await widgets.patch("w", { spec: { legacy: null } });
  await succeeds(widgets.run("apply", stored));
  expect((await widgets.get("w", "v2")).spec).toEqual({ capacity: "5Gi" });
});
