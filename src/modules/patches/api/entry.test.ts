import { expect, test } from "vitest";
import { parseEntries } from "./entry.ts";
import { matchesRef } from "./target.ts";

const target = { apiVersion: "v1", kind: "ConfigMap" };
const parsed = (patches, name = "p") => parseEntries({ metadata: { namespace: "shop", name }, spec: { patches } });
const withTarget = (more) => ({ targetObjectRef: { ...target, ...more }, patchTemplate: "{}" });
const requiring = (requirement) => withTarget({ labelSelector: { matchExpressions: [requirement] } });

test.for([
  [{ targetObjectRef: target }, "patchTemplate is missing"],
  [withTarget({ kind: "" }), "targetObjectRef.kind is missing"],
  [withTarget({ apiVersion: "apps/v1/../x" }), "must be VERSION or GROUP/VERSION"],
  [withTarget({ name: "{{ .x }}" }), "targets are not templated"],
  [withTarget({ name: "../secrets/s" }), "not a valid name"],
  [withTarget({ namespace: "Shop" }), "not a valid namespace"],
  [requiring({ key: "a", operator: "Equals" }), "use In, NotIn"],
  [requiring({ key: "a", operator: "In" }), "needs values"],
  [requiring({ key: "a", operator: "Exists", values: ["x"] }), "takes no values"],
  [requiring({ key: "a,b", operator: "Exists" }), "not a valid key"],
  [requiring({ key: "a", operator: "In", values: ["x),y"] }), "no label can have"],
  [{ ...withTarget({}), sourceObjectRefs: [target] }, "sourceObjectRefs[0].name is missing"],
  [{ ...withTarget({}), sourceObjectRefs: [{ ...target, name: "{{ end }}" }] }, "sourceObjectRefs[0].name: line 1"],
  [
    { ...withTarget({}), sourceObjectRefs: [{ ...target, name: "s", fieldPath: ".a[" }] },
    "sourceObjectRefs[0].fieldPath: ",
  ],
])("%j is invalid, and the other entry stays valid", ([bad, message]) => {
  const { valid, invalid } = parsed({ bad, good: withTarget({}) });
  expect(valid.map(({ name }) => name)).toEqual(["good"]);
  expect(invalid.get("bad").message).toContain(message);
});

test("entries come in name order, and each has a field manager that the server accepts", () => {
  const entry = withTarget({});
  expect(parsed({ b: entry, 9: entry, 10: entry, "a b": entry }).valid.map(({ manager }) => manager)).toEqual(
    ["10", "9", "a%20b", "b"].map((name) => `keelson-patch/shop/p/${name}`),
  );
  expect(parsed({ e: entry }, "p".repeat(200)).valid[0].manager).toBe(`keelson-patch/shop/${"p".repeat(100)}-32ad79da`);
});

test.for([
  [{}, { namespace: "a", name: "x" }, true],
  [{ namespace: "a" }, { namespace: "b", name: "x" }, false],
  [{ namespace: "a" }, { name: "x" }, true],
  [{ name: "x" }, { namespace: "b", name: "x" }, true],
  [{ name: "x" }, { namespace: "b", name: "y" }, false],
  [{ apiVersion: "v2" }, { name: "x" }, false],
])("%j matches %j: %s", ([targets, ref, expected]) => {
  expect(matchesRef({ ...target, ...targets }, { ...target, ...ref })).toBe(expected);
});
