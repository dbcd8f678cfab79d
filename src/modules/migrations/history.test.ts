import { expect, test } from "vitest";
import { timestamp } from "../../formats/time.ts";
import { recordAfter, withFailure, withSuccess } from "./history.ts";
import type { SeenJob } from "./observe.ts";
import { ago, app, entryOf, exited, jobOf, nowMs, podOf, wanted } from "./situations.test-support.ts";

function run(tag: string, uid: string, startTime = ago(30)): SeenJob {
  const object = jobOf(app(tag), { startTime }, uid);
  return { object, ownership: "ours", progress: { is: "started" }, pods: [podOf(object, exited(3, "no table"))] };
}
const failure = { atMs: nowMs, reason: "BackoffLimitExceeded" };
const { identity } = wanted(app());

test("failures of one identity share an entry that counts them", () => {
  const once = withFailure([], run("1", "first", ago(200)), failure, true);
  expect(withFailure(once, run("1", "second"), failure, true)).toEqual([
    {
      ...identity,
      image: "app:1",
      imageID: "app@sha256:abc",
      jobUid: "second",
      start: ago(200),
      end: timestamp(nowMs),
      outcome: "Failed",
      attempts: 2,
      message: expect.stringMatching(/to 1 failed \(attempt 2.*migrate-database.*code 3: no table$/),
    },
  ]);
  expect(withFailure(once, run("2", "other"), failure, true).map(({ attempts }) => attempts)).toEqual([1, 1]);
  expect(withSuccess(once, run("1", "second"), nowMs).at(-1)).toMatchObject({ outcome: "Succeeded", attempts: 2 });
});

test("the history keeps its last 20 entries", () => {
  const full = Array.from({ length: 20 }, (_, index) => entryOf(app(`old-${index}`)));
  for (const next of [withSuccess(full, run("1", "new"), nowMs), withFailure(full, run("1", "new"), failure, true)]) {
    expect(next).toEqual([...full.slice(1), expect.objectContaining({ jobUid: "new" })]);
  }
});

const fifty = Array.from({ length: 50 }, (_, index) => `id-${index}`);
test.each([
  ["keeps the last 50 ids", "", fifty, fifty.slice(1)],
  ["holds an id once", "", [identity.id, "x"], ["x"]],
  ["starts afresh under a new trigger", "old", ["x"], []],
])("the applied list %s", (_, trigger, applied, kept) => {
  const before = { id: "x", version: "0", trigger, migratedAt: ago(9), jobName: "web-migrate", applied };
  expect(recordAfter(run("1", "new"), nowMs, before).applied).toEqual([...kept, identity.id]);
});
