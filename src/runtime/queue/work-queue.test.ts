import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { WorkQueue } from "./work-queue.ts";

let queue: WorkQueue;
beforeEach(() => {
  vi.useFakeTimers();
  queue = new WorkQueue({ onReady: () => {} });
});
afterEach(() => void vi.useRealTimers());

function work(): string[] {
  const keys: string[] = [];
  for (let next = queue.take(); next !== undefined; next = queue.take()) {
    keys.push(next.key);
    queue.done(next.key);
  }
  return keys;
}

function workAfter(delayMs: number): string[] {
  vi.advanceTimersByTime(delayMs);
  return work();
}

test("a waiting key is held once, in its first place", () => {
  for (const key of ["a", "b", "a"]) queue.add(key);
  expect(work()).toEqual(["a", "b"]);
});

test("1,000 adds to a running key give one more run, after this one", () => {
  queue.add("a");
  queue.take();
  for (let count = 0; count < 1000; count += 1) queue.add("a");
  expect(work()).toEqual([]);
  queue.done("a");
  expect(work()).toEqual(["a"]);
});

test("a change overtakes 5,000 routine keys, even if it was one of them", () => {
  for (let index = 0; index < 5000; index += 1) queue.add(`routine-${index}`, "routine");
  queue.add("fresh");
  queue.add("routine-4000");
  queue.add("fresh", "routine");
  const keys = work();
  expect(keys.slice(0, 3)).toEqual(["fresh", "routine-4000", "routine-0"]);
  expect(keys).toHaveLength(5001);
});

test("endless changes do not starve routine keys", () => {
  for (let index = 0; index < 5000; index += 1) queue.add(`routine-${index}`, "routine");
  for (let turn = 0; turn < 50_000; turn += 1) {
    queue.add("busy");
    queue.done(queue.take()?.key ?? "");
  }
  expect(queue.depth.routine).toBe(0);
});

test.each([[[100, 500]], [[500, 100]]])("of the delays %j the earliest wins, once", (delays) => {
  for (const delayMs of delays) queue.addAfter("a", delayMs);
  expect([workAfter(99), workAfter(1), workAfter(1000)]).toEqual([[], ["a"], []]);
});

test("a delay beyond the timer's range does not fire at once", () => {
  queue.addAfter("a", 2 ** 40);
  expect(workAfter(86_400_000)).toEqual([]);
});

test("a key's back-off doubles from 5 ms to 1000 s, and starts again once forgotten", () => {
  const expectRetryAfter = (key: string, delayMs: number) => {
    queue.retry(key);
    expect([workAfter(delayMs - 1), workAfter(1)]).toEqual([[], [key]]);
  };
  for (let failures = 0; failures < 21; failures += 1) expectRetryAfter("a", Math.min(5 * 2 ** failures, 1_000_000));
  expectRetryAfter("b", 5);
  queue.forget("a");
  expectRetryAfter("a", 5);
});

test("a closed queue holds no keys and no timers", () => {
  queue.add("a");
  queue.addAfter("b", 10);
  queue.close();
  queue.add("c");
  queue.retry("d");
  expect([work(), vi.getTimerCount()]).toEqual([[], 0]);
});
