import { expect, test } from "vitest";
import type { Pod } from "../../../kube/objects/kinds.ts";
import { app, container, jobOf, podOf, running } from "../decide/fixtures.test-support.ts";
import { progressOf } from "./progress.ts";

const job = jobOf(app("1", { "migration-sidecars": [{ name: "proxy", image: "proxy:1" }] }));
const waiting = (reason: string, message = "") => ({
  containerStatuses: [container({ waiting: { reason, message } })],
});

test.each<[string, Pod["status"]]>([
  ["cannot pull image app:1", waiting("ImagePullBackOff")],
  ["CreateContainerConfigError: bad token=***", waiting("CreateContainerConfigError", "bad token=hunter2")],
  ["cannot be scheduled: no nodes", { conditions: [{ type: "PodScheduled", status: "False", message: "no nodes" }] }],
  ["waits for container proxy", { initContainerStatuses: [container({ running: {} }, "proxy")] }],
  ["may have been refused", undefined],
])("an unstarted Job gives its cause: %s", (cause, status) => {
  expect(progressOf({ job, pods: status ? [podOf(job, status)] : [] })).toMatchObject({
    is: "notStarted",
    cause: expect.stringContaining(cause),
  });
});

test("a failed pod is not migrating, whatever its containers last said", () => {
  expect(progressOf({ job, pods: [podOf(job, { ...running, phase: "Failed" })] }).is).toBe("betweenPods");
});

test("a condition that is not True ends nothing", () => {
  const status = { conditions: [{ type: "Complete", status: "False" }] };
  expect(progressOf({ job: { ...job, status }, pods: [podOf(job, running)] }).is).toBe("started");
});

test.each([
  ['Pod "x" is invalid: spec.containers: Invalid value: {"Value":"hunter2"}', "spec.containers: Invalid value"],
  ['pods "x" is forbidden: violates PodSecurity "baseline:latest": privileged', ": privileged"],
])("a refused pod is reported without a value: %s", (refusal, end) => {
  const event = { reason: "FailedCreate", message: `Error creating: ${refusal}` };
  expect(progressOf({ job, pods: [], event }).cause.slice(-end.length)).toBe(end);
});
