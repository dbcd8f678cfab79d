import { type Priority, type QueueOptions, WorkQueue } from "./work-queue.ts";

export interface Fairness {
  readonly groupOf: (key: string) => string;
  /** How many keys of one group may be processed at once. */
  readonly perGroup: number;
}

/** A `WorkQueue` for each group of keys. Groups take turns, so that one with much or slow work holds up no other. */
export class FairQueue {
  readonly #options: QueueOptions;
  readonly #fairness: Fairness;
  /** In the order of their turns. */
  readonly #groups = new Map<string, WorkQueue>();
  #closed = false;

  constructor(options: QueueOptions, fairness: Fairness) {
    this.#options = options;
    this.#fairness = fairness;
  }

  get depth(): Record<Priority, number> {
    const all = [...this.#groups.values()].map(({ depth }) => depth);
    const total = (priority: Priority): number => all.reduce((sum, depth) => sum + depth[priority], 0);
    return { change: total("change"), routine: total("routine") };
  }

  add(key: string, priority?: Priority): void {
    if (this.#closed) return;
    const group = this.#fairness.groupOf(key);
    const queue = this.#groups.get(group) ?? new WorkQueue(this.#options);
    this.#groups.set(group, queue);
    queue.add(key, priority);
  }

  /** Like `retry`, `forget` and `done`, it is for a key that is being processed. */
  addAfter(key: string, delayMs: number): void {
    this.#queueOf(key)?.addAfter(key, delayMs);
  }

  retry(key: string): void {
    this.#queueOf(key)?.retry(key);
  }

  forget(key: string): void {
    this.#queueOf(key)?.forget(key);
  }

  take(): ReturnType<WorkQueue["take"]> {
    for (const [group, queue] of this.#groups) {
      const next = queue.processingCount < this.#fairness.perGroup ? queue.take() : undefined;
      if (next === undefined) continue;
      this.#groups.delete(group);
      this.#groups.set(group, queue);
      return next;
    }
    return undefined;
  }

  done(key: string): void {
    const queue = this.#queueOf(key);
    queue?.done(key);
    if (queue?.idle) this.#groups.delete(this.#fairness.groupOf(key));
  }

  close(): void {
    this.#closed = true;
    for (const queue of this.#groups.values()) queue.close();
  }

  #queueOf(key: string): WorkQueue | undefined {
    return this.#groups.get(this.#fairness.groupOf(key));
  }
}
