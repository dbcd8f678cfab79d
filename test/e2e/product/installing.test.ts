/** The other ways to install, each with real pods. */

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Pod, Secret } from "../../../src/kube/objects/kinds.ts";
import { issueAuthority, issueLeaf } from "../../../src/runtime/certificates/issue.ts";
import { until } from "../../../tools/common/wait.ts";
import { parseReference } from "../../../tools/release/image-reference.ts";
import { installFiles, namespace as system } from "../../../tools/release/render.ts";
import { admin, cli, cluster, helm, kubectl, newNamespace, scratchFolder } from "../../support/cluster/cluster.ts";
import { installChart } from "../../support/cluster/installed.ts";
import { RedkeyFixture } from "../../support/redkey/redkey-fixture.ts";

const doctor = async (namespace) => JSON.parse((await cli(["doctor", "-n", namespace, "-o=json"])).stdout);
const answeringWebhookCount = (namespace) =>
  until("doctor to be content", async () => {
    const checks = await doctor(namespace);
    expect(checks.filter(({ result }) => result !== "ok")).toEqual([]);
    return checks.filter(({ check }) => check === "webhook").length;
  });

test("operator.yaml runs, keeps its certificate when applied again, and serves the redkey chart with its own default image", async (t) => {
  const { repository, tag } = cluster.images.operator;
  const images = { operator: parseReference(`${repository}:${tag}`, ""), redis: parseReference("valkey/valkey:9", "") };
  const input = (await installFiles(images))["operator.yaml"];
  await kubectl(["apply", "-f", "-"], { input });
  t.onTestFinished(() => kubectl(["delete", "-f", "-", "-l", "app.kubernetes.io/instance=keelson"], { input }));
  await kubectl(["wait", "--for=condition=Available", "deployments", "--all", "-n", system, "--timeout=120s"]);
  const certificate = async () =>
    (await admin.get(Secret, { namespace: system, name: "keelson-webhook" })).data["tls.crt"];
  const first = await certificate();

  await kubectl(["apply", "-f", "-"], { input });
  await kubectl(["apply", "--server-side", "-f", "-"], { input });

  expect([await certificate(), await answeringWebhookCount(system)]).toEqual([first, 5]);
  const redkey = new RedkeyFixture(await newNamespace(t, { "pod-security.kubernetes.io/enforce": "restricted" }));
  await helm(["install", "cache", "charts/redkey", "-n", redkey.namespace]);
  await redkey.untilHealed(3, 1);
  expect((await redkey.pods())[0].spec.containers[0].image).toBe("valkey/valkey:9");
  await helm(["uninstall", "cache", "-n", redkey.namespace]);
});

test("a certificate of the user's own serves the webhook and secure metrics, on the host's network", async (t) => {
  const namespace = await newNamespace(t);
  const validity = { nowMs: Date.now(), lifetimeMs: 3_600_000 };
  const authority = await issueAuthority("test", validity);
  const leaf = await issueLeaf(authority, { hosts: [`keelson-webhook.${namespace}.svc`] }, validity);
  await admin.create(Secret, {
    metadata: { namespace, name: "mine" },
    stringData: { "tls.crt": leaf.cert, "tls.key": leaf.key },
  });
  const path = join(await scratchFolder(t), "values.json");
  const values = {
    hostNetwork: true,
    health: { port: 18081 },
    metrics: { enabled: true, secure: true, port: 18080 },
    migrations: { gate: { enabled: true } },
    webhook: { certs: "secret", secretName: "mine", caBundle: authority.cert, port: 19443 },
  };
  await writeFile(path, JSON.stringify(values));
  const install = (...more) => installChart(namespace, "--wait", "-f", path, ...more);
  await install();
  t.onTestFinished(() => helm(["uninstall", "keelson", "-n", namespace]));
  // On one node, a new pod can have the ports only once the old one has gone.
  await install("--set-string=podAnnotations.round=2");

  expect(await answeringWebhookCount(namespace)).toBe(4);
  const [pod] = await admin.list(Pod, { namespace });
  expect(pod.status.podIP).toBe(pod.status.hostIP);
  const scrape = `/api/v1/namespaces/${namespace}/pods/https:${pod.metadata.name}:18080/proxy/metrics`;
  await expect(kubectl(["get", "--raw", scrape])).rejects.toThrow(/logged in|credentials/);
});

test.for([
  ["an image that cannot be pulled", "--set-string=image.tag=none", /waits: (ErrImagePull|ImagePullBackOff)/],
  ["a pod that exits", "--set=rbac.create=false", /exited: keelson: .* is not allowed to .* jobs/],
  ["a pod that fits no node", "--set=nodeSelector.disk=none", /has no node: .*selector/],
])("doctor names the cause of %s", async ([, value, cause], t) => {
  const namespace = await newNamespace(t);
  await installChart(namespace, value, "--set=leaderElection.enabled=false");

  await until("the cause", async () => {
    const found = (await doctor(namespace)).find(({ check }) => check === "operator");
    expect(found).toMatchObject({ result: "fail", message: expect.stringMatching(cause) });
    return true;
  });
});
