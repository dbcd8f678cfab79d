export interface SizedKey {
  readonly slot: number;
  readonly name: Buffer;
  readonly bytes: number;
}

/** MIGRATE blocks its server and holds a second copy of all that it sends. A larger key travels alone. */
export const maxBatchBytes = 4 * 2 ** 20;
export const maxBatchKeys = 500;

/** Keys of one slot, for one MIGRATE. */
export type Batch = readonly SizedKey[];

/** Batches for one pipeline, which together keep within the bounds of one. */
export interface BatchGroup {
  readonly batches: readonly Batch[];
  readonly bytes: number;
}

/** Keeps the order of `keys`, in which those of a slot should be next to each other. */
export function batchGroupsOf(keys: readonly SizedKey[]): BatchGroup[] {
  const groups: { batches: SizedKey[][]; bytes: number; keys: number }[] = [];
  for (const key of keys) {
    let group = groups.at(-1);
    if (group === undefined || group.keys === maxBatchKeys || group.bytes + key.bytes > maxBatchBytes) {
      group = { batches: [], bytes: 0, keys: 0 };
      groups.push(group);
    }
    const batch = group.batches.at(-1);
    if (batch?.[0]?.slot === key.slot) batch.push(key);
    else group.batches.push([key]);
    group.bytes += key.bytes;
    group.keys += 1;
  }
  return groups;
}

/** As many of the first slots as hold `maxKeys` together, and at least the first that holds any. */
export function leadingSlots(slots: readonly number[], counts: readonly number[], maxKeys: number): number[] {
  let keys = 0;
  return slots.filter((_, index) => {
    const isFirst = keys === 0;
    keys += counts[index] ?? 0;
    return isFirst || keys <= maxKeys;
  });
}
