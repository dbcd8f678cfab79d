import fc from "fast-check";
import { expect, test } from "vitest";
import { batchGroupsOf, leadingSlots, maxBatchBytes, maxBatchKeys } from "./key-batches.ts";

const name = Buffer.from("key");

test("every key is sent once, with others of its slot only, and alone if it is over the bound", () => {
  const key = fc.record({ slot: fc.nat(2), name: fc.constant(name), bytes: fc.nat(maxBatchBytes * 1.25) });
  const property = fc.property(fc.array(key), (keys) => {
    const groups = batchGroupsOf(keys);

    expect(groups.flatMap(({ batches }) => batches.flat())).toEqual(keys);
    for (const { batches } of groups) {
      const sizes = batches.flat().map(({ bytes }) => bytes);
      expect(sizes.length === 1 || sizes.reduce((sum, bytes) => sum + bytes) <= maxBatchBytes).toBe(true);
      for (const batch of batches) expect(new Set(batch.map(({ slot }) => slot)).size).toBe(1);
    }
  });
  fc.assert(property, { seed: 1 });
});

test("small keys are bounded by their number", () => {
  const keys = Array.from({ length: maxBatchKeys + 1 }, () => ({ slot: 0, name, bytes: 1 }));

  expect(batchGroupsOf(keys).map(({ batches }) => batches.flat().length)).toEqual([maxBatchKeys, 1]);
});

test.each([
  [
    [4, 6, 1],
    [0, 1],
  ],
  [
    [0, 99, 0, 1],
    [0, 1],
  ],
  [
    [0, 0],
    [0, 1],
  ],
])("of slots with %j keys, %j go together under a bound of 10", (counts, slots) => {
  expect(leadingSlots([...counts.keys()], counts, 10)).toEqual(slots);
});
