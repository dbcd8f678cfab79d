import { expect, test } from "vitest";
import { ApiError, NetworkError } from "../../../kube/errors.ts";
import { NotStoredError } from "../../../runtime/status/write-errors.ts";
import { reportedRefusal } from "../api/conditions.ts";
import { app } from "../decide/fixtures.test-support.ts";
import { RefusedWriteTracker } from "./refused-write-tracker.ts";

const answer = (code, message = "no") => new ApiError("update ConfigMap shop/web", code, { message });

test.each([
  ["a policy's refusal", answer(403), 1000],
  ["an invalid object", answer(422), 1000],
  ["a webhook that does not answer", answer(500), 30_000],
  ["a write that was not kept", new NotStoredError("save it"), 0],
  ["a conflict", answer(409), undefined],
  ["a lost connection", new NetworkError("reset", { sent: true }), undefined],
])("when %s is first reported", (_, error, expected) => {
  const refusals = new RefusedWriteTracker();
  expect([0, 999, 1000, 29_999, 30_000].find((ms) => refusals.note(error, ms))).toBe(expected);
});

test("a refusal keeps its wording for a minute, and a write that goes through starts the count afresh", () => {
  const refusals = new RefusedWriteTracker();
  const published = [0, 1000, 2000, 61_000].map(
    (ms) => refusals.note(answer(403, `failed quota: q${ms}`), ms)?.message.split(": q")[1],
  );
  expect(published).toEqual([undefined, "1000", "1000", "61000"]);
  refusals.clear();
  expect(refusals.note(answer(403), 62_000)).toBeUndefined();
});

test("a refusal that was reported for an earlier generation is not the present one's", () => {
  const reports = [1, 2].map((refusedGeneration) => reportedRefusal(app(), { refusal: "no", refusedGeneration }));
  expect(reports.map((report) => report?.message)).toEqual(["no", undefined]);
});
