import { expect, test } from "vitest";
import { childNames } from "./workload.ts";

const namesFor = (length: number) => childNames({ metadata: { name: "a".repeat(length) } });

test("children are named after their workload", () => {
  expect(namesFor(1)).toEqual({ job: "a-migrate", record: "a-migration-status", state: "a-migration-state" });
});

test("a Job name over 63 characters is cut and given a hash that never changes", () => {
  expect(namesFor(55).job).toBe(`${"a".repeat(55)}-migrate`);
  expect(namesFor(56).job).toBe(`${"a".repeat(54)}-903e3723`);
});

test("the longest workload name still gives two distinct ConfigMap names that fit", () => {
  const { record, state } = namesFor(253);
  expect([record.length, state.length]).toEqual([253, 253]);
  expect(record).not.toBe(state);
});
