import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { request } from "node:https";
import { connect as connectTcp, createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { connect } from "node:tls";
import { describe, expect, test } from "vitest";
import { ConfigMap, MutatingWebhookConfiguration, Secret } from "../../../src/kube/objects/kinds.ts";
import { issueAuthority, issueLeaf } from "../../../src/runtime/certificates/issue.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, newNamespace, scratchFolder } from "../../support/cluster/cluster.ts";
import { metricValue, runModule } from "../../support/runtime/runtime.ts";

const address = { host: "127.0.0.1", port: 0 };
const stamp = (by) => ({
  path: "/stamp",
  review: () => ({ allowed: true, patch: [{ op: "add", path: "/data", value: { by } }] }),
});
const review = JSON.stringify({
  apiVersion: "admission.k8s.io/v1",
  kind: "AdmissionReview",
  request: { uid: "u-1", operation: "CREATE" },
});

async function servedCertificate(port) {
  const socket = connect({ host: "127.0.0.1", port, rejectUnauthorized: false });
  await once(socket, "secureConnect");
  const certificate = new X509Certificate(socket.getPeerCertificate().raw);
  socket.destroy();
  return certificate;
}

async function withMountedCertificate(t, webhooks) {
  const [namespace, path] = [await newNamespace(t), await scratchFolder(t)];
  const validity = { nowMs: Date.now(), lifetimeMs: 3_600_000 };
  const authority = await issueAuthority("test", validity);
  const mount = async () => {
    const { cert, key } = await issueLeaf(authority, { hosts: ["127.0.0.1"] }, validity);
    await writeFile(join(path, "tls.crt"), cert);
    await writeFile(join(path, "tls.key"), key);
    return new X509Certificate(cert).serialNumber;
  };
  await mount();
  const running = await runModule(t, namespace, () => ({ webhooks }), {
    webhooks: { address, certificate: { from: "folder", path }, pollMs: 100, lingerMs: 0 },
  });
  const post = async (target, body, method = "POST") => {
    const [answer] = await once(
      request({ host: "127.0.0.1", port: running.port("webhook"), path: target, method, ca: authority.cert }).end(body),
      "response",
    );
    return { status: answer.statusCode, body: await text(answer) };
  };
  return { running, post, mount, path };
}

describe.concurrent("webhooks", () => {
  test("authority and certificate rotate under load on two replicas, and no request fails", async (t) => {
    const namespace = await newNamespace(t);
    const ports = [];
    // Stands in for a Service. It also ends each connection soon, so that every certificate meets a new handshake.
    const links = new Set();
    let turn = 0;
    const balancer = createServer((near) => {
      const far = connectTcp(ports[turn++ % 2], "127.0.0.1");
      links.add(near.on("close", () => links.delete(near)));
      near
        .on("error", () => far.destroy())
        .pipe(far)
        .on("error", () => near.destroy())
        .pipe(near);
    });
    await once(balancer.listen(0, "127.0.0.1"), "listening");
    t.onTestFinished(() => void balancer.close());
    const hook = {
      name: "stamp.keelson.dev",
      clientConfig: { url: `https://127.0.0.1:${balancer.address().port}/stamp` },
      rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["configmaps"] }],
      objectSelector: { matchLabels: { stamped: namespace } },
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      failurePolicy: "Fail",
    };
    await admin.create(MutatingWebhookConfiguration, { metadata: { name: namespace }, webhooks: [hook] });
    t.onTestFinished(() => admin.delete(MutatingWebhookConfiguration, { name: namespace }));
    await admin.create(Secret, { metadata: { namespace, name: "certificate" } });
    const timing = { authorityMs: 75_000, leafMs: 45_000, settleMs: 3000 };
    const certificate = {
      from: "secret",
      secret: "certificate",
      configurations: [{ type: "mutating", name: namespace }],
      timing,
    };
    const replicas = await Promise.all(
      ["one", "two"].map((name) =>
        runModule(t, namespace, () => ({ webhooks: [stamp(name)] }), {
          webhooks: { address, certificate, pollMs: 300, lingerMs: 0 },
        }),
      ),
    );
    ports.push(...replicas.map((replica) => replica.port("webhook")));
    const served = () => Promise.all(ports.map(servedCertificate));
    const [first, twin] = await served();
    expect(twin.serialNumber).toBe(first.serialNumber);
    const create = async () =>
      (
        await admin.create(
          ConfigMap,
          { metadata: { namespace, name: "a", labels: { stamped: namespace } } },
          { dryRun: true },
        )
      ).data?.by;
    await until("the API server to call the webhook", create);

    const [answers, serials] = [new Set(), new Set()];
    for (let roundsOnNewAuthority = 0; roundsOnNewAuthority < 5; ) {
      for (const answer of await Promise.all([create(), create(), create(), create()])) answers.add(answer);
      await Promise.all([...links].map((link) => once(link.end(), "close").catch(() => undefined)));
      const now = await served();
      for (const { serialNumber } of now) serials.add(serialNumber);
      if (now.every(({ issuer }) => issuer !== first.issuer)) roundsOnNewAuthority += 1;
      await new Promise((resolve) => setTimeout(resolve, 100));
    }

    expect([...answers].sort()).toEqual(["one", "two"]);
    expect(serials.size).toBeGreaterThanOrEqual(3);
  });

  test("malformed and oversized bodies are refused, and the next valid one succeeds", async (t) => {
    const { post, running } = await withMountedCertificate(t, [stamp("me")]);
    const bad = [
      "",
      "{",
      "[]",
      "null",
      review.replace("u-1", '",x:"'),
      review.replace('"u-1"', "1"),
      " ".repeat(7 * 2 ** 20 + 1),
    ];

    for (const body of bad) {
      expect((await post("/stamp", body)).status).toBe(body.length > 1000 ? 413 : 400);
      expect(JSON.parse((await post("/stamp", review)).body).response).toMatchObject({
        uid: "u-1",
        allowed: true,
        patchType: "JSONPatch",
      });
    }

    expect([(await post("/other", review)).status, (await post("/stamp", undefined, "GET")).status]).toEqual([
      404, 405,
    ]);
    const metrics = await running.metrics();
    expect(metricValue(metrics, "controller_runtime_webhook_requests_total", 'webhook="/stamp",code="200"')).toBe(
      bad.length,
    );
    expect(metricValue(metrics, "controller_runtime_webhook_latency_seconds_count")).toBe(2 * bad.length + 1);
  });

  test("a webhook that throws or hangs is answered for, without its error's text", async (t) => {
    const throws = () => Promise.reject(new Error("private"));
    const { post } = await withMountedCertificate(t, [
      { path: "/throws", review: throws },
      { path: "/hangs", review: () => new Promise(() => undefined) },
    ]);

    for (const path of ["/throws", "/hangs?timeout=1s"]) {
      expect(await post(path, review)).toEqual({ status: 500, body: expect.not.stringContaining("private") });
    }
  });

  test("a renewed mounted certificate is served, and a damaged one is not", async (t) => {
    const { running, mount, post, path } = await withMountedCertificate(t, [stamp("me")]);

    const serialNumber = await mount();
    await until(
      "the new certificate",
      async () => (await servedCertificate(running.port("webhook"))).serialNumber === serialNumber,
    );
    running.log.splice(running.log.findIndex(({ msg }) => msg === "ready"));
    await writeFile(join(path, "tls.crt"), "damaged");
    await until("the warning", () => running.log.some(({ msg }) => msg === "keeping the current certificate"));

    expect((await post("/stamp", review)).status).toBe(200);
  });
});
