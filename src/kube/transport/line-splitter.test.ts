import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../../test/support/common/fuzzing.ts";
import { LineSplitter } from "./line-splitter.ts";

test("lines and characters survive any chunking, while blank and unfinished lines yield nothing", () => {
  const line = fc.string({ unit: fc.constantFrom("a", "é", "語", "😀") });
  fc.assert(
    fc.property(fc.array(line), fc.array(fc.nat(100)), (lines, cuts) => {
      const bytes = Buffer.from([...lines, "unfinished"].join("\n"));
      const starts = [0, ...cuts.toSorted((left, right) => left - right)];
      const splitter = new LineSplitter();
      const split = starts.flatMap((start, index) => [...splitter.push(bytes.subarray(start, starts[index + 1]))]);
      expect(split).toEqual(lines.filter((text) => text !== ""));
    }),
    fuzzing(),
  );
});

test("the size limit applies to each line, not to the stream", () => {
  const [splitter, half] = [new LineSplitter(), Buffer.alloc(33 * 2 ** 20, "a")];
  expect([...splitter.push(half), ...splitter.push(Buffer.from("\n")), ...splitter.push(half)].length).toBe(1);
  expect(() => [...splitter.push(half)]).toThrow("over 64 MiB");
});
