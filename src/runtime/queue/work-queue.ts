import { type Backoff, backoffMs } from "../../kube/async/timing.ts";

/** `change` is a watch event; `routine` is the initial list and resyncs. */
export type Priority = "change" | "routine";

export interface QueueOptions {
  readonly backoff?: Backoff;
  /** A key has become ready to take. */
  readonly onReady: () => void;
}

/** While both kinds wait, one key in this many is routine. */
const routineShare = 10;

/**
 * Keys waiting for work. A key is queued once however often it is added, and is never processed twice at a time.
 * If it is added while it is being processed, it is queued exactly once more.
 */
export class WorkQueue {
  /** In arrival order, each with the time it arrived. */
  readonly #ready = { change: new Map<string, number>(), routine: new Map<string, number>() };
  /** A Map iterator sees entries that are added later, as long as it is never advanced while the Map is empty. */
  readonly #cursors = { change: this.#ready.change.entries(), routine: this.#ready.routine.entries() };
  /** Keys being processed, each with the priority at which it has been added again, if it has. */
  readonly #processing = new Map<string, Priority | undefined>();
  readonly #delayed = new Map<string, { dueMs: number; timer: NodeJS.Timeout }>();
  readonly #failures = new Map<string, number>();
  readonly #backoff: Backoff;
  readonly #onReady: () => void;
  #changesInARow = 0;
  #closed = false;

  constructor({ backoff = { minMs: 5, maxMs: 1_000_000 }, onReady }: QueueOptions) {
    this.#backoff = backoff;
    this.#onReady = onReady;
  }

  get depth(): Record<Priority, number> {
    return { change: this.#ready.change.size, routine: this.#ready.routine.size };
  }

  /** No key is queued, being processed, delayed or backing off. */
  get idle(): boolean {
    const { change, routine } = this.#ready;
    return change.size + routine.size + this.#processing.size + this.#delayed.size + this.#failures.size === 0;
  }

  get processingCount(): number {
    return this.#processing.size;
  }

  add(key: string, priority: Priority = "change"): void {
    if (this.#closed) return;
    if (this.#processing.has(key)) {
      if (this.#processing.get(key) !== "change") this.#processing.set(key, priority);
      return;
    }
    const { change, routine } = this.#ready;
    const waitingSinceMs = routine.get(key);
    if (change.has(key) || (waitingSinceMs !== undefined && priority === "routine")) return;
    routine.delete(key);
    this.#ready[priority].set(key, waitingSinceMs ?? performance.now());
    if (waitingSinceMs === undefined) this.#onReady();
  }

  /** Of several delayed adds of one key, the earliest wins. Taking the key cancels it: that run asks again if it must. */
  addAfter(key: string, delayMs: number): void {
    const dueMs = performance.now() + delayMs;
    if (this.#closed || (this.#delayed.get(key)?.dueMs ?? Number.POSITIVE_INFINITY) <= dueMs) return;
    this.#cancelDelay(key);
    const fire = (): void => {
      this.#delayed.delete(key);
      this.add(key);
    };
    // Node fires a longer timer at once.
    this.#delayed.set(key, { dueMs, timer: setTimeout(fire, Math.min(delayMs, 2 ** 31 - 1)) });
  }

  /** Adds the key after a delay that doubles each time, until `forget`. */
  retry(key: string): void {
    const failures = this.#failures.get(key) ?? 0;
    this.#failures.set(key, failures + 1);
    this.addAfter(key, backoffMs(this.#backoff, failures));
  }

  forget(key: string): void {
    this.#failures.delete(key);
  }

  /** The next key, which counts as being processed until `done`. */
  take(): { key: string; waitedMs: number } | undefined {
    const { change, routine } = this.#ready;
    const routinesTurn = change.size === 0 || (routine.size > 0 && this.#changesInARow >= routineShare - 1);
    const lane = routinesTurn ? routine : change;
    // A new iterator would step over every entry that has been taken, each time.
    const next = lane.size === 0 ? undefined : this.#cursors[routinesTurn ? "routine" : "change"].next().value;
    if (next === undefined) return undefined;
    const [key, sinceMs] = next;
    this.#changesInARow = routinesTurn || routine.size === 0 ? 0 : this.#changesInARow + 1;
    lane.delete(key);
    this.#cancelDelay(key);
    this.#processing.set(key, undefined);
    return { key, waitedMs: performance.now() - sinceMs };
  }

  done(key: string): void {
    const again = this.#processing.get(key);
    this.#processing.delete(key);
    if (again !== undefined) this.add(key, again);
  }

  /** Drops whatever waits, and takes no more. */
  close(): void {
    this.#closed = true;
    for (const key of this.#delayed.keys()) this.#cancelDelay(key);
    this.#ready.change.clear();
    this.#ready.routine.clear();
  }

  #cancelDelay(key: string): void {
    clearTimeout(this.#delayed.get(key)?.timer);
    this.#delayed.delete(key);
  }
}
