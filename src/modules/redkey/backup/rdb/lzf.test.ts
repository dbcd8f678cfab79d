import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../../../../test/support/common/fuzzing.ts";
import { expandLzf } from "./lzf.ts";

test("literals and references of any length and overlap expand, and touch no byte beside their own", () => {
  const literal = fc.array(fc.nat(255), { minLength: 1, maxLength: 32 });
  const steps = fc.array(fc.tuple(literal, fc.integer({ min: 3, max: 264 }), fc.nat(8191)), { minLength: 1 });
  const property = fc.property(steps, (parts) => {
    const [packed, text]: [number[], number[]] = [[], []];
    for (const [bytes, count, far] of parts) {
      text.push(...bytes);
      const back = far % text.length;
      const head = count < 9 ? [((count - 2) << 5) | (back >> 8)] : [0xe0 | (back >> 8), count - 9];
      packed.push(bytes.length - 1, ...bytes, ...head, back & 255);
      for (let index = 0; index < count; index += 1) text.push(text.at(-back - 1) ?? 0);
    }
    const target = Buffer.alloc(text.length + 2, 7);
    const expand = (last: number): void => expandLzf(Buffer.from(packed), 0, packed.length, target, 1, last);
    expect(() => expand(text.length)).toThrow("does not expand to its length");
    expand(text.length + 1);
    expect(target.equals(Buffer.from([7, ...text, 7]))).toBe(true);
  });
  fc.assert(property, fuzzing(300));
});
