import { expect, test } from "vitest";
import { afterWrite, calmAtMs, isTroubled } from "./throttle.ts";

const writes = (from, count, startMs, everyMs) =>
  Array.from({ length: count }).reduce((throttle, _, index) => afterWrite(throttle, startMs + index * everyMs), from);

test("it takes over 20 writes within 10 s to be held", () => {
  expect(
    [writes(undefined, 20, 0, 1), writes(undefined, 100, 0, 500), writes(undefined, 21, 0, 1)].map(
      ({ holdMs }) => holdMs,
    ),
  ).toEqual([0, 0, 10_000]);
});

test("the hold doubles up to five minutes while the loop goes on, and starts afresh after calm", () => {
  let throttle = writes(undefined, 21, 0, 1);
  const holdsMs = Array.from({ length: 6 }, () => {
    throttle = writes(throttle, 21, throttle.heldUntilMs, 1);
    return throttle.holdMs;
  });

  expect(holdsMs).toEqual([20_000, 40_000, 80_000, 160_000, 300_000, 300_000]);
  expect(isTroubled(throttle, calmAtMs(throttle))).toBe(false);
  expect(writes(throttle, 21, calmAtMs(throttle), 1).holdMs).toBe(10_000);
});
