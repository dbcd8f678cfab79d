import { describe, expect, test } from "vitest";
import { timestamp } from "../../../../formats/time.ts";
import { scheduledByLabel } from "../../api/names.ts";
import { runsAround } from "../../api/schedule.ts";
import { observedFrom } from "../../observe/from-snapshot.ts";
import { observedDuring, running } from "../../preview/redkey.test-support.ts";
import { closedSyncGateDelay } from "../../redis-conf/managed-lines.ts";
import { decide } from "../decide.ts";
import { decideRestore, restoreIdOf } from "./restore.ts";
import { expiredBackups } from "./retention.ts";
import { shardMapOf } from "./shards.ts";
import { attemptIdOf } from "./take.ts";

const s3 = { bucket: "b", secret: "s" };
const hourMs = 3_600_000;
const nowMs = Date.parse("2030-01-10T03:30:00Z");
const scheduled = { [scheduledByLabel]: "redkey" };

function backup(name, phase, hoursAgo, { labels = scheduled, ...status } = {}) {
  const startedAt = timestamp(nowMs - hoursAgo * hourMs);
  const metadata = { name, namespace: "shop", uid: name, labels, creationTimestamp: startedAt };
  return {
    kind: "RedkeyBackup",
    metadata,
    spec: { redkey: "db" },
    status: phase && { phase, s3, path: name, startedAt, keys: 1, ...status },
  };
}

function snapshotOf(backups, settings = {}, { status, ...more } = {}) {
  const { snapshot } = running({ primaries: 2, replicasPerPrimary: 1, backups: { s3, ...settings } });
  const metadata = { ...snapshot.redkey.metadata, creationTimestamp: "2030-01-01T00:00:00Z" };
  return { ...snapshot, redkey: { ...snapshot.redkey, metadata, status }, backups, nowMs, ...more };
}

const actionsOf = (...args) => decide(observedFrom(snapshotOf(...args))).actions;
const statusesIn = (actions) =>
  actions.flatMap(({ backup, status }) =>
    backup ? [`${backup.metadata.name} ${status.phase} ${status.conditions[0].reason}`] : [],
  );

describe("the schedule", () => {
  const created = (backups) =>
    actionsOf(backups, { schedule: "0 3 * * *" }).flatMap(({ manifest }) => manifest?.metadata ?? []);

  test("makes up a missed time once, with a backup that nothing owns", () => {
    expect(created([backup("old", "Complete", 100)])).toEqual([
      { name: "db-20300110-0300", namespace: "shop", labels: expect.objectContaining(scheduled) },
    ]);
    expect(created([backup("db-20300110-0300", "Failed", 0.4)])).toEqual([]);
  });

  test("adds none while an earlier one waits", () => {
    expect(created([backup("old", "Pending", 30)])).toEqual([]);
  });

  test.for(["0 3 * *", "0 0 3 * * *", "0 3 31 2 *", "nightly", "2030-01-01T00:00:00"])("refuses %s", (schedule) => {
    const { refusal } = decide(observedDuring(snapshotOf([]), { backups: { s3, schedule } }));
    expect(refusal).toMatchObject({ reason: "InvalidSpec", message: expect.stringContaining("backups.schedule") });
  });

  test.for(["2030-01-10T03:00:00.000Z", "2030-01-10T03:00:00.999Z", "2030-01-11T02:59:59.999Z"])(
    "at %s has last run at three",
    (time) => {
      expect(runsAround("0 3 * * *", Date.parse(time))).toEqual({
        lastMs: nowMs - hourMs / 2,
        nextMs: nowMs + 23.5 * hourMs,
      });
    },
  );
});

describe("taking a backup", () => {
  const pending = backup("one", undefined, 0);
  const transfer = { id: attemptIdOf(pending), runIds: [] };

  test("starts with the oldest, and records its place first", () => {
    const actions = actionsOf([backup("two", undefined, -1), pending]);
    expect(actions[0]).toMatchObject({
      kind: "take",
      record: { status: { phase: "Copying", path: "shop/db/20300110T033000Z-one" } },
    });
    expect(actions[0].shards.map(({ replicas, slots }) => [replicas.length, slots.length])).toEqual([
      [1, 1],
      [1, 1],
    ]);
    expect(statusesIn(actions)).toEqual(["two Pending Queued"]);
  });

  test("starts again after a restart of the operator, in the same place", () => {
    expect(actionsOf([backup("one", "Copying", 1)])).toMatchObject([{ kind: "take", place: { path: "one" } }]);
  });

  test.for([
    ["does not answer", () => new Error("no")],
    [
      "has a slot open",
      (reply) => ({
        ...reply,
        node: { ...reply.node, openSlots: [{ slot: 1, state: "migrating", peerId: "x", keys: 1 }] },
      }),
    ],
    [
      "has restarted and is not checked",
      (reply) => ({
        ...reply,
        state: { ...reply.state, config: { ...reply.state.config, "repl-diskless-sync-delay": closedSyncGateDelay } },
      }),
    ],
  ])("waits while a primary %s", ([, change]) => {
    const snapshot = snapshotOf([pending]);
    const replies = new Map(snapshot.replies).set("db-0", change(snapshot.replies.get("db-0")));
    expect(statusesIn(decide(observedFrom({ ...snapshot, replies })).actions)).toEqual([
      "one Pending WaitingForRedkey",
    ]);
  });

  test.for([{ primaries: 3 }, { primaries: 0 }, { image: "other" }])("holds the edit %j back", (edit) => {
    const decision = decide(observedDuring(snapshotOf([backup("one", "Copying", 0)], {}, { transfer }), edit));
    expect(decision).toMatchObject({ is: "waiting", reason: "BackingUp" });
    expect(decision.actions.filter((action) => action.do !== "setBackupStatus")).toEqual([]);
  });

  test("holds back the slot moves of a repair", () => {
    const snapshot = snapshotOf([backup("one", "Copying", 0)]);
    const uneven = ({ slots, ...member }) => ({
      ...member,
      slots: slots.map(([first]) => (first === 0 ? [0, 99] : [100, 16_383])),
    });
    const replies = new Map(
      [...snapshot.replies].map(([pod, reply]) => [
        pod,
        { ...reply, node: { ...reply.node, members: reply.node.members.map(uneven) } },
      ]),
    );
    const stepsWith = (more) =>
      decide(observedFrom({ ...snapshot, replies, ...more })).actions.flatMap(({ step }) => step?.do ?? []);
    expect([stepsWith({ backups: [] }), stepsWith({ transfer })]).toEqual([["move"], []]);
  });

  test.for([
    [{ summary: { keys: 3 } }, "one Complete Complete"],
    [{ failure: { reason: "TransferFailed", message: "" } }, "one Pending TransferFailed"],
    [{ failure: { reason: "SecretNotFound", message: "", needsUser: true } }, "one Pending SecretNotFound"],
    [{ failure: { reason: "StorageRefused", message: "", needsUser: true } }, "one Failed StorageRefused"],
  ])("that ends with %j is %s", ([outcome, expected]) => {
    expect(
      statusesIn(
        actionsOf([backup("one", "Copying", 0)], {}, { transfer: { ...transfer, endedMs: nowMs, ...outcome } }),
      ),
    ).toEqual([expected]);
  });

  test("stops when its object is deleted", () => {
    expect(actionsOf([], {}, { transfer })).toMatchObject([{ do: "cancelTransfer" }]);
  });
});

describe("retention", () => {
  const three = [1, 2, 3].map((hours) => backup(`b${hours}`, "Complete", hours));
  const expired = (backups, status) => {
    const { redkey, active } = snapshotOf(backups, { keep: 1 }, { status });
    return expiredBackups(redkey, active.spec, backups).map(({ metadata }) => metadata.name);
  };

  test.for([
    ["removes all but the newest", three, ["b2", "b3"]],
    [
      "does not count a failed or an unfinished one",
      [backup("f", "Failed", 0), backup("c", "Verifying", 0), three[2]],
      [],
    ],
    ["leaves those taken by hand", [three[0], backup("mine", "Complete", 9, { labels: {} })], []],
    [
      "leaves those of an earlier Redkey of this name",
      [three[0], backup("old", "Complete", 9, { labels: { [scheduledByLabel]: "earlier" } })],
      [],
    ],
    ["leaves the newest that has keys", [backup("empty", "Complete", 0, { keys: 0 }), ...three], ["b2", "b3"]],
  ])("%s", ([, backups, names]) => expect(expired(backups)).toEqual(names));

  test("leaves the last backup from before a loss", () => {
    expect(expired(three, { lastLoss: { time: timestamp(nowMs - 1.5 * hourMs) } })).toEqual(["b3"]);
  });

  test("removes nothing until the newest has been found in its bucket", () => {
    const [check] = actionsOf(three, { keep: 1 });
    const after = (failure) =>
      statusesIn(actionsOf(three, { keep: 1 }, { transfer: { id: check.id, endedMs: nowMs, failure } }));
    expect(check).toMatchObject({ kind: "check", place: { path: "b1" } });
    expect(after(undefined)).toEqual(["b2 Deleting Deleting", "b3 Deleting Deleting"]);
    expect(after({ reason: "BackupNotFound", message: "" })).toEqual(["b1 Failed BackupNotFound"]);
    expect(after({ reason: "TransferFailed", message: "" })).toEqual([]);
  });

  test("deletes the files, and only then the object", () => {
    const backups = [three[0], backup("b2", "Deleting", 2)];
    const [start] = actionsOf(backups, { keep: 1 });
    expect(start).toMatchObject({ kind: "delete", place: { path: "b2" } });
    expect(actionsOf(backups, { keep: 1 }, { transfer: { id: start.id, endedMs: nowMs } })).toMatchObject([
      { do: "delete", object: backups[1] },
    ]);
  });
});

describe("a restore", () => {
  const restoreFrom = { s3, path: "p" };
  const from = "s3://b/p";

  /** A Redkey whose servers have formed, in its first revision. */
  function decisionWith({ restore, keys = 0, spec = { restoreFrom }, transfer }) {
    const { snapshot } = running({ primaries: 1 });
    const active = {
      ...snapshot.active,
      spec: { ...snapshot.active.spec, ...spec },
      status: { ...snapshot.active.status, configPhase: "InProgress" },
    };
    const replies = new Map(
      [...snapshot.replies].map(([pod, reply]) => [pod, { ...reply, state: { ...reply.state, keys } }]),
    );
    const redkey = { ...snapshot.redkey, status: { restore } };
    const observed = observedFrom({
      ...snapshot,
      redkey,
      active,
      revisions: [active],
      replies,
      nowMs,
      restoreSource: spec.restoreFrom,
    });
    const ended = transfer && {
      id: restoreIdOf(observed),
      endedMs: 0,
      runIds: shardMapOf(observed).runIds,
      ...transfer,
    };
    return decideRestore({ ...observed, transfer: ended });
  }

  test("is recorded, then run, and is complete only with the servers that it began with", () => {
    const [restore, summary] = [{ phase: "Copying", from }, { keys: 3 }];
    expect(decisionWith({})).toMatchObject({ restore: { from }, actions: [{ kind: "restore" }] });
    expect(decisionWith({ restore, keys: 3, transfer: { summary } }).restore).toMatchObject({
      phase: "Complete",
      keys: 3,
    });
    expect(decisionWith({ restore, transfer: { summary, runIds: ["earlier"] } }).actions).toMatchObject([
      { kind: "restore" },
    ]);
    expect(decisionWith({ restore: { phase: "Complete", from } })).toBeUndefined();
  });

  test.for([
    ["keys that were on the volumes", { keys: 1 }, "found keys on their volumes"],
    ["part of another backup", { keys: 1, restore: { phase: "Copying", from: "other" } }, "hold part of other"],
    [
      "half a backup when restoreFrom is removed",
      { keys: 1, restore: { phase: "Copying", from }, spec: {} },
      `hold part of ${from}`,
    ],
  ])("refuses %s", ([, state, message]) => expect(() => decisionWith(state)).toThrow(message));

  test("is refused for a Redkey that is in use, whose Service stays open", () => {
    const { refusal, actions } = decide(observedDuring(running({}).snapshot, { restoreFrom }));
    expect([refusal.reason, actions]).toEqual(["RestoreRefused", []]);
  });
});
