import { expect, test } from "vitest";
import { gated } from "./fixtures.test-support.ts";
import { gateWebhook } from "./webhook.ts";

const ours = { name: "keelson.dev/migration" };
test.each([
  ["no gates", {}, { patch: [{ op: "add", path: "/spec/schedulingGates", value: [ours] }] }],
  [
    "another's gate",
    { schedulingGates: [{ name: "other" }] },
    { patch: [{ op: "add", path: "/spec/schedulingGates/-", value: ours }] },
  ],
  ["our gate already", { schedulingGates: [ours] }, {}],
  ["a node", { nodeName: "a" }, { warnings: [expect.stringContaining("nodeName")] }],
])("admission of a pod with %s whose owner the cache lacks", async (_, spec, expected) => {
  const object = {
    metadata: {
      labels: gated,
      ownerReferences: [{ apiVersion: "apps/v1", kind: "ReplicaSet", name: "app-a", controller: true }],
    },
    spec: { containers: [], ...spec },
  };
  expect(await gateWebhook.review({ operation: "CREATE", object }, { cache: { get: () => undefined } })).toEqual({
    allowed: true,
    ...expected,
  });
});
