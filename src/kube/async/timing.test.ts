import { getEventListeners } from "node:events";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { aborted, backoffMs, Deadline, orAbort, Pacer, pause } from "./timing.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const expired = () => new Error("expired");

test.each([
  [0, 0, 800],
  [2, 0, 3200],
  [2, 0.5, 4800],
  [5000, 0, 30_000],
  [5000, 0.5, 22_500],
  [5000, 1, 30_000],
])("after %d failures with jitter %d the back-off is %d ms", (failures, jitter, delayMs) => {
  expect(backoffMs({ minMs: 800, maxMs: 30_000 }, failures, jitter)).toBe(delayMs);
});

test("a deadline expires when its time, counted from the last restart, is up", () => {
  const deadline = new Deadline(undefined, 100, expired);
  vi.advanceTimersByTime(99);
  deadline.restart();
  vi.advanceTimersByTime(99);
  expect(deadline.signal.aborted).toBe(false);
  vi.advanceTimersByTime(1);
  expect(deadline.signal.reason).toEqual(expired());
});

test("a deadline follows its parent, even without its timeout, and leaves nothing once ended", () => {
  const parent = new AbortController();
  new Deadline(parent.signal, 100, expired).end();
  expect([vi.getTimerCount(), getEventListeners(parent.signal, "abort")]).toEqual([0, []]);
  const open = new Deadline(parent.signal, 100, expired);
  open.cancelTimeout();
  vi.runAllTimers();
  parent.abort("stop");
  expect([open.signal.reason, new Deadline(parent.signal, 100, expired).signal.reason]).toEqual(["stop", "stop"]);
});

test("an abort ends every kind of wait, whether it comes before or during", async () => {
  const controller = new AbortController();
  const { signal } = controller;
  const waits = () => [pause(1e9, signal), aborted(signal), orAbort(new Promise(() => {}), signal).catch(String)];
  const during = waits();
  controller.abort("stop");
  expect(await Promise.all([...during, ...waits()])).toEqual([
    undefined,
    undefined,
    "stop",
    undefined,
    undefined,
    "stop",
  ]);
});

test("without an abort, the promise's own outcome passes through", async () => {
  const { signal } = new AbortController();
  await expect(orAbort(Promise.resolve(1), signal)).resolves.toBe(1);
  await expect(orAbort(Promise.reject(expired()), signal)).rejects.toThrow("expired");
  expect(getEventListeners(signal, "abort")).toEqual([]);
});

test("a long loop is due to yield within 50 ms, and starts afresh once it has", async () => {
  vi.useRealTimers().useFakeTimers({ toFake: ["performance"] });
  const pacer = new Pacer();
  vi.advanceTimersByTime(50);
  expect(pacer.due).toBe(true);
  await pacer.yield();
  expect(pacer.due).toBe(false);
});
