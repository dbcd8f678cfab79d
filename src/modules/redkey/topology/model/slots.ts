import { type SlotRange, slotCount } from "./types.ts";

export const allSlots: readonly SlotRange[] = [[0, slotCount - 1]];

export function countSlots(ranges: readonly SlotRange[]): number {
  return ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);
}

export function hasSlot(ranges: readonly SlotRange[], slot: number): boolean {
  return ranges.some(([first, last]) => first <= slot && slot <= last);
}

export function slotsIn(ranges: readonly SlotRange[]): number[] {
  return ranges.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, index) => first + index));
}

export function rangesOf(slots: readonly number[]): SlotRange[] {
  return mergeRanges(slots.map((slot) => [slot, slot]));
}

/** As in `0-5460,6000`. */
export function formatRanges(ranges: readonly SlotRange[]): string {
  return ranges.map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`)).join(",");
}

/** Takes ranges in any order, between commas or spaces. Throws on anything else. */
export function parseRanges(text: string): SlotRange[] {
  const parts = text.split(/[\s,]+/).filter((part) => part !== "");
  return mergeRanges(parts.map(parseRange));
}

function parseRange(text: string): SlotRange {
  const match = /^(\d+)(?:-(\d+))?$/.exec(text);
  const first = Number(match?.[1]);
  const last = Number(match?.[2] ?? first);
  if (first <= last && last < slotCount) return [first, last];
  throw new Error(`"${text}" is not a slot or a rising range of slots within ${formatRanges(allSlots)}`);
}

/** Sorts them, and joins those that touch or overlap. */
export function mergeRanges(ranges: readonly SlotRange[]): SlotRange[] {
  const merged: [number, number][] = [];
  for (const [first, last] of ranges.toSorted((a, b) => a[0] - b[0])) {
    const previous = merged.at(-1);
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else merged.push([first, last]);
  }
  return merged;
}

export function subtractRanges(ranges: readonly SlotRange[], removed: readonly SlotRange[]): SlotRange[] {
  const left: SlotRange[] = [];
  for (const [first, last] of ranges) {
    let next = first;
    for (const [from, to] of removed) {
      if (to < next || from > last) continue;
      if (from > next) left.push([next, from - 1]);
      next = to + 1;
    }
    if (next <= last) left.push([next, last]);
  }
  return left;
}

export function intersectRanges(a: readonly SlotRange[], b: readonly SlotRange[]): SlotRange[] {
  return subtractRanges(a, subtractRanges(a, b));
}

export function areSameRanges(a: readonly SlotRange[], b: readonly SlotRange[]): boolean {
  return a.length === b.length && a.every(([first, last], i) => b[i]?.[0] === first && b[i]?.[1] === last);
}

/** What a new cluster gives to the primary with this ordinal; nothing from ordinal `primaries` on. */
export function initialSlots(ordinal: number, primaries: number): SlotRange[] {
  const start = (i: number): number => i * Math.floor(slotCount / primaries) + Math.min(i, slotCount % primaries);
  return ordinal < Math.min(primaries, slotCount) ? [[start(ordinal), start(ordinal + 1) - 1]] : [];
}

/** Within 2% of an even share, or as near to it as whole slots allow. */
export function isEvenShare(ranges: readonly SlotRange[], primaries: number): boolean {
  const share = slotCount / primaries;
  const gap = Math.abs(countSlots(ranges) - share);
  return gap < 1 || gap <= share * 0.02;
}

/** `from` and `to` are indexes into the list of shards. */
export interface Transfer {
  from: number;
  to: number;
  slots: SlotRange[];
}

/**
 * The moves that empty the shards that leave and bring those that stay within one slot of each other. No shard both
 * gives and takes, so no slot moves twice, even if the moves are cut short and worked out again.
 */
export function balance(owned: readonly (readonly SlotRange[])[], staying: readonly boolean[]): Transfer[] {
  const shards = owned.map((slots, index) => ({ index, slots, surplus: countSlots(slots) }));
  const total = countSlots(owned.flat());
  // The odd slots go to the fullest shards, which may have them already.
  const stayers = shards.filter(({ index }) => staying[index]).sort((a, b) => b.surplus - a.surplus);
  for (const [rank, shard] of stayers.entries()) {
    shard.surplus -= Math.floor(total / stayers.length) + (rank < total % stayers.length ? 1 : 0);
  }

  const transfers: Transfer[] = [];
  for (const giver of shards) {
    for (const taker of shards) {
      const count = Math.min(giver.surplus, -taker.surplus);
      if (count <= 0) continue;
      const slots = highestSlots(giver.slots, count);
      transfers.push({ from: giver.index, to: taker.index, slots });
      giver.slots = subtractRanges(giver.slots, slots);
      giver.surplus -= count;
      taker.surplus += count;
    }
  }
  return transfers;
}

function highestSlots(ranges: readonly SlotRange[], count: number): SlotRange[] {
  const taken: SlotRange[] = [];
  for (const [first, last] of ranges.toReversed()) {
    const wanted = count - countSlots(taken);
    if (wanted > 0) taken.unshift([Math.max(first, last - wanted + 1), last]);
  }
  return taken;
}
