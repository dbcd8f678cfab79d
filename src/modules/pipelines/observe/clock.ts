/** Time and randomness. Previews replace them with fixed ones. */
export interface Clock {
  nowMs(): number;
  /** For measuring intervals. */
  elapsedMs(): number;
  random(): number;
  /** Returns the function that cancels the call. */
  after(delayMs: number, call: () => void): () => void;
}

/** Node fires a longer timer at once. */
const longestTimerMs = 2 ** 31 - 1;

export const realClock: Clock = {
  nowMs: () => Date.now(),
  elapsedMs: () => performance.now(),
  random: () => Math.random(),
  after(delayMs, call): () => void {
    let timer: NodeJS.Timeout;
    const wait = (leftMs: number): void => {
      const next = leftMs > longestTimerMs ? (): void => wait(leftMs - longestTimerMs) : call;
      timer = setTimeout(next, Math.min(leftMs, longestTimerMs));
    };
    wait(delayMs);
    return () => clearTimeout(timer);
  },
};
