import { expect, test } from "vitest";
import { ExpiringCache } from "./expiring-cache.ts";

test("an answer holds for its lifetime, however often it is used", async () => {
  const recent = new ExpiringCache<number>(10, 100);

  const answers = await Promise.all([0, 99, 100].map((nowMs) => recent.get("a", nowMs, async () => nowMs)));

  expect(answers).toEqual([0, 0, 100]);
});

test("the oldest answer makes room", async () => {
  const recent = new ExpiringCache<number>(2, 100);

  const answers = await Promise.all([..."abcba"].map((key, turn) => recent.get(key, 0, async () => turn)));

  expect(answers).toEqual([0, 1, 2, 1, 4]);
});

test("a failure is not remembered", async () => {
  const recent = new ExpiringCache<string>(2, 100);
  await expect(recent.get("a", 0, () => Promise.reject(new Error("down")))).rejects.toThrow("down");

  expect(await recent.get("a", 0, async () => "up")).toBe("up");
});
