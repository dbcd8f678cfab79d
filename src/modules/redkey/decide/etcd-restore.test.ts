/** Decisions after a restore of etcd, when the objects are older than the servers. */

import { describe, expect, test } from "vitest";
import { observedFrom } from "../observe/from-snapshot.ts";
import { running } from "../preview/redkey.test-support.ts";
import { healthReportOf } from "../status/server-conditions.ts";
import { decide } from "./decide.ts";

const onVolumes = { ephemeral: false, storage: "1Gi", deletePVC: true };

describe("to before a scale-out from three shards to four", () => {
  function withRequiredFields(spec, fourth) {
    const [{ snapshot }, later] = [running(spec), running({ ...spec, primaries: 4 }).snapshot];
    const replies = structuredClone(later.replies);
    replies.delete("db-3");
    for (const { node } of replies.values()) Object.assign(node.members.at(-1), fourth);
    const observed = { ...observedFrom({ ...snapshot, replies, pvcs: later.pvcs }), unchangedMs: 60_000 };
    const decision = decide(observed);
    const steps = decision.actions
      .filter(({ isOptional }) => !isOptional)
      .map((action) => action.step?.do ?? action.do);
    return { ...decision, steps, isHealthy: healthReportOf(observed, decision).isHealthy };
  }
  const dead = { isConnected: false, flags: ["master", "fail"] };
  const untouched = { steps: [], reason: "SlotOwnerLost", isHealthy: false };

  test("the fourth keeps its slots for as long as its server runs", () => {
    expect(withRequiredFields({}, {})).toMatchObject(untouched);
  });

  test("on volumes the fourth keeps its slots and its PVC after its server has stopped", () => {
    expect(withRequiredFields(onVolumes, dead)).toMatchObject(untouched);
  });

  test("in memory its keys are reported as lost once it has stopped", () => {
    expect(withRequiredFields({}, dead)).toMatchObject({
      steps: ["forget"],
      loss: expect.stringContaining("12288-16383 are lost"),
      isHealthy: false,
    });
  });
});

test("to before a change from snapshots to the append-only file, the servers take snapshots again", () => {
  const snapshot = structuredClone(running({ ...onVolumes, config: "appendonly no\nsave 60 1" }).snapshot);
  const { state } = snapshot.replies.get("db-0");
  Object.assign(state, { isAppendOnly: true, config: { ...state.config, save: "" } });

  expect(decide(observedFrom(snapshot)).actions).toMatchObject([
    { do: "snapshot", pod: { name: "db-0" }, save: "60 1" },
  ]);
});

test.each([
  ["an extra pod that is gone", "", { status: "False", reason: "PrimaryGone" }],
  ["the server that its config names", "replicaof 10.0.0.9 6379", { status: "True" }],
])("to before a handover, with a standalone server that has lost touch with %s", (_, config, writable) => {
  const snapshot = structuredClone(running({ mode: "standalone", primaries: 1, config }).snapshot);
  const replication = { host: "10.0.0.9", port: 6379, isSynced: false, copy: "followed", offset: 7 };
  Object.assign(snapshot.replies.get("db-0").state, { replication });
  const observed = observedFrom(snapshot);

  const { conditions, isHealthy } = healthReportOf(observed, decide(observed));

  expect(isHealthy).toBe(false);
  expect(conditions.find(({ type }) => type === "Writable")).toMatchObject(writable);
});
