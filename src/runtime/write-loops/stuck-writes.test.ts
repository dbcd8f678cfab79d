import { afterEach, expect, test, vi } from "vitest";
import { timestamp } from "../../formats/time.ts";
import { ApiError } from "../../kube/errors.ts";
import { StuckWrites, stuckByEvents } from "./stuck-writes.ts";

afterEach(() => vi.useRealTimers());

const patch = { kind: "Patch", namespace: "shop", name: "a" };

test("an object is stuck for as long as the operator repeats it, and no longer", () => {
  vi.useFakeTimers();
  const events = [];
  const record = (_, notice) =>
    events.unshift({
      ...notice,
      metadata: { resourceVersion: String(events.length) },
      involvedObject: patch,
      reportingComponent: "keelson-patches",
      lastTimestamp: timestamp(Date.now()),
    });
  const stuck = new StuckWrites({ record });
  const reason = () => stuckByEvents(events, Date.now())(patch)?.reason;

  stuck.looping("a", {}, "why");
  vi.advanceTimersByTime(3_600_000);
  expect(reason()).toBe("WriteLoop");
  stuck.recovered("a");
  expect(reason()).toBeUndefined();
  stuck.looping("a", {}, "why");
  expect(reason()).toBe("WriteLoop");
  stuck.close();
  vi.advanceTimersByTime(180_000);
  expect(reason()).toBeUndefined();
});

test.for([
  [403, [false, false, true, true]],
  [409, [false, false, false, true]],
])("refusals with %s count only once they have lasted", ([code, expected]) => {
  const [stuck, error] = [new StuckWrites({ record: () => undefined }), new ApiError("create Job a", code, {})];

  expect([0, 1500, 2000, 5000].map((atMs) => stuck.refused("a", {}, error, atMs))).toEqual(expected);
  stuck.close();
});
