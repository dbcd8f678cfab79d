import { expect, test } from "vitest";
import { setConditions } from "./conditions.ts";

const [earlier, now] = ["2025-01-01T00:00:00Z", "2025-01-02T00:00:00Z"];
const ready = { type: "Ready", status: "True", reason: "Done", message: "" };
const stored = { ...ready, lastTransitionTime: earlier };
const set = (previous, update = ready) => setConditions(previous, [update], Date.parse(now), ["Ready", "Degraded"]);

test.each([
  [{}, earlier],
  [{ reason: "Other" }, earlier],
  [{ message: "other" }, earlier],
  [{ observedGeneration: 2 }, earlier],
  [{ status: "False" }, now],
])("the transition time moves only with the status: %j", (change, lastTransitionTime) => {
  expect(set([stored], { ...ready, ...change })).toEqual([{ ...stored, ...change, lastTransitionTime }]);
});

test("an unreported condition of ours is removed, and another writer's is kept", () => {
  const theirs = { ...stored, type: "Theirs" };
  expect(set([stored, { ...stored, type: "Degraded" }, theirs])).toEqual([stored, theirs]);
});

test("a long message is cut, and the cut causes no further change", () => {
  const long = { ...ready, message: "é".repeat(50_000) };
  const conditions = set([stored], long);
  expect(conditions[0].message).toMatch(/^é{1,512}\.\.\.$/);
  expect(set(conditions, long)).toEqual(conditions);
});
