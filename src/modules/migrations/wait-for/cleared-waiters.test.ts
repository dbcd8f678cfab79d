import { expect, test } from "vitest";
import { withWaiter } from "./cleared-waiters.ts";

test("one workload's many revisions do not crowd out another's", () => {
  let clearedWaiters = ["revision/quiet:a"];
  for (let at = 0; at < 300; at += 1) clearedWaiters = withWaiter({ clearedWaiters }, [`revision/busy:${at}`]);
  expect([clearedWaiters.length, clearedWaiters[0], clearedWaiters.at(-1)]).toEqual([
    6,
    "revision/quiet:a",
    "revision/busy:299",
  ]);
});
