import { expect, test } from "vitest";
import { explain } from "./explain.ts";
import { Sandbox } from "./sandbox.ts";

const native = (kind) => ({ apiGroup: "", kind });
const branch = (from, to, ...stages) => [{ "@inputs": [from] }, ...stages, { "@output": to }];
const plain = { "@project": { metadata: "$.metadata" } };
const withStatus = { "@project": { metadata: "$.metadata", status: "$.data" } };

async function explained(t, controller, ...objects) {
  const controllers = [{ name: "c", sources: [native("ConfigMap")], ...controller }];
  const sandbox = await Sandbox.start([{ name: "o", spec: { controllers } }], []);
  t.onTestFinished(() => sandbox.close());
  for (const object of objects) await sandbox.apply(object);
  await sandbox.settle();
  return explain("o", sandbox.host.controllers, objects.length > 0);
}

test.for([
  [[branch("ConfigMap", "Pod", withStatus), branch("ConfigMap", "Service", plain)], ["pods/status"]],
  [[branch("ConfigMap", "Pod", plain), branch("ConfigMap", "Service", withStatus)], ["services/status"]],
  [[branch("ConfigMap", "Pod"), branch("ConfigMap", "Service", plain)], ["pods/status"]],
  [[branch("made", "Pod"), branch("ConfigMap", "made", withStatus), branch("made", "Service", plain)], ["pods/status"]],
  [[branch("made", "Pod"), branch("made", "Service"), branch("ConfigMap", "made", plain)], []],
])("a status right is listed for each target whose own branches may write one: %#", async ([pipeline, rules], t) => {
  const text = await explained(t, { pipeline, targets: [native("Pod"), native("Service")] });

  expect(text.match(/\w+\/status/g) ?? []).toEqual(rules);
});

test("a row that cannot name its target is shown as an error", async (t) => {
  const controller = { pipeline: { "@project": { metadata: { name: "out" } } }, target: native("Service") };

  const text = await explained(t, controller, { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" } });

  expect(text).toMatch(/error: .*metadata\.namespace is missing/);
});
