import { expect, test } from "vitest";
import { timestamp } from "../../../formats/time.ts";
import { ago, app, entryOf, exited, jobOf, nowMs, planOf, podOf } from "../decide/fixtures.test-support.ts";
import { runEntryOf, withOutcome } from "./entries.ts";
import { recordAfter } from "./record.ts";

function run(tag: string, uid: string, startTime = ago(30)) {
  const object = jobOf(app(tag), { startTime }, uid);
  return { object, pods: [podOf(object, exited(3, "no table"))] };
}
const withFailure = (history, job) =>
  withOutcome(history, runEntryOf(job), "Failed", nowMs, (attempt) => `attempt ${attempt}`);
const withSuccess = (history, job) => withOutcome(history, runEntryOf(job), "Succeeded", nowMs);
const { identity } = planOf(app());

test("failures of one identity share an entry that counts them", () => {
  const once = withFailure([], run("1", "first", ago(200)));
  expect(withFailure(once, run("1", "second"))).toEqual([
    {
      ...identity,
      templateHash: planOf(app()).templateHash,
      image: "app:1",
      imageID: "app@sha256:abc",
      jobUid: "second",
      start: ago(200),
      end: timestamp(nowMs),
      outcome: "Failed",
      attempts: 2,
      message: "attempt 2",
    },
  ]);
  expect(withFailure(once, run("2", "other")).map(({ attempts }) => attempts)).toEqual([1, 1]);
  expect(withSuccess(once, run("1", "second")).at(-1)).toMatchObject({ outcome: "Succeeded", attempts: 2 });
});

test("a Job that never started is no attempt", () => {
  const history = withOutcome(withFailure([], run("1", "first")), runEntryOf(run("1", "second")), "NotStarted", nowMs);
  expect(withFailure(history, run("1", "third")).map(({ outcome, attempts }) => [outcome, attempts])).toEqual([
    ["NotStarted", 1],
    ["Failed", 2],
  ]);
});

test("the history keeps its last 20 entries", () => {
  const full = Array.from({ length: 20 }, (_, index) => entryOf(app(`old-${index}`)));
  for (const next of [withSuccess(full, run("1", "new")), withFailure(full, run("1", "new"))]) {
    expect(next).toEqual([...full.slice(1), expect.objectContaining({ jobUid: "new" })]);
  }
});

const fifty = Array.from({ length: 50 }, (_, index) => `id-${index}`);
test.each([
  ["keeps the last 50 ids", "", fifty, fifty.slice(1)],
  ["ends at a release that a rollback has migrated for", "", ["w", identity.id, "x"], ["w"]],
  ["starts afresh under a new trigger", "old", ["x"], []],
])("the applied list %s", (_, trigger, applied, kept) => {
  const before = { id: "x", version: "0", trigger, migratedAt: ago(9), jobName: "web-migrate", applied };
  expect(recordAfter(runEntryOf(run("1", "new")), "web-migrate", nowMs, before).applied).toEqual([
    ...kept,
    identity.id,
  ]);
});
