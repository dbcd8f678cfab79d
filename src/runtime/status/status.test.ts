import { expect, test } from "vitest";
import { differOnlyInStatus, writeNotReady, writeStatus } from "./status.ts";

const [earlier, now] = ["2025-01-01T00:00:00Z", "2025-01-02T00:00:00Z"];
const ready = { type: "Ready", status: "True", reason: "Done", message: "" } as const;
const stored = { ...ready, lastTransitionTime: earlier, observedGeneration: 1 };

function object(meta: object = {}, conditions: object[] = [stored]) {
  const metadata = { name: "a", uid: "u", resourceVersion: "1", creationTimestamp: earlier, generation: 1, ...meta };
  return { apiVersion: "test/v1", kind: "Thing", metadata, status: { conditions, observedGeneration: 1, size: 1 } };
}

/** A client that stores each status as it is sent. */
function recorder() {
  const written = [];
  const patch = async (_kind, _ref, _type, [, { value }]) => written.push(value) && { ...object(), status: value };
  return { client: { patch }, written };
}

test("a status is written only if it has changed", async () => {
  const { client, written } = recorder();
  await writeStatus(client, object(), { ...object().status });
  await writeStatus(client, object(), { ...object().status, size: 2 });
  expect(written).toMatchObject([{ size: 2 }]);
});

test("a failure is reported for the new generation, and other fields and conditions are kept", async () => {
  const [{ client, written }, theirs] = [recorder(), { ...stored, type: "Theirs" }];
  await writeNotReady(client, object({ generation: 2 }, [theirs, stored]), "Forbidden", "why");
  const failure = { type: "Ready", status: "False", reason: "Forbidden", message: "why", observedGeneration: 2 };
  expect(written).toMatchObject([{ size: 1, observedGeneration: 2, conditions: [failure, theirs] }]);
});

test.each([
  [{ resourceVersion: "2", managedFields: [{}] }, true],
  [{ generation: 2 }, false],
  [{ annotations: { a: "b" } }, false],
  [{ deletionTimestamp: now }, false],
])("a new status with %j is a status write alone: %s", (meta, only) => {
  expect(differOnlyInStatus(object(), object(meta, []))).toBe(only);
});

test("without generations, any change may matter", () => {
  expect(differOnlyInStatus(object({ generation: undefined }), object({ generation: undefined }))).toBe(false);
});
