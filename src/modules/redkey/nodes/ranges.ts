import { type SlotRange, slotCount } from "../topology/contract.ts";
import { UnreadableReply } from "./replies.ts";

export function slotsIn(ranges: readonly SlotRange[]): number[] {
  return ranges.flatMap(([first, last]) => Array.from({ length: last - first + 1 }, (_, index) => first + index));
}

export function rangesOf(slots: readonly number[]): SlotRange[] {
  return merged(slots.map((slot) => [slot, slot]));
}

/** Sorted, with no two touching. */
export function merged(ranges: readonly SlotRange[]): SlotRange[] {
  const result: [number, number][] = [];
  for (const [first, last] of ranges.toSorted((left, right) => left[0] - right[0])) {
    const previous = result.at(-1);
    if (previous !== undefined && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else result.push([first, last]);
  }
  return result;
}

export function covers(ranges: readonly SlotRange[], slot: number): boolean {
  return ranges.some(([first, last]) => first <= slot && slot <= last);
}

/** From `7` or `7-9`. */
export function parseRange(text: string): SlotRange {
  const [, first, last = first] = /^(\d{1,5})(?:-(\d{1,5}))?$/.exec(text) ?? [];
  const range = [Number(first), Number(last)] as const;
  if (!(range[0] <= range[1] && range[1] < slotCount)) throw new UnreadableReply("a range of slots");
  return range;
}
