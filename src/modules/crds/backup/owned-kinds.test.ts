import { expect, test } from "vitest";
import { volumeProblem } from "./owned-kinds.ts";

const ours = { namespace: "shop", name: "data" };
const volume = (claimRef, policy = "Retain", metadata = {}) => ({
  metadata,
  spec: { claimRef, persistentVolumeReclaimPolicy: policy },
});

test.for([
  ["released and retained", volume({ ...ours, uid: "old" }), undefined],
  ["kept for the claim's name", volume(ours, "Delete"), undefined],
  ["available", volume(undefined), undefined],
  ["gone", undefined, "is gone"],
  ["being deleted", volume(ours, "Retain", { deletionTimestamp: "2026-01-01T00:00:00Z" }), "is gone"],
  ["another's", volume({ ...ours, namespace: "other" }), "now belongs to the claim other/data"],
  ["being wiped", volume({ ...ours, uid: "old" }, "Delete"), "is being reclaimed, as its policy is not Retain"],
])("whether a claim can have a volume that is %s", ([, live, problem]) => {
  expect(volumeProblem({ metadata: ours }, live)).toBe(problem);
});
