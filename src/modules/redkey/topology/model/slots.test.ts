import fc from "fast-check";
import { expect, test } from "vitest";
import { balance, countSlots, formatRanges, parseRanges, rangesOf, slotsIn, subtractRanges } from "./slots.ts";

const seeded = { seed: 16384 };

test.for([
  ["", "", 0],
  ["0-5460,6000", "0-5460,6000", 5462],
  ["9 3-5, 0-2,4", "0-5,9", 7],
] as const)("%j reads as %j", ([text, normal, count]) => {
  expect(formatRanges(parseRanges(text))).toBe(normal);
  expect(countSlots(parseRanges(text))).toBe(count);
});

test.for(["16384", "5-4", "-1", "1-", "1.5", "[7->-abc]"])("%j is no range", (text) => {
  expect(() => parseRanges(text)).toThrow(text);
});

test("subtracting ranges is subtracting their slots", () => {
  const sets = fc.uniqueArray(fc.nat(30), { maxLength: 25, size: "max" });
  const property = fc.property(sets, sets, (a, b) => {
    expect(subtractRanges(rangesOf(a), rangesOf(b))).toEqual(rangesOf(a.filter((slot) => !b.includes(slot))));
  });
  fc.assert(property, seeded);
});

test("a fourth shard takes one range from each of three", () => {
  const moves = balance(["0-5461", "5462-10922", "10923-16383", ""].map(parseRanges), [true, true, true, true]);

  expect(moves).toEqual([
    { from: 0, to: 3, slots: [[4096, 5461]] },
    { from: 1, to: 3, slots: [[9558, 10922]] },
    { from: 2, to: 3, slots: [[15019, 16383]] },
  ]);
});

test("balancing leaves the staying shards even, and no even outcome takes fewer moves", () => {
  const flags = fc.array(fc.boolean(), { minLength: 1, maxLength: 6 }).filter((list) => list.includes(true));
  const property = fc.property(flags, fc.array(fc.nat(), { maxLength: 60, size: "max" }), (staying, picks) => {
    const before = picks.map((pick) => pick % staying.length);
    const held = (owners: number[], shard: number) => [...owners.keys()].filter((slot) => owners[slot] === shard);
    const stayers = [...staying.keys()].filter((shard) => staying[shard]);
    const share = Math.floor(before.length / stayers.length);

    const moves = balance(
      [...staying.keys()].map((shard) => rangesOf(held(before, shard))),
      staying,
    );

    const after = [...before];
    for (const { from, to, slots } of moves) {
      for (const slot of slotsIn(slots)) {
        expect([before[slot], after[slot]]).toEqual([from, from]);
        after[slot] = to;
      }
    }
    expect(after.filter((shard) => !staying[shard])).toEqual([]);
    for (const shard of stayers) expect([share, share + 1]).toContain(held(after, shard).length);
    const counts = stayers.map((shard) => held(before, shard).length);
    const oddKept = Math.min(before.length % stayers.length, counts.filter((count) => count > share).length);
    const mostKept = counts.reduce((sum, count) => sum + Math.min(count, share), oddKept);
    expect(countSlots(moves.flatMap(({ slots }) => slots))).toBe(before.length - mostKept);
  });
  fc.assert(property, seeded);
});
