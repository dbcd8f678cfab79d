import { Registry } from "prom-client";
import { expect, test, vi } from "vitest";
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

test("a certificate's expiry and the age of the last good backup are published", async ({ onTestFinished }) => {
  vi.useFakeTimers({ now: Date.parse("2030-01-10T05:00:00Z"), toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  const registry = new Registry();
  const metadata = { namespace: "a", name: "b", creationTimestamp: "2030-01-01T00:00:00Z" };
  const status = {
    phase: "Ready",
    tls: { notBefore: "1970-01-01T00:00:10Z", notAfter: "1970-01-01T00:01:00Z" },
    lastBackup: { name: "one", time: "2030-01-09T03:00:00Z" },
  };

  new RedkeyMetrics(registry).observe(
    { metadata, spec: { primaries: 1, backups: { schedule: "0 3 * * *" } } },
    status,
    undefined,
    0,
  );

  expect((await registry.metrics()).split("\n").filter((line) => /^redkey_(certificate|backup)/.test(line))).toEqual([
    'redkey_certificate_expiry_timestamp_seconds{namespace="a",name="b"} 60',
    'redkey_certificate_lifetime_seconds{namespace="a",name="b"} 50',
    `redkey_backup_age_seconds{namespace="a",name="b"} ${26 * 3600}`,
    `redkey_backup_overdue_seconds{namespace="a",name="b"} ${2 * 3600}`,
  ]);
});
