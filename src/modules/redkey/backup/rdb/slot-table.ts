import { allSlots } from "../../topology/model/slots.ts";
import { type SlotRange, slotCount } from "../../topology/model/types.ts";

/** For each slot, the index of the shard that holds it, or -1. A shard that is not in a cluster holds them all. */
export function slotTable(shards: readonly { readonly slots?: readonly SlotRange[] }[]): Int16Array {
  const table = new Int16Array(slotCount).fill(-1);
  for (const [index, { slots = allSlots }] of shards.entries())
    for (const [first, last] of slots) table.fill(index, first, last + 1);
  return table;
}
