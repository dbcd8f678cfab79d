import { expect, test } from "vitest";
import { ApiError } from "../errors.ts";
import { retryingConflicts } from "./conflicts.ts";

test.for([
  ["a write that succeeds runs once", [], [false], "written"],
  ["a conflict is followed by a repeat", [409, 409], [false, true, true], "written"],
  ["the last conflict is passed on", [409, 409, 409], [false, true, true], 409],
  ["any other refusal is passed on at once", [409, 422], [false, true], 422],
] as const)("%s", async ([, codes, repeats, outcome]) => {
  const seen: boolean[] = [];

  const result = await retryingConflicts(3, async (isRepeat) => {
    const code = codes.at(seen.length);
    seen.push(isRepeat);
    if (code !== undefined) throw new ApiError("patch", code, null);
    return "written";
  }).catch((error: ApiError) => error.code);

  expect([seen, result]).toEqual([repeats, outcome]);
});

test("a caller may name its own conflict, and hears of each one that is retried", async () => {
  const stale = new Error("stale");
  const retried: unknown[] = [];
  const options = { isConflict: (error: unknown) => error === stale, onRetry: (error: unknown) => retried.push(error) };

  await expect(retryingConflicts(3, () => Promise.reject(stale), options)).rejects.toBe(stale);

  expect(retried).toEqual([stale, stale]);
});
