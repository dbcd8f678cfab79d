import { expect, test } from "vitest";
import { managedFieldsToHandBack, untrackedRemoval } from "./field-ownership.ts";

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
const keysLeft = (object, body) => Object.keys((untrackedRemoval(object, applier, body)?.remaining ?? object).data);
const helm = entry("helm", "Apply", "stringData", "a");

test("a parked apply removes its own keys, and none that the chart declares", () => {
  const parked = secret(...managedFieldsToHandBack(secret(helm, entry(applier, "Apply", "data", "a", "b", "c"))));

  expect(managedFieldsToHandBack(parked)).toBeUndefined();
  expect(untrackedRemoval(parked, applier, { data: { b: "", c: "" } })).toBeUndefined();
  expect(keysLeft(parked, { data: { c: "" } })).toEqual(["a", "c"]);
  expect(untrackedRemoval(parked, applier, {}).managedFields.at(-1)).toEqual(entry(applier, "Apply", "data", "b", "c"));
});

test("a value that a revert has restored is no longer the apply's to remove", () => {
  const parked = managedFieldsToHandBack(secret(helm, entry(applier, "Apply", "data", "b", "c")));
  const reverted = secret(...managedFieldsToHandBack(secret(...parked, entry("keelson-patch", "Update", "data", "b"))));

  expect(keysLeft(reverted, {})).toEqual(["a", "b"]);
});

test("what the server can remove by itself is left to it", () => {
  expect(untrackedRemoval(secret(entry(applier, "Apply", "data", "b")), applier, {})).toBeUndefined();
});
