import { getEventListeners } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { Semaphore } from "./semaphore.ts";

test("at most `count` callers hold a permit, in the order they asked, and no abort listener is left", async () => {
  const [slots, { signal }] = [new Semaphore(2), new AbortController()];
  const admitted: number[] = [];
  const all = [1, 2, 3, 4].map((who) => slots.acquire(signal).then(() => admitted.push(who)));
  for (const expected of [
    [1, 2],
    [1, 2, 3],
    [1, 2, 3, 4],
  ]) {
    await nextTurn();
    expect(admitted).toEqual(expected);
    slots.release();
  }
  await Promise.all(all);
  expect(getEventListeners(signal, "abort")).toEqual([]);
});

test("a caller that aborts, before or while waiting, takes no permit", async () => {
  const [slots, controller] = [new Semaphore(1), new AbortController()];
  await expect(slots.acquire(AbortSignal.abort(new Error("early")))).rejects.toThrow("early");
  await slots.acquire(undefined);
  const [leaving, staying] = [slots.acquire(controller.signal), slots.acquire(undefined)];
  controller.abort(new Error("late"));
  slots.release();
  await expect(leaving).rejects.toThrow("late");
  await expect(staying).resolves.toBeUndefined();
});
