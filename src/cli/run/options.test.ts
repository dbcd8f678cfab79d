import { expect, test } from "vitest";
import { operatorPodsOf } from "./options.ts";

test.for([
  [{}, undefined],
  [{ POD_NAMESPACE: "", POD_LABELS: "a=b" }, undefined],
  [{ POD_NAMESPACE: "ops", POD_LABELS: "a=b", HOST_NETWORK: "true" }, undefined],
  [{ POD_NAMESPACE: "ops" }, { namespace: "ops", podLabels: {} }],
  [
    { POD_NAMESPACE: "ops", POD_LABELS: "example.com/a=b, c=" },
    { namespace: "ops", podLabels: { "example.com/a": "b", c: "" } },
  ],
])("with the environment %j the operator's pods are %j", ([env, pods]) => {
  expect(operatorPodsOf(env)).toEqual(pods);
});

test("labels that cannot be read are refused, and do not select every pod", () => {
  expect(() => operatorPodsOf({ POD_NAMESPACE: "ops", POD_LABELS: "a=b,c" })).toThrow('POD_LABELS has "c"');
});
