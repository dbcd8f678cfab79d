import { expect, test } from "vitest";
import { ApiError } from "../../../kube/errors.ts";
import { readRunLog } from "./run-log.ts";

const at = (minute) => `2026-01-01T00:0${minute}:00Z`;
const forbidden = new ApiError("read it", 403, "no");
const settle = (outcome) => (outcome instanceof Error ? Promise.reject(outcome) : Promise.resolve(outcome));
const secretOf = (metadata = {}) => ({
  metadata: { creationTimestamp: at(0), ...metadata },
  data: { phrase: btoa("plum-4711") },
});
const written = (field) => ({ managedFields: [{ manager: "kubectl", time: at(2), fieldsV1: { [field]: {} } }] });

function logOf(secret, log = Buffer.from("got plum-4711\n"), optional = false) {
  const pod = {
    metadata: {
      namespace: "shop",
      name: "run",
      creationTimestamp: at(1),
      ownerReferences: [{ kind: "Job", uid: "1", controller: true }],
    },
    spec: { containers: [{ name: "migrate", envFrom: [{ secretRef: { name: "db", optional } }] }] },
  };
  const client = { stream: () => settle(log), get: () => settle(secret) };
  return readRunLog(client, { object: { metadata: { name: "job", uid: "1" } }, pods: [pod] });
}

test.each([
  ["has not changed", secretOf()],
  ["has only got a label", secretOf(written("f:metadata"))],
])("the log is masked if the pod's Secret %s", async (_when, secret) => {
  expect(await logOf(secret)).toMatchObject({ is: "shown", text: "got ***", isCut: false });
});

test.each([
  ["may not be read", forbidden],
  ["is gone", undefined],
  ["has been made anew", secretOf({ creationTimestamp: at(2) })],
  ["has new data", secretOf(written("f:data"))],
])("the log is withheld if the pod's Secret %s", async (_when, secret) => {
  const log = await logOf(secret);
  expect(log.is).toBe("withheld");
  expect(JSON.stringify(log)).not.toContain("plum");
});

test("an optional Secret need not exist", async () => {
  expect(await logOf(undefined, Buffer.from("done"), true)).toMatchObject({ is: "shown", text: "done" });
});

test("a log that may not be read is forbidden, and not empty", async () => {
  expect((await logOf(secretOf(), forbidden)).is).toBe("forbidden");
});

test("a line that the size limit has cut is dropped, since half a value cannot be masked", async () => {
  const log = Buffer.from(`first\n${"got plum-47".padStart(2 ** 20 - 6)}`);
  expect(await logOf(secretOf(), log)).toMatchObject({ is: "shown", text: "first", isCut: true });
});
