import { expect, test } from "vitest";
import { loadRe2, RegexCache } from "./regex.ts";

const re2 = await loadRe2();

test("a pattern is compiled once, and an invalid one gives its error", () => {
  const cache = new RegexCache();
  expect(cache.compile(re2, "^a+$").test("aaa")).toBe(true);
  expect(cache.compile(re2, "^a+$")).toBe(cache.get("^a+$"));
  expect(cache.compile(re2, "(")).toBeInstanceOf(Error);
});

test.each([{ maxPatterns: 2 }, { maxCost: 25 }])("a cache limited to %o is emptied when it is full", (limits) => {
  const cache = new RegexCache(limits);
  const patterns = ["a", "b", "c", "d"];
  for (const pattern of patterns) cache.compile(re2, pattern, 10);
  expect(patterns.filter((pattern) => cache.get(pattern))).toEqual(["c", "d"]);
});
