import { setImmediate } from "node:timers/promises";
import type { Budget } from "../core/budget.ts";

/**
 * The executor is written as generators, so that a render with nothing to wait for runs in one go. A task yields a
 * promise to await it, `"pause"` to let the event loop run, or another task to have it run on a fresh native stack.
 */
export type Task<T> = Generator<Promise<unknown> | "pause" | Task<unknown>, T, unknown>;

export function* awaited<T>(promise: Promise<T>): Task<T> {
  return (yield promise) as T;
}

/** Templates call templates through this, so however deep they go they cannot overflow the stack. */
export function* onFreshStack<T>(task: Task<T>): Task<T> {
  return (yield task) as T;
}

/** Rejects with the signal's reason as soon as the signal aborts during a wait. */
export async function runTask<T>(root: Task<T>, budget: Budget, signal: AbortSignal | undefined): Promise<T> {
  const stack: Task<unknown>[] = [root];
  let failed = false;
  let outcome: unknown;
  for (let task = stack.at(-1); task !== undefined; task = stack.at(-1)) {
    signal?.throwIfAborted();
    let step: ReturnType<typeof task.next>;
    try {
      step = failed ? task.throw(outcome) : task.next(outcome);
      failed = false;
    } catch (error) {
      step = { done: true, value: error };
      failed = true;
    }
    if (step.done) {
      stack.pop();
      outcome = step.value;
    } else if (step.value === "pause" || step.value instanceof Promise) {
      try {
        outcome = await budget.waitFor(orAbort(step.value === "pause" ? setImmediate() : step.value, signal));
      } catch (error) {
        [failed, outcome] = [true, error];
      }
    } else stack.push(step.value);
  }
  if (failed) throw outcome;
  return outcome as T;
}

function orAbort(work: Promise<unknown>, signal: AbortSignal | undefined): Promise<unknown> {
  if (signal === undefined) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort, { once: true });
    work.finally(() => signal.removeEventListener("abort", abort)).then(resolve, reject);
  });
}
