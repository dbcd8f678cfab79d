import { expect, test } from "vitest";
import { afterWrite, fightRules, isContested, nextWriteMs } from "./write-backoff.ts";

const same = () => ({ sourcesHash: "s", bodyHash: "b" });
const after = (count, everyMs, cause = same) =>
  Array.from({ length: count }).reduce(
    (fight, _, index) => afterWrite(fight, cause(index), index * everyMs, fightRules),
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
  ["Patches that feed each other", 121, 10, (index) => ({ sourcesHash: `${index}`, bodyHash: `${index}` }), 30_000],
])("%s", ([_, count, everyMs, cause, holdMs]) => {
  expect(after(count, everyMs, cause).holdMs).toBe(holdMs);
});

test("the hold doubles up to ten minutes, and a quiet interval ends the fight", () => {
  let fight = after(6, 1);
  const holdsMs = Array.from({ length: 6 }, () => {
    fight = afterWrite(fight, same(), nextWriteMs(fight), fightRules);
    return fight.holdMs;
  });
  expect(holdsMs).toEqual([60_000, 120_000, 240_000, 480_000, 600_000, 600_000]);

  const quietMs = nextWriteMs(fight) + 600_000;
  expect([isContested(fight, quietMs - 1), isContested(fight, quietMs)]).toEqual([true, false]);
  expect(afterWrite(fight, same(), quietMs, fightRules).holdMs).toBe(0);
});

test("a busy target that was held once is written at once again when it calms down", () => {
  const fresh = (index) => ({ sourcesHash: `${index}`, bodyHash: `${index}` });
  let fight = after(121, 10, fresh);

  for (const atMs of [61_000, 80_000, 100_000]) {
    fight = afterWrite(fight, fresh(atMs), atMs, fightRules);
    expect(nextWriteMs(fight)).toBeLessThanOrEqual(atMs);
  }
  expect(isContested(fight, 100_000)).toBe(false);
});
