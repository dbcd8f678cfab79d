import { type Backoff, Deadline, orAbort, Pacer } from "../../kube/async/timing.ts";
import type { Metrics } from "../metrics/metrics.ts";
import { type Fairness, FairQueue } from "./fair-queue.ts";
import type { ReconcileResult } from "./result.ts";
import { type Priority, WorkQueue } from "./work-queue.ts";

export interface WorkersOptions {
  readonly name: string;
  readonly metrics: Metrics;
  readonly concurrency?: number;
  readonly timeoutMs?: number;
  readonly backoff?: Backoff;
  readonly fairness?: Fairness;
  /** Runs one key. `signal` aborts when the run's time is up. */
  readonly work: (key: string, signal: AbortSignal) => Promise<ReconcileResult>;
  /** Told of a throw or a timeout, and says what follows. */
  readonly onError: (key: string, error: unknown) => ReconcileResult;
  /** After a run, the key does not run again until this settles, though its worker is free. */
  readonly holdUntil?: (key: string) => Promise<void> | undefined;
}

const results = { rest: "success", runAgain: "requeue_after", retry: "requeue", fail: "error" } as const;

/** Runs the keys of a work queue, a limited number at once. A throw or a timeout fails only its own key. */
export class Workers {
  readonly #options: WorkersOptions;
  readonly #queue: WorkQueue | FairQueue;
  readonly #concurrency: number;
  readonly #labels: { name: string; controller: string };
  readonly #running = new Map<string, number>();
  /** Includes runs that have timed out but not yet returned. */
  readonly #unfinished = new Set<Promise<unknown>>();
  readonly #pacer = new Pacer();
  #abort: AbortSignal | undefined;
  #dispatching = false;

  constructor(options: WorkersOptions) {
    const { name, metrics, backoff, fairness, concurrency = 8 } = options;
    this.#options = options;
    this.#concurrency = concurrency;
    this.#labels = { name, controller: name };
    const onReady = (): void => {
      metrics.queueAdds.inc(this.#labels);
      this.#dispatch();
    };
    this.#queue = fairness ? new FairQueue({ backoff, onReady }, fairness) : new WorkQueue({ backoff, onReady });
    const controller = { controller: name };
    // Series that exist from the start make rates and absence alerts work.
    for (const result of Object.values(results)) metrics.reconciles.inc({ ...controller, result }, 0);
    for (const counter of [metrics.errors, metrics.terminalErrors]) counter.inc(controller, 0);
    for (const counter of [metrics.queueAdds, metrics.queueRetries]) counter.inc(this.#labels, 0);
    metrics.activeWorkers.set(controller, 0);
    metrics.maxWorkers.set(controller, concurrency);
    metrics.queues.add(() => ({
      name,
      depth: this.#queue.depth,
      runningSeconds: [...this.#running.values()].map((sinceMs) => (performance.now() - sinceMs) / 1000),
    }));
  }

  add(key: string, priority?: Priority): void {
    this.#queue.add(key, priority);
  }

  /** Keys added before this call have waited in the queue. `abort` cuts short whatever is running. */
  start(abort: AbortSignal): void {
    this.#abort = abort;
    this.#dispatch();
  }

  /** Starts no more keys, and resolves when the running ones have ended. */
  async drain(): Promise<void> {
    this.#queue.close();
    await Promise.allSettled(this.#unfinished);
  }

  /** Never starts a run on the caller's stack, which may be an informer in the middle of telling its listeners. */
  #dispatch(): void {
    if (this.#dispatching || this.#abort === undefined) return;
    this.#dispatching = true;
    const begin = (): void => {
      this.#dispatching = false;
      while (this.#running.size < this.#concurrency && !this.#abort?.aborted) {
        const next = this.#queue.take();
        if (next === undefined) return;
        this.#options.metrics.queueWait.observe(this.#labels, next.waitedMs / 1000);
        void this.#run(next.key);
      }
    };
    // Runs that need no I/O would otherwise follow each other without the event loop ever turning.
    if (this.#pacer.due) void this.#pacer.yield().then(begin);
    else queueMicrotask(begin);
  }

  async #run(key: string): Promise<void> {
    const { name, metrics, work, onError, holdUntil, timeoutMs = 120_000 } = this.#options;
    const controller = { controller: name };
    const startedMs = performance.now();
    this.#running.set(key, startedMs);
    metrics.activeWorkers.inc(controller);
    const deadline = new Deadline(this.#abort, timeoutMs, () => new Error(`timed out after ${timeoutMs / 1000} s`));
    const working = (async () => work(key, deadline.signal))();
    this.#unfinished.add(working);
    const result = await orAbort(working, deadline.signal).catch((error: unknown) => onError(key, error));
    deadline.end();

    const seconds = (performance.now() - startedMs) / 1000;
    metrics.reconciles.inc({ ...controller, result: results[result.do] });
    metrics.reconcileTime.observe(controller, seconds);
    metrics.workTime.observe(this.#labels, seconds);
    metrics.activeWorkers.dec(controller);
    this.#schedule(key, result);
    this.#running.delete(key);
    this.#dispatch();

    // A run that ignores its signal gives up its worker, but not its key.
    await working.catch(() => undefined);
    this.#unfinished.delete(working);
    await holdUntil?.(key);
    this.#queue.done(key);
    // Its group may have been at its limit.
    if (this.#options.fairness) this.#dispatch();
  }

  #schedule(key: string, result: ReconcileResult): void {
    const { name, metrics } = this.#options;
    if (result.do === "fail") metrics.errors.inc({ controller: name });
    if (result.do === "retry" || result.do === "fail") {
      metrics.queueRetries.inc(this.#labels);
      this.#queue.retry(key);
      if (result.do === "fail" && result.withinMs !== undefined) this.#queue.addAfter(key, result.withinMs);
      return;
    }
    this.#queue.forget(key);
    if (result.do === "runAgain") this.#queue.addAfter(key, result.afterMs);
  }
}
