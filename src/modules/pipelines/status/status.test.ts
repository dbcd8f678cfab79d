import { expect, test } from "vitest";
import { newFailure, statusFor } from "./status.ts";

const statusOf = (controllerStates, more) =>
  statusFor({ generation: 1, controllerStates, keepsSyncingEntries: false, nowMs: 0, ...more });
const ready = { name: "a", errors: [] };
const troubled = (name, is, ...errors) => ({ name, errors, notReady: { is, message: errors[0] ?? "syncing" } });

test.for([
  [[ready], "True Ready"],
  [[ready, troubled("b", "failing", "x")], "False ReconciliationFailed"],
  [[troubled("b", "failing", "x"), troubled("c", "stopped", "y")], "False NotReady"],
  [[troubled("b", "syncing")], "False NotReady"],
])("the Operator has the Ready condition of its worst controller: %#", ([controllerStates, expected]) => {
  const [{ status, reason }] = statusOf(controllerStates).conditions;
  expect(`${status} ${reason}`).toBe(expected);
});

test("a long error keeps 120 characters at each end", () => {
  const [shown] = statusOf([troubled("a", "failing", `${"é".repeat(200)}${"z".repeat(200)}`)]).controllers[0]
    .lastErrors;
  expect(shown).toBe(`${"é".repeat(120)}[...]${"z".repeat(120)}`);
});

test("a restart changes nothing: not while it syncs, nor by finding the same errors in another order", () => {
  const before = statusOf([troubled("a", "failing", "x", "y")]);

  expect(statusOf([troubled("a", "syncing")], { before, keepsSyncingEntries: true, nowMs: 9000 })).toEqual(before);
  expect(statusOf([troubled("a", "failing", "y", "x")], { before, nowMs: 9000 })).toEqual(before);
});

test("a failure is announced once, also when a slow sync had the same reason before it", () => {
  const syncing = statusOf([troubled("a", "syncing")]);
  const stopped = statusOf([troubled("a", "stopped", "denied")]);

  expect(newFailure(undefined, syncing)).toBeUndefined();
  expect(newFailure(syncing, stopped)?.message).toBe("controller a: denied");
  expect(newFailure(stopped, stopped)).toBeUndefined();
  expect(newFailure(stopped, { ...stopped, observedGeneration: 2 })).toBeDefined();
});
