import { expect, test } from "vitest";
import type { Pod } from "../../../kube/objects/kinds.ts";
import { app, container, exited, jobOf, podOf } from "../decide/fixtures.test-support.ts";
import { describeFailure } from "./failure-message.ts";

const job = jobOf(app("1", { "migration-sidecars": [{ name: "proxy", image: "proxy:1" }] }));
const failure = (status: Pod["status"], logTail = true) => describeFailure("Failed", [podOf(job, status)], logTail);

test("a failure names container, code and reason, and quotes the output unless told not to", () => {
  const status = exited(137, "\u001b[31mout of memory\u001b[0m\r\n", "OOMKilled");
  const summary =
    "Failed: container migrate-database exited with code 137 (OOMKilled). See its log: kubectl logs web-migrate-x -c migrate-database -n shop";
  expect([failure(status), failure(status, false)]).toEqual([`${summary}. It ends: out of memory`, summary]);
  expect(describeFailure("Failed", undefined, true)).toBe("Failed");
});

test("a sidecar that was killed is not blamed", () => {
  const initContainerStatuses = [container({ terminated: { exitCode: 143 } }, "proxy")];
  expect(failure({ ...exited(3), initContainerStatuses })).toContain(
    "Failed: container migrate-database exited with code 3.",
  );
});

test("long output keeps its end, within 1 KiB in all", () => {
  const text = failure(exited(1, `${"語 ".repeat(1000)}the end`));
  expect(Buffer.byteLength(text)).toBeLessThanOrEqual(1024);
  expect(text).toMatch(/It ends: \.\.\.[語 ]{400,}the end$/);
});

test("credentials are masked before the cut, wherever it falls", () => {
  for (let after = 900; after < 1030; after += 1) {
    expect(failure(exited(1, `postgres://app:ZZZZZZZZ@db ${"x".repeat(after)}`))).not.toContain("Z");
  }
});

function failureAmong(containers: number, log: string): string {
  const sidecars = Array.from({ length: containers - 1 }, (_, at) => ({ name: `side-${at}`, image: "side:1" }));
  const message = log.slice(-2048).slice(0, Math.floor(12_288 / containers));
  const pod = podOf(jobOf(app("1", { "migration-sidecars": sidecars })), exited(1, message));
  return describeFailure("Failed", [pod], true);
}

test.each([7, 16])("in a pod of %i containers, neither of the kubelet's cuts exposes a credential", (containers) => {
  for (const separator of ["\n", " "]) {
    const lines = `postgres://app:ZZZZZZZZ@db${separator}`.repeat(100);
    for (let shift = 0; shift < 27; shift += 1) {
      const text = failureAmong(containers, lines + "x".repeat(shift));
      expect(text).toContain("postgres://***@db");
      expect(text).not.toContain("Z");
    }
  }
});

test("a log that just fills its share keeps its last line", () => {
  expect(failureAmong(6, `${"working\n".repeat(300)}no such table\n`)).toMatch(/no such table$/);
});

test("a command that cannot be run gives the container runtime's reason, and not the command, which may hold a password", () => {
  const status = exited(128, 'exec: "sqlcmd -P hunter2": executable file not found in $PATH', "StartError");
  expect(failure(status, false)).toBe(
    "Failed: container migrate-database exited with code 128 (StartError: executable file not found)",
  );
});
