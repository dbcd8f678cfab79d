import { describe, expect, test } from "vitest";
import { timestamp } from "../../../../formats/time.ts";
import { generationAnnotation } from "../../api/kind.ts";
import { restoredLabel, scheduledByLabel } from "../../api/names.ts";
import { runsAround } from "../../api/schedule.ts";
import { restoreSourceOf } from "../../observe/backups.ts";
import { observedFrom } from "../../observe/from-snapshot.ts";
import { observedDuring, running } from "../../preview/redkey.test-support.ts";
import { closedSyncGateDelay } from "../../redis-conf/managed-lines.ts";
import { decide } from "../decide.ts";
import { nextQueueStep } from "../revision/queue.ts";
import { backupUpkeep } from "./backups.ts";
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

  test("makes up a missed time once, under its real time, with a backup that nothing owns", () => {
    expect(created([backup("old", "Complete", 100)])).toEqual([
      { name: "db-20300110-0330", namespace: "shop", labels: expect.objectContaining(scheduled) },
    ]);
    expect(created([backup("db-20300110-0300", "Failed", 0.4)])).toEqual([]);
  });

  test("does not make a backup again that was deleted", () => {
    const status = { lastScheduleTime: timestamp(nowMs - 60_000) };
    expect(actionsOf([], { schedule: "0 3 * * *" }, { status })).toEqual([]);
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

  test("stops when its object is deleted, and its files go", () => {
    expect(actionsOf([], {}, { transfer })).toMatchObject([{ do: "cancelTransfer", discardsFiles: true }]);
  });

  test("that has come back without its status is looked up, and never taken again", () => {
    const annotations = {
      "keelson.dev/backup": JSON.stringify({ version: 1, name: "one", uid: "earlier", s3, path: "old" }),
    };
    const restored = { ...pending, metadata: { ...pending.metadata, annotations } };
    expect(actionsOf([restored])).toMatchObject([{ kind: "check", place: { path: "old" } }]);
    expect(restoreSourceOf({ restoreFrom: { backup: "one" } }, restored)).toEqual({ s3, path: "old" });
    const summary = { keys: 3, time: "2029-01-01T00:00:00Z" };
    expect(actionsOf([restored], {}, { transfer: { ...transfer, endedMs: nowMs, summary } })[0].status).toMatchObject({
      phase: "Complete",
      startedAt: summary.time,
    });
  });

  test("that an earlier Redkey's schedule made is not taken of this one", () => {
    expect(statusesIn(actionsOf([backup("one", undefined, 0, { labels: { [scheduledByLabel]: "earlier" } })]))).toEqual(
      ["one Failed RedkeyReplaced"],
    );
  });

  test.for([
    ["waits for its turn", pending, { isTransferLimitReached: true }],
    ["waits for a retry", backup("one", "Pending", 0, { retryAt: timestamp(nowMs + 9000) }), {}],
  ])("that %s holds a wipe back", ([, waiting, more]) => {
    expect(decide(observedDuring(snapshotOf([waiting], {}, more), { primaries: 0 })).reason).toBe("BackingUp");
  });

  test("gives way to the rescue of a deleted pod that has a shard's only copy", () => {
    const observed = observedFrom({ ...running({ primaries: 1, backups: { s3 } }).snapshot, backups: [pending] });
    const pods = observed.pods.map((pod) => ({ ...pod, isDeleted: true, isBeingDrained: true }));
    const kinds = (more) =>
      backupUpkeep({ ...observed, pods, reachable: pods, ...more }).actions.map((action) => action.do);
    expect([kinds({}), kinds({ transfer })]).toEqual([["setBackupStatus"], ["cancelTransfer"]]);
  });

  test("reads from no replica whose sync gate is closed", () => {
    const observed = observedFrom(snapshotOf([]));
    const reachable = observed.reachable.map((pod) => ({
      ...pod,
      server: { ...pod.server, isSyncGated: Boolean(pod.server.replication) },
    }));
    expect(shardMapOf({ ...observed, reachable }).shards.map(({ replicas }) => replicas)).toEqual([[], []]);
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

  test("marks that backup, so that a second loss does not expose it", () => {
    const status = { lastLoss: { time: timestamp(nowMs - 1.5 * hourMs) } };
    const marked = actionsOf(three, { keep: 5 }, { status }).find(({ backup }) => backup === three[1]);
    expect(
      expired([three[0], { ...three[1], status: marked.status }, three[2]], { lastLoss: { time: timestamp(nowMs) } }),
    ).toEqual(["b3"]);
  });

  test("leaves a backup that a Redkey is being filled from", () => {
    const restoring = [
      { metadata: { namespace: "shop" }, spec: { restoreFrom: { backup: "b2" } } },
      { metadata: { namespace: "far" }, spec: { restoreFrom: { s3, path: "/b3/" } } },
    ];
    expect(actionsOf(three, { keep: 1 }, { restoring })).toEqual([]);
  });

  test("removes nothing until the newest has been found in its bucket", () => {
    const [check] = actionsOf(three, { keep: 1 });
    const statusesAfter = (failure) =>
      statusesIn(actionsOf(three, { keep: 1 }, { transfer: { id: check.id, endedMs: nowMs, failure } }));
    expect(check).toMatchObject({ kind: "check", place: { path: "b1" } });
    expect(statusesAfter(undefined)).toEqual(["b2 Deleting Deleting", "b3 Deleting Deleting"]);
    expect(statusesAfter({ reason: "BackupNotFound", message: "" })).toEqual(["b1 Failed BackupNotFound"]);
    expect(statusesAfter({ reason: "TransferFailed", message: "" })).toEqual([]);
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
  const begun = { phase: "Copying", from, location: from };

  /** A Redkey whose servers have formed, in its first revision. */
  function decisionWith({ restore, keys = 0, spec = { restoreFrom }, transfer, earlier = [], pvcs = [] }) {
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
      pvcs,
      revisions: [...earlier, active],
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
    const [restore, summary] = [begun, { keys: 3 }];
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
    [
      "part of an earlier backup of the same name",
      { keys: 1, restore: { ...begun, location: "s3://b/old" } },
      "hold part of s3://b/old",
    ],
    ["keys that were on the volumes", { keys: 1 }, "found keys on their volumes"],
    [
      "part of another backup",
      { keys: 1, restore: { phase: "Copying", from: "other", location: "other" } },
      "hold part of other",
    ],
    ["half a backup when restoreFrom is removed", { keys: 1, restore: begun, spec: {} }, `hold part of ${from}`],
  ])("refuses %s", ([, state, message]) => expect(() => decisionWith(state)).toThrow(message));

  test("that is half done goes on after a scale to zero and back", () => {
    const zero = { metadata: { uid: "zero" }, spec: { primaries: 0, restoreFrom }, status: { configPhase: "Applied" } };
    expect(decisionWith({ restore: begun, keys: 1, earlier: [zero] }).actions).toMatchObject([{ kind: "restore" }]);
  });

  test("that its volumes record as complete is not repeated, and does not keep a new Redkey closed", () => {
    const pvcs = [{ metadata: { name: "data-db-0", annotations: { [restoredLabel]: from } } }];
    expect(decisionWith({ keys: 1, pvcs })).toMatchObject({ restore: { phase: "Complete" }, actions: [] });
  });

  test("that keeps failing shows as an error, and gives way to a later edit", () => {
    const failure = { reason: "TransferFailed", message: "MISCONF" };
    expect(decisionWith({ restore: begun, transfer: { failure, failures: 3 } }).refusal).toMatchObject(failure);
    const revisions = [{ configPhase: "InProgress", status: "Restoring" }, { configPhase: "Pending" }].map(
      (status, index) => ({
        metadata: { annotations: { [generationAnnotation]: `${index + 1}` } },
        spec: { sequence: index + 1, primaries: 1 },
        status,
      }),
    );
    expect(nextQueueStep({ revisions, generation: 2, primaries: 1 })).toMatchObject({ phase: "Superseded" });
  });

  test("is refused for a Redkey that is in use, whose Service stays open", () => {
    const { refusal, actions } = decide(observedDuring(running({}).snapshot, { restoreFrom }));
    expect([refusal.reason, actions]).toEqual(["RestoreRefused", []]);
  });
});
