import { expect, test } from "vitest";
import { integer, object } from "../api/crd.test-support.ts";
import { failingWritesOf, ratchetingOf } from "./ratcheting.ts";

const next = object({ spec: object({ a: integer }), status: object({ a: integer }) });
const widget = { metadata: { name: "w" }, spec: { a: 1 }, status: { a: 1 } };

test.for([
  [29, "maximum", "spec", "update apply create"],
  [29, "maximum", "status", "update status apply create"],
  [29, "rule", "spec", "update status apply create"],
  [30, "maximum", "spec", "create"],
  [30, "maximum", "status", "status create"],
  [32, "maximum", "status", "status create"],
  [32, "rule", "spec", "status create"],
  [33, "maximum", "status", "create"],
  [33, "rule", "spec", "create"],
])("Kubernetes 1.%i with a broken %s in the %s refuses: %s", ([minor, kind, section, expected]) => {
  const { fails } = failingWritesOf(
    [{ kind, path: [section, "a"] }],
    widget,
    { next, hasStatus: true },
    ratchetingOf(minor),
  );
  expect(fails.join(" ")).toBe(expected);
});

test("with no status subresource, the status ratchets like any other field", () => {
  const { fails } = failingWritesOf([{ kind: "maximum", path: ["status", "a"] }], widget, { next }, ratchetingOf(32));
  expect(fails).toEqual(["create"]);
});
