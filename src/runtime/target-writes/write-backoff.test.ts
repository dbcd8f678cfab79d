import { expect, test } from "vitest";
import { afterWrite, defaultBackoffRules, isContested, nextWriteMs } from "./write-backoff.ts";

const same = () => ({ sourcesHash: "s", bodyHash: "b" });
const after = (count, everyMs, cause = same) =>
  Array.from({ length: count }).reduce(
    (backoff, _, index) => afterWrite(backoff, cause(index), index * everyMs, defaultBackoffRules),
    undefined,
  );

test.for([
  ["five writes in a minute", 5, 1000, same, 0],
  ["a sixth", 6, 1000, same, 30_000],
  ["many writes, but never six in a minute", 50, 12_000, same, 0],
  ["each for a new source value", 100, 10, (index) => ({ sourcesHash: `${index}`, bodyHash: `${index}` }), 0],
  ["a busy source, but the same patch", 6, 10, (index) => ({ sourcesHash: `${index}`, bodyHash: "b" }), 30_000],
  [
    "the same sources, but a patch that follows the target",
    6,
    10,
    (index) => ({ sourcesHash: "s", bodyHash: `${index}` }),
    30_000,
  ],
  ["Patches that trigger each other", 121, 10, (index) => ({ sourcesHash: `${index}`, bodyHash: `${index}` }), 30_000],
])("%s", ([_, count, everyMs, cause, holdMs]) => {
  expect(after(count, everyMs, cause).holdMs).toBe(holdMs);
});

test("the hold doubles up to ten minutes, and a quiet interval ends the back-off", () => {
  let backoff = after(6, 1);
  const holdsMs = Array.from({ length: 6 }, () => {
    backoff = afterWrite(backoff, same(), nextWriteMs(backoff), defaultBackoffRules);
    return backoff.holdMs;
  });
  expect(holdsMs).toEqual([60_000, 120_000, 240_000, 480_000, 600_000, 600_000]);

  const quietMs = nextWriteMs(backoff) + 600_000;
  expect([isContested(backoff, quietMs - 1), isContested(backoff, quietMs)]).toEqual([true, false]);
  expect(afterWrite(backoff, same(), quietMs, defaultBackoffRules).holdMs).toBe(0);
});

test("a busy target that was held once is written at once again when it calms down", () => {
  const fresh = (index) => ({ sourcesHash: `${index}`, bodyHash: `${index}` });
  let backoff = after(121, 10, fresh);

  for (const atMs of [61_000, 80_000, 100_000]) {
    backoff = afterWrite(backoff, fresh(atMs), atMs, defaultBackoffRules);
    expect(nextWriteMs(backoff)).toBeLessThanOrEqual(atMs);
  }
  expect(isContested(backoff, 100_000)).toBe(false);
});
