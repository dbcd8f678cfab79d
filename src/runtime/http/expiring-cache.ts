/** Answers that stay good for a short time. Callers who ask together share one question; a failure is not kept. */
export class RecentAnswers<T> {
  readonly #capacity: number;
  readonly #lifetimeMs: number;
  readonly #answers = new Map<string, { readonly answer: Promise<T>; readonly askedMs: number }>();

  constructor(capacity: number, lifetimeMs: number) {
    this.#capacity = capacity;
    this.#lifetimeMs = lifetimeMs;
  }

  get(key: string, nowMs: number, ask: () => Promise<T>): Promise<T> {
    const known = this.#answers.get(key);
    if (known !== undefined && nowMs - known.askedMs < this.#lifetimeMs) return known.answer;
    this.#answers.delete(key);
    const [oldest] = this.#answers.keys();
    if (oldest !== undefined && this.#answers.size >= this.#capacity) this.#answers.delete(oldest);
    const answer = ask();
    this.#answers.set(key, { answer, askedMs: nowMs });
    answer.catch(() => {
      if (this.#answers.get(key)?.answer === answer) this.#answers.delete(key);
    });
    return answer;
  }
}
