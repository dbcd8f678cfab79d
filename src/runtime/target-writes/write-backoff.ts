/** Slows down writes to a contested target: one that keeps needing the same write, as when another writer undoes it. */

/** The inputs of a write. Repeated writes from the same inputs mean that something undoes them. */
export interface WriteCause {
  /** A hash of the objects that were read to compute the write, other than the target. */
  readonly sourcesHash: string;
  readonly bodyHash: string;
}

/** The recent writes to one target. During a hold, no write is made. */
export interface WriteBackoff extends WriteCause {
  /** The latest writes that had the same cause, oldest first. */
  readonly writesMs: readonly number[];
  /** Writes of any cause since `sinceMs`. */
  readonly burst: { readonly sinceMs: number; readonly count: number };
  /** The length of the last hold; 0 while the target is not contested. */
  readonly holdMs: number;
  readonly heldUntilMs: number;
}

export interface WriteBackoffRules {
  readonly windowMs: number;
  readonly firstHoldMs: number;
  readonly longestHoldMs: number;
  /** How many writes with one cause are allowed within the window. Absent means 5. */
  readonly maxWrites?: number;
  /** Catches two writers that trigger each other, where every write has a new cause. Absent means 120. */
  readonly maxWritesOfAnyCause?: number;
}

export const defaultBackoffRules: WriteBackoffRules = { windowMs: 60_000, firstHoldMs: 30_000, longestHoldMs: 600_000 };

export function afterWrite(
  before: WriteBackoff | undefined,
  cause: WriteCause,
  nowMs: number,
  rules: WriteBackoffRules,
): WriteBackoff {
  const { windowMs, firstHoldMs, longestHoldMs, maxWrites = 5, maxWritesOfAnyCause = 120 } = rules;
  const repeats = before !== undefined && hasSameCause(before, cause);
  const writesMs = [...(repeats ? before.writesMs : []), nowMs].filter((atMs) => nowMs - atMs < windowMs);
  const burst =
    before !== undefined && nowMs - before.burst.sinceMs < windowMs
      ? { ...before.burst, count: before.burst.count + 1 }
      : { sinceMs: nowMs, count: 1 };
  const last = before !== undefined && isContested(before, nowMs) ? before : { holdMs: 0, heldUntilMs: 0 };
  // After a hold, a write with a new cause is ordinary work. Holding it too would keep a busy target behind for good.
  const holds = (repeats && last.holdMs > 0) || writesMs.length > maxWrites || burst.count > maxWritesOfAnyCause;
  const holdMs = holds ? Math.min(Math.max(firstHoldMs, last.holdMs * 2), longestHoldMs) : last.holdMs;
  const heldUntilMs = holds ? nowMs + holdMs : last.heldUntilMs;
  return { ...cause, writesMs: writesMs.slice(-maxWrites), burst, holdMs, heldUntilMs };
}

/** The body is compared too, since a source may change constantly in fields that the write does not use. */
function hasSameCause(left: WriteCause, right: WriteCause): boolean {
  return left.sourcesHash === right.sourcesHash || left.bodyHash === right.bodyHash;
}

export function nextWriteMs({ heldUntilMs }: WriteBackoff): number {
  return heldUntilMs;
}

/** When the target stops counting as contested. It is one more hold away, since the other writer may back off too. */
export function contestedUntilMs({ heldUntilMs, holdMs }: WriteBackoff): number {
  return heldUntilMs + holdMs;
}

/** After this time the state has no effect, and can be dropped. */
export function expiresAtMs(backoff: WriteBackoff | undefined, { windowMs }: WriteBackoffRules): number {
  return backoff === undefined ? 0 : Math.max(contestedUntilMs(backoff), (backoff.writesMs.at(-1) ?? 0) + windowMs);
}

export function isContested(backoff: WriteBackoff | undefined, nowMs: number): boolean {
  return backoff !== undefined && backoff.holdMs > 0 && nowMs < contestedUntilMs(backoff);
}
