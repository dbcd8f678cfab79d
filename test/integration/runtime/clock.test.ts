import { X509Certificate } from "node:crypto";
import { afterEach, expect, test, vi } from "vitest";
import { ConfigMap, MutatingWebhookConfiguration, Secret } from "../../../src/kube/objects/kinds.ts";
import { issueAuthority, issueLeaf } from "../../../src/runtime/certificates/issue.ts";
import { selfIssued } from "../../../src/runtime/certificates/self-issued.ts";
import { createLog } from "../../../src/runtime/log.ts";
import { until } from "../../../tools/common/wait.ts";
import { admin, newNamespace } from "../../support/cluster/cluster.ts";
import { runModule } from "../../support/runtime/runtime.ts";

const dayMs = 86_400_000;
afterEach(() => void vi.restoreAllMocks());

test.for(["authority and leaf", "authority", "leaf"])(
  "the %s of a clock that ran ahead is issued again, and the API server reaches the webhook",
  async (ahead, t) => {
    const namespace = await newNamespace(t);
    const issued = (part) => ({ nowMs: Date.now() + (ahead.includes(part) ? dayMs : 0), lifetimeMs: 365 * dayMs });
    const authority = await issueAuthority("keelson", issued("authority"));
    const leaf = await issueLeaf(authority, { hosts: ["localhost", "127.0.0.1"] }, issued("leaf"));
    const stringData = { "ca.crt": authority.cert, "ca.key": authority.key, "tls.crt": leaf.cert, "tls.key": leaf.key };
    await admin.create(Secret, { metadata: { namespace, name: "certificate" }, stringData });
    const configurations = [{ type: "mutating", name: namespace }];
    const certificate = { from: "secret", secret: "certificate", configurations, hosts: ["127.0.0.1"] };
    const review = () => ({ allowed: true, patch: [{ op: "add", path: "/data", value: { reached: "yes" } }] });
    const running = await runModule(t, namespace, () => ({ webhooks: [{ path: "/stamp", review }] }), {
      webhooks: { address: { host: "127.0.0.1", port: 0 }, certificate, pollMs: 100, lingerMs: 0 },
    });
    const hook = {
      name: "stamp.keelson.dev",
      clientConfig: { url: `https://127.0.0.1:${running.port("webhook")}/stamp` },
      rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["configmaps"] }],
      objectSelector: { matchLabels: { stamped: namespace } },
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      failurePolicy: "Ignore",
    };
    await admin.create(MutatingWebhookConfiguration, { metadata: { name: namespace }, webhooks: [hook] });
    t.onTestFinished(() => admin.delete(MutatingWebhookConfiguration, { name: namespace }));

    const stamped = { metadata: { namespace, name: "a", labels: { stamped: namespace } } };
    const isReached = async () => (await admin.create(ConfigMap, stamped, { dryRun: true })).data?.reached;
    await until("the API server to reach the webhook", isReached, { timeoutMs: 15_000 });

    expect(running.log).toContainEqual(
      expect.objectContaining({ level: "warn", msg: expect.stringContaining("not valid yet") }),
    );
  },
);

test("replicas whose clocks are years apart agree on one certificate, which is valid now", async (t) => {
  const namespace = await newNamespace(t);
  await admin.create(Secret, { metadata: { namespace, name: "certificate" } });
  const setup = { client: admin, namespace, self: "admin", log: createLog("error") };
  const renew = await selfIssued({ secret: "certificate", configurations: [] }, setup, t.signal);
  const trueNow = Date.now;

  const served = new Set();
  for (const days of [1, 0, 4000, -4000, 1, 0]) {
    vi.spyOn(Date, "now").mockImplementation(() => trueNow() + days * dayMs);
    served.add((await renew()).cert);
  }

  expect(served.size).toBe(1);
  const { validFrom, validTo } = new X509Certificate([...served][0]);
  expect([Date.parse(validFrom) < trueNow(), trueNow() < Date.parse(validTo)]).toEqual([true, true]);
});
