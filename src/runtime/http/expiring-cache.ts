/** Keeps loaded values for a short time. Concurrent callers share one load, and a failed load is not kept. */
export class ExpiringCache<T> {
  readonly #capacity: number;
  readonly #lifetimeMs: number;
  readonly #entries = new Map<string, { readonly answer: Promise<T>; readonly loadedMs: number }>();

  constructor(capacity: number, lifetimeMs: number) {
    this.#capacity = capacity;
    this.#lifetimeMs = lifetimeMs;
  }

  get(key: string, nowMs: number, load: () => Promise<T>): Promise<T> {
    const known = this.#entries.get(key);
    if (known !== undefined && nowMs - known.loadedMs < this.#lifetimeMs) return known.answer;
    this.#entries.delete(key);
    const [oldest] = this.#entries.keys();
    if (oldest !== undefined && this.#entries.size >= this.#capacity) this.#entries.delete(oldest);
    const answer = load();
    this.#entries.set(key, { answer, loadedMs: nowMs });
    answer.catch(() => {
      if (this.#entries.get(key)?.answer === answer) this.#entries.delete(key);
    });
    return answer;
  }
}
