import { expect, test } from "vitest";
import { preview, previewBehind } from "./preview.ts";

const keeping = { sequence: 1, mode: "cluster", primaries: 3, ephemeral: true, purgeKeysOnRebalance: false };
const purging = { ...keeping, purgeKeysOnRebalance: true };
const stored = { ...keeping, ephemeral: false, storage: "1Gi" };

test.each([
  ["scaling that keeps keys", keeping, { primaries: 4 }, { wipe: "none", slotsToMove: 4096, restarts: 0 }],
  ["scaling that may purge", purging, { primaries: 4 }, { wipe: "certain", slotsToMove: 0, restarts: 3 }],
  ["dropping replicas", { ...purging, replicasPerPrimary: 1 }, { replicasPerPrimary: 0 }, { wipe: "none" }],
  ["a new image that may purge", purging, { image: "other" }, { wipe: "certain" }],
  ["a new image that may not", keeping, { image: "other" }, { wipe: "none", restarts: 3, slotsToMove: 21_845 }],
  ["a directive that may purge", purging, { redisConfig: "hz 20" }, { wipe: "possible", restarts: 0 }],
  ["a password in the config", keeping, { redisConfig: "requirepass x" }, { refusal: expect.any(String) }],
  ["zero in memory", keeping, { primaries: 0 }, { wipe: "certain" }],
  ["zero on claims that stay", stored, { primaries: 0 }, { wipe: "none" }],
  ["zero on claims that go", stored, { primaries: 0, deletePVC: true }, { wipe: "certain" }],
  ["no change", keeping, {}, { steps: [] }],
])("the preview of %s", (_, before, edit, expected) => {
  expect(preview(before, { ...before, ...edit }, {})).toMatchObject(expected);
});

const revision = (configPhase, spec, status = "") => ({ spec, status: { configPhase, status } });
const applied = revision("Applied", purging);

test.each([
  [
    "a queued wipe",
    [applied, revision("Pending", { ...purging, image: "other" })],
    { ...purging, image: "other" },
    "certain",
  ],
  [
    "replicas that may never come",
    [applied, revision("InProgress", { ...purging, replicasPerPrimary: 1 })],
    { ...purging, primaries: 4 },
    "certain",
  ],
  [
    "a failed edit that is undone",
    [applied, revision("InProgress", { ...purging, redisConfig: "hz x" }, "Error")],
    purging,
    "none",
  ],
  [
    "claims that a failed revision has found",
    [revision("InProgress", stored, "Error")],
    { ...stored, primaries: 0, deletePVC: true },
    "certain",
  ],
  ["nothing", [], purging, "none"],
])("the preview behind %s", (_, revisions, after, wipe) => {
  expect(previewBehind(revisions, after, {}).wipe).toBe(wipe);
});
