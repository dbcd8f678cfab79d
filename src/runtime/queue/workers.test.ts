import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Metrics } from "../metrics/metrics.ts";
import type { ReconcileResult } from "./result.ts";
import { Workers, type WorkersOptions } from "./workers.ts";

// With `performance` standing still, the workers never give way to the real event loop.
beforeEach(() => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  vi.spyOn(performance, "now").mockReturnValue(0);
});
afterEach(() => void vi.useRealTimers().restoreAllMocks());

const rest: ReconcileResult = { do: "rest" };
const elapse = (delayMs: number) => vi.advanceTimersByTimeAsync(delayMs);
const restAfter = (delayMs: number) => new Promise<ReconcileResult>((resolve) => setTimeout(resolve, delayMs, rest));

function start(keys: string[], work: WorkersOptions["work"], options: Partial<WorkersOptions> = {}) {
  const [runs, errors, metrics]: [string[], string[], Metrics] = [[], [], new Metrics()];
  const workers = new Workers({
    name: "test",
    metrics,
    concurrency: 1,
    timeoutMs: 1000,
    work: (key, signal) => {
      runs.push(key);
      return work(key, signal);
    },
    onError: (key, error) => {
      errors.push(`${key}: ${error}`);
      return { do: "fail" };
    },
    ...options,
  });
  for (const key of keys) workers.add(key);
  workers.start(new AbortController().signal);
  return { workers, runs, errors, metrics };
}

test("a throw fails only its key, which backs off and is counted", async () => {
  const { runs, errors, metrics } = start(["bad", "good"], async (key) => {
    if (key === "bad") throw new Error("broken");
    return rest;
  });
  await elapse(14);
  expect(runs).toEqual(["bad", "good", "bad"]);
  expect(errors).toEqual(["bad: Error: broken", "bad: Error: broken"]);
  const text = await metrics.registry.metrics();
  expect(text).toContain('controller_runtime_reconcile_total{controller="test",result="success"} 1');
  expect(text).toContain('controller_runtime_reconcile_errors_total{controller="test"} 2');
});

test("a timeout aborts the run and frees its worker, but the key waits until the run has ended", async () => {
  const signals: AbortSignal[] = [];
  const { runs, errors } = start(["slow", "good"], async (key, signal) => {
    signals.push(signal);
    return key === "slow" ? restAfter(5000) : rest;
  });
  await elapse(4999);
  expect([runs, errors]).toEqual([["slow", "good"], ["slow: Error: timed out after 1 s"]]);
  expect(signals.map(({ aborted }) => aborted)).toEqual([true, false]);
  await elapse(1);
  expect(runs).toEqual(["slow", "good", "slow"]);
});

test.each<[ReconcileResult, number]>([
  [rest, 1],
  [{ do: "fail" }, 5],
  [{ do: "runAgain", afterMs: 40 }, 3],
  [{ do: "retry" }, 5],
])("answering %j gives %d runs in 100 ms", async (next, count) => {
  const { runs } = start(["a"], async () => next);
  await elapse(100);
  expect(runs).toHaveLength(count);
});

test("a held key does not run again until released, while others do", async () => {
  const { workers, runs } = start(["a", "b"], async () => rest, { holdUntil: async () => void (await restAfter(100)) });
  await elapse(0);
  workers.add("a");
  await elapse(99);
  expect(runs).toEqual(["a", "b"]);
  await elapse(1);
  expect(runs).toEqual(["a", "b", "a"]);
});

test("draining waits for the running keys and starts no other", async () => {
  const { workers, runs } = start(["a", "b", "c"], () => restAfter(100), { concurrency: 2 });
  await elapse(0);
  const drained = vi.fn();
  const draining = workers.drain().then(drained);
  await elapse(99);
  expect(drained).not.toHaveBeenCalled();
  await elapse(1);
  await draining;
  expect(runs).toEqual(["a", "b"]);
});
