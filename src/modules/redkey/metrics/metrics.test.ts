import { Registry } from "prom-client";
import { expect, test } from "vitest";
import { RedkeyMetrics } from "./metrics.ts";

test("an operation is counted once, by how it ended", async () => {
  const registry = new Registry();
  const metrics = new RedkeyMetrics(registry);
  const turns = [
    ["Configuring", "ScalingUp", "1", "InProgress"],
    ["Configuring", "ScalingUp", "1", "InProgress"],
    ["Configuring", "Upgrading", "2", "InProgress"],
    ["Error", "Error", "2", "InProgress"],
    ["Configuring", "Upgrading", "3", "InProgress"],
    ["Ready", "Ready", "3", "Applied"],
    ["Error", "Error", "3", "Applied"],
    ["Ready", "Ready", "3", "Applied"],
  ];
  for (const [index, [phase, status, uid, configPhase]] of turns.entries()) {
    const active = { metadata: { uid, creationTimestamp: "1970-01-01T00:00:00Z" }, status: { configPhase } };
    metrics.observe({ metadata: { namespace: "a", name: "b" } }, { phase, status }, active, index * 1000);
  }
  await expect(metrics.inStage("scale_to_zero", Promise.reject(new Error("no")))).rejects.toThrow("no");

  const lines = (await registry.metrics()).split("\n");
  expect(
    lines.filter((line) => /^redkey_(operation_(total|in_p)|reconcile|time_to_ready_seconds_sum|phase)/.test(line)),
  ).toEqual([
    'redkey_reconcile_stage_errors_total{stage="scale_to_zero"} 1',
    'redkey_operation_total{operation="ScalingUp",result="superseded"} 1',
    'redkey_operation_total{operation="Upgrading",result="error"} 1',
    'redkey_operation_total{operation="Upgrading",result="success"} 1',
    "redkey_time_to_ready_seconds_sum 5",
    'redkey_phase{namespace="a",name="b",phase="Ready"} 1',
    'redkey_phase{namespace="a",name="b",phase="Degraded"} 0',
    'redkey_phase{namespace="a",name="b",phase="Configuring"} 0',
    'redkey_phase{namespace="a",name="b",phase="Error"} 0',
  ]);
});
