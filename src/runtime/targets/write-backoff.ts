/** Notices that a target keeps needing writes, as when another writer undoes them, and slows them down. */

/** What a write was made from. */
export interface Cause {
  /** Of all that was read to work the write out, other than the target. */
  readonly sourcesHash: string;
  readonly bodyHash: string;
}

export interface Fight extends Cause {
  /** The latest writes that had the same cause, oldest first. */
  readonly writesMs: readonly number[];
  /** Writes of any cause since `sinceMs`. */
  readonly burst: { readonly sinceMs: number; readonly count: number };
  /** The length of the last hold; 0 while the target is not contested. */
  readonly holdMs: number;
  readonly heldUntilMs: number;
}

export interface FightRules {
  readonly windowMs: number;
  readonly firstHoldMs: number;
  readonly longestHoldMs: number;
  /** Within the window, for one cause. Absent means 5. */
  readonly maxWrites?: number;
  /** Writers that feed each other have a new cause for every write, and never end either. Absent means 120. */
  readonly maxWritesOfAnyCause?: number;
}

export const fightRules: FightRules = { windowMs: 60_000, firstHoldMs: 30_000, longestHoldMs: 600_000 };

export function afterWrite(before: Fight | undefined, cause: Cause, nowMs: number, rules: FightRules): Fight {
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

/** A source that changes all the time, but not in what is read of it, is no new cause. */
function hasSameCause(left: Cause, right: Cause): boolean {
  return left.sourcesHash === right.sourcesHash || left.bodyHash === right.bodyHash;
}

export function nextWriteMs({ heldUntilMs }: Fight): number {
  return heldUntilMs;
}

/** The fight is over if no hold has begun by then. The other side may be holding back too, hence twice the hold. */
export function quietAtMs({ heldUntilMs, holdMs }: Fight): number {
  return heldUntilMs + holdMs;
}

/** After this, forgetting the fight changes nothing. */
export function remembersUntilMs(fight: Fight | undefined, { windowMs }: FightRules): number {
  return fight === undefined ? 0 : Math.max(quietAtMs(fight), (fight.writesMs.at(-1) ?? 0) + windowMs);
}

export function isContested(fight: Fight | undefined, nowMs: number): boolean {
  return fight !== undefined && fight.holdMs > 0 && nowMs < quietAtMs(fight);
}
