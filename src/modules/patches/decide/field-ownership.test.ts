import { expect, test } from "vitest";
import { entriesToHandBack, hiddenWithdrawal } from "./field-ownership.ts";

const applier = "keelson-patch/shop/p/e";
const entry = (manager, operation, field, ...keys) => ({
  manager,
  operation,
  fieldsV1: { [`f:${field}`]: Object.fromEntries(keys.map((key) => [`f:${key}`, {}])) },
});
const secret = (...managedFields) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { managedFields },
  data: { a: "", b: "", c: "" },
});
const keysLeft = (object, body) => Object.keys((hiddenWithdrawal(object, applier, body)?.remaining ?? object).data);
const helm = entry("helm", "Apply", "stringData", "a");

test("a parked apply withdraws its own keys, and none that the chart declares", () => {
  const parked = secret(...entriesToHandBack(secret(helm, entry(applier, "Apply", "data", "a", "b", "c"))));

  expect(entriesToHandBack(parked)).toBeUndefined();
  expect(hiddenWithdrawal(parked, applier, { data: { b: "", c: "" } })).toBeUndefined();
  expect(keysLeft(parked, { data: { c: "" } })).toEqual(["a", "c"]);
  expect(hiddenWithdrawal(parked, applier, {}).entries.at(-1)).toEqual(entry(applier, "Apply", "data", "b", "c"));
});

test("a value that a revert has restored is no longer the apply's to withdraw", () => {
  const parked = entriesToHandBack(secret(helm, entry(applier, "Apply", "data", "b", "c")));
  const reverted = secret(...entriesToHandBack(secret(...parked, entry("keelson-patch", "Update", "data", "b"))));

  expect(keysLeft(reverted, {})).toEqual(["a", "b"]);
});

test("what the server can withdraw by itself is left to it", () => {
  expect(hiddenWithdrawal(secret(entry(applier, "Apply", "data", "b")), applier, {})).toBeUndefined();
});
