import { expect, test } from "vitest";
import { preview } from "./preview.ts";

const keeping = { sequence: 1, mode: "cluster", primaries: 3, ephemeral: true, purgeKeysOnRebalance: false };
const purging = { ...keeping, purgeKeysOnRebalance: true };
const stored = { ...keeping, ephemeral: false, storage: "1Gi" };

test.each([
  ["scaling that keeps keys", keeping, { primaries: 4 }, { wipe: "none", slotsToMove: 4096, restarts: 0 }],
  ["scaling that may purge", purging, { primaries: 4 }, { wipe: "certain", slotsToMove: 0, restarts: 3 }],
  ["dropping replicas", { ...purging, replicasPerPrimary: 1 }, { replicasPerPrimary: 0 }, { wipe: "none" }],
  ["a new image that may purge", purging, { image: "other" }, { wipe: "certain" }],
  ["a new image that may not", keeping, { image: "other" }, { wipe: "none", refusal: expect.any(String) }],
  ["a directive that may purge", purging, { redisConfig: "hz 20" }, { wipe: "possible", restarts: 0 }],
  ["a password in the config", keeping, { redisConfig: "requirepass x" }, { refusal: expect.any(String) }],
  ["zero in memory", keeping, { primaries: 0 }, { wipe: "certain" }],
  ["zero on claims that stay", stored, { primaries: 0 }, { wipe: "none" }],
  ["zero on claims that go", stored, { primaries: 0, deletePVC: true }, { wipe: "certain" }],
  ["no change", keeping, {}, { steps: [] }],
])("the preview of %s", (_, before, edit, expected) => {
  expect(preview(before, { ...before, ...edit }, {})).toMatchObject(expected);
});
