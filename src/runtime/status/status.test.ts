import { expect, test } from "vitest";
import type { ConditionReport } from "../queue/outcome.ts";
import { differOnlyInStatus, statusToApply } from "./status.ts";

const [earlier, now] = ["2025-01-01T00:00:00Z", "2025-01-02T00:00:00Z"];
const ready = { type: "Ready", status: "True", reason: "Done", message: "" } as const;
const stored = { ...ready, lastTransitionTime: earlier, observedGeneration: 1 };

function object(meta: object = {}, conditions: object[] = [stored]) {
  const metadata = { name: "a", uid: "u", resourceVersion: "1", creationTimestamp: earlier, generation: 1, ...meta };
  return { apiVersion: "test/v1", kind: "Thing", metadata, status: { conditions, observedGeneration: 1, size: 1 } };
}

const apply = (to: ReturnType<typeof object>, condition: ConditionReport = ready, fields?: { size: number }) =>
  statusToApply(to, { conditions: [condition], fields }, ["Ready", "Degraded"], Date.parse(now));

test("nothing is written when nothing of ours has changed", () => {
  expect(apply(object())).toBeUndefined();
  expect(apply(object({}, [{ ...stored, type: "Theirs" }, stored]), ready, { size: 1 })).toBeUndefined();
});

test.each([
  [{ reason: "Other" }, earlier],
  [{ message: "other" }, earlier],
  [{ status: "False" }, now],
] as const)("the transition time moves only with the status: %j", (change, lastTransitionTime) => {
  expect(apply(object(), { ...ready, ...change })?.conditions).toEqual([{ ...stored, ...change, lastTransitionTime }]);
});

test("a new generation is observed by the status and by each condition, and other fields are kept", () => {
  expect(apply(object({ generation: 2 }))).toEqual({
    size: 1,
    observedGeneration: 2,
    conditions: [{ ...stored, observedGeneration: 2 }],
  });
});

test("a changed field is written", () => {
  expect(apply(object(), ready, { size: 2 })).toMatchObject({ size: 2 });
});

test("an unreported condition of ours is removed, and another writer's is never sent", () => {
  const conditions = [stored, { ...stored, type: "Degraded" }, { ...stored, type: "Theirs" }];
  expect(apply(object({}, conditions))?.conditions).toEqual([stored]);
});

test("a long message is cut, and the cut causes no further write", () => {
  const long = { ...ready, message: "é".repeat(50_000) };
  const conditions = [...(apply(object(), long)?.conditions ?? [])];
  expect(conditions[0]?.message).toMatch(/^é{1,2048}\.\.\.$/);
  expect(apply(object({}, conditions), long)).toBeUndefined();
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
