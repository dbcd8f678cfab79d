/** Slows down the writes to an object that never comes to rest. */
export interface Throttle {
  readonly writesMs: readonly number[];
  readonly holdMs: number;
  readonly heldUntilMs: number;
}

const [maxWrites, windowMs] = [20, 10_000];
const [firstHoldMs, longestHoldMs] = [10_000, 300_000];

export function afterWrite(before: Throttle | undefined, nowMs: number): Throttle {
  const writesMs = [...(before?.writesMs ?? []), nowMs].filter((atMs) => nowMs - atMs < windowMs);
  const earlier = before !== undefined && isTroubled(before, nowMs) ? before : { holdMs: 0, heldUntilMs: 0 };
  if (writesMs.length <= maxWrites) return { ...earlier, writesMs };
  const holdMs = Math.min(Math.max(firstHoldMs, earlier.holdMs * 2), longestHoldMs);
  return { writesMs: [], holdMs, heldUntilMs: nowMs + holdMs };
}

/** A loop that is still there starts again as soon as its hold ends, so the trouble is over only a while after that. */
export function calmAtMs({ heldUntilMs }: Throttle): number {
  return heldUntilMs + windowMs;
}

export function forgottenAtMs(throttle: Throttle | undefined): number {
  return (throttle?.writesMs.at(-1) ?? Number.NEGATIVE_INFINITY) + windowMs;
}

export function isTroubled(throttle: Throttle, nowMs: number): boolean {
  return throttle.holdMs > 0 && nowMs < calmAtMs(throttle);
}
