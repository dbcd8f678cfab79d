import { expect, test } from "vitest";
import { redkeyHealth } from "./health.ts";

const redkey = (doing, ...conditions) => ({
  metadata: { name: "cache", namespace: "shop", generation: 1 },
  spec: { primaries: 3 },
  status: {
    observedGeneration: 1,
    phase: "Ready",
    substatus: { status: doing },
    conditions: [{ type: "Ready", status: "True" }, ...conditions],
  },
});

test("a lost pod is being healed for two minutes, and is stuck after that", () => {
  const lastTransitionTime = new Date(0).toISOString();
  const damaged = redkey("Remediating", {
    type: "Healthy",
    status: "False",
    message: "WaitingForPods: cache-1",
    lastTransitionTime,
  });

  expect(redkeyHealth(damaged, 119_000)).toEqual({ state: "Progressing", reason: "Healing", message: "cache-1" });
  expect(redkeyHealth(damaged, 121_000)).toMatchObject({ state: "Stuck", reason: "WaitingForPods" });
});

test("storage that could not grow is not called ready", () => {
  const refused = { type: "StorageExpanded", status: "False", reason: "CannotExpand", message: "the class says no" };
  expect(redkeyHealth(redkey("", refused), 0)).toMatchObject({ state: "Stuck", reason: "CannotExpand" });
});

test("a failed backup is not called a check that passes", () => {
  const failed = { type: "BackedUp", status: "False", reason: "StorageRefused", message: "no such bucket" };
  expect(redkeyHealth(redkey("", failed), 0)).toMatchObject({
    state: "Ready",
    reason: "BackupFailed",
    message: "no such bucket",
  });
});
