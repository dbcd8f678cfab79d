import { expect, test } from "vitest";
import { crdWith, version } from "../api/crd.test-support.ts";
import { repairedEntries } from "./managed-fields.ts";

const entry = (manager, inVersion, ...keys) => ({
  ...{ manager, operation: "Apply", apiVersion: `example.com/${inVersion}` },
  fieldsV1: { "f:spec": Object.fromEntries(keys.map((key) => [`f:${key}`, {}])) },
});
const widget = (...managedFields) => ({ metadata: { managedFields }, spec: { a: 1, capacity: 1 } });
const isStale = (name) => name === "v0";
const plain = crdWith([version("v1", {})]);

test("an entry keeps its fields under the storage version, and joins its manager's entry there", () => {
  const object = widget(entry("team", "v0", "a"), entry("team", "v1", "b"), entry("other", "v2", "c"));
  expect(repairedEntries(object, plain, isStale)).toEqual([entry("team", "v1", "a", "b"), entry("other", "v2", "c")]);
  expect(repairedEntries(widget(entry("team", "v1", "a")), plain, isStale)).toBeUndefined();
});
