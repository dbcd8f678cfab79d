import { expect, test } from "vitest";
import { microTimestamp, parseDurationMs, timestamp } from "./time.ts";

test.each([
  [0, "1970-01-01T00:00:00Z", "1970-01-01T00:00:00.000000Z"],
  [Date.UTC(2024, 1, 29, 23, 59, 59, 999), "2024-02-29T23:59:59Z", "2024-02-29T23:59:59.999000Z"],
])("%d is written in whole seconds, or with exactly six fractional digits", (epochMs, whole, micro) => {
  expect([timestamp(epochMs), microTimestamp(epochMs)]).toEqual([whole, micro]);
});

test.each([
  ["90s", 90_000],
  ["1h30m", 5_400_000],
  ["1.5s", 1500],
  ["250ms", 250],
  ["0", 0],
  ["5", undefined],
  ["", undefined],
  ["1d", undefined],
  ["-1s", undefined],
])("the duration %j is %s ms", (text, expected) => {
  expect(parseDurationMs(text)).toBe(expected);
});
