import { expect, test } from "vitest";
import { Sandbox } from "./sandbox.ts";

const services = { apiGroup: "", kind: "Service" };
const labeller = {
  name: "label",
  sources: [services],
  pipeline: [
    { "@select": { "@exists": "$.metadata.annotations.team" } },
    {
      "@project": { metadata: { namespace: "default", name: "web", labels: { team: "$.metadata.annotations.team" } } },
    },
  ],
  target: { ...services, type: "Patcher" },
};
const service = (annotations?) => ({ apiVersion: "v1", kind: "Service", metadata: { name: "web", annotations } });

test("applying an object without its last annotation keeps the ownership annotation, so fields are retracted", async (t) => {
  const sandbox = await Sandbox.start([{ name: "o", spec: { controllers: [labeller] } }], []);
  t.onTestFinished(() => sandbox.close());
  const labelsAfter = async (object) => {
    await sandbox.apply(object);
    await sandbox.settle();
    return (await sandbox.find(object)).metadata.labels;
  };

  expect(await labelsAfter(service({ team: "shop" }))).toEqual({ team: "shop" });
  expect(await labelsAfter(service())).toBeUndefined();
});
