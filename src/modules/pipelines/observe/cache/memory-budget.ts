import type { MemoryBudget } from "../../engine/engine.ts";

/** The rows of a controller, or the objects of one of its sources. */
export interface MemoryHolder {
  /** May be slow. It is called only when the budget is spent. */
  bytes(): number;
  /** Its controller has not run yet. */
  isStarting(): boolean;
  /** Stops its controller, and gives its memory back at once. */
  evict(bytes: number): void;
}

/** A starting controller that uses less than this share of the budget is not evicted first. */
const minEvictionShare = 1 / 20;

/** The memory that all pipelines share, and the choice of which one stops when it is spent. */
export class SharedBudget implements MemoryBudget {
  readonly maxBytes: number;
  usedBytes = 0;
  readonly holders = new Set<MemoryHolder>();

  constructor(maxBytes = Number.POSITIVE_INFINITY) {
    this.maxBytes = maxBytes;
  }

  /**
   * If `bytes` more do not fit, evicts the largest starting holder, or else the largest of all. Returns whether it
   * evicted one. If the choice falls on `requester`, it returns false, and the caller must stop itself.
   */
  evictFor(bytes: number, requester?: MemoryHolder): boolean {
    if (bytes <= 0 || this.usedBytes + bytes <= this.maxBytes) return false;
    const ranked = [...this.holders]
      .reverse()
      .map((holder) => ({ holder, bytes: holder.bytes() + (holder === requester ? bytes : 0) }))
      .sort((left, right) => right.bytes - left.bytes);
    const chosen =
      ranked.find((one) => one.holder.isStarting() && one.bytes >= minEvictionShare * this.maxBytes) ?? ranked[0];
    if (chosen === undefined || chosen.holder === requester) return false;
    this.holders.delete(chosen.holder);
    chosen.holder.evict(chosen.bytes);
    return true;
  }
}
