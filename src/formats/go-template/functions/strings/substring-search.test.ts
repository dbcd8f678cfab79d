import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../../../../test/support/common/fuzzing.ts";
import { substringSearch } from "./substring-search.ts";

test("a long needle is found where indexOf finds it", () => {
  const text = fc.string({ unit: fc.constantFrom("a", "ab", "a".repeat(20)), minLength: 4, maxLength: 10 });
  const property = fc.property(text, text, text, fc.nat(60), (before, needle, after, from) => {
    const haystack = before + needle + after;
    expect(substringSearch(needle)(haystack, from)).toBe(haystack.indexOf(needle, from));
  });

  fc.assert(property, fuzzing(2000));
});
