import { expect, test } from "vitest";
import type { Pod } from "../../kube/kinds.ts";
import { describeFailure, progressOf } from "./progress.ts";
import { app, container, exited, jobOf, podOf, running } from "./situations.test-support.ts";

const job = jobOf(app("1", { "migration-sidecars": [{ name: "proxy", image: "proxy:1" }] }));
const failure = (status: Pod["status"], logTail = true) => describeFailure("Failed", [podOf(job, status)], logTail);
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
  expect(progressOf(job, status ? [podOf(job, status)] : [], [])).toMatchObject({
    is: "notStarted",
    cause: expect.stringContaining(cause),
  });
});

test("a failed pod is not migrating, whatever its containers last said", () => {
  expect(progressOf(job, [podOf(job, { ...running, phase: "Failed" })], []).is).toBe("betweenPods");
});

test("a condition that is not True ends nothing", () => {
  const status = { conditions: [{ type: "Complete", status: "False" }] };
  expect(progressOf({ ...job, status }, [podOf(job, running)], []).is).toBe("started");
});

test("a failure names container, code and reason, and quotes the output unless told not to", () => {
  const status = exited(137, "\u001b[31mout of memory\u001b[0m\r\n", "OOMKilled");
  const summary = "Failed: container migrate-database exited with code 137 (OOMKilled)";
  expect([failure(status), failure(status, false)]).toEqual([`${summary}: out of memory`, summary]);
  expect(describeFailure("Failed", undefined, true)).toBe("Failed");
});

test("a sidecar that was killed is not blamed", () => {
  const initContainerStatuses = [container({ terminated: { exitCode: 143 } }, "proxy")];
  expect(failure({ ...exited(3), initContainerStatuses })).toBe(
    "Failed: container migrate-database exited with code 3",
  );
});

test("long output keeps its end, within 1 KiB in all", () => {
  const text = failure(exited(1, `${"語 ".repeat(1000)}the end`));
  expect(Buffer.byteLength(text)).toBeLessThanOrEqual(1024);
  expect(text).toMatch(/code 1: \.\.\.[語 ]{400,}the end$/);
});

test("credentials are masked before the cut, wherever it falls", () => {
  for (let after = 900; after < 1030; after += 1) {
    expect(failure(exited(1, `postgres://app:ZZZZZZZZ@db ${"x".repeat(after)}`))).not.toContain("Z");
  }
});
