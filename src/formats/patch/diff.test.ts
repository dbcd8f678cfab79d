import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../../test/support/common/fuzzing.ts";
import { anyObject, patchableObject } from "../../../test/support/formats/patch-inputs.ts";
import { canonicalJson, deepFreeze, withoutNulls } from "../json.ts";
import { jsonPatchBetween, mergePatchBetween } from "./diff.ts";
import { applyJsonPatch } from "./json-patch.ts";
import { applyMergePatch } from "./merge-patch.ts";

test.each([
  [{ a: [{ b: 1 }], gone: undefined }, { a: [{ b: 1 }] }, []],
  [{}, { "a/~": null }, [{ op: "add", path: "/a~1~0", value: null }]],
  [{ a: { b: 1, c: 2 } }, { a: { c: 2 } }, [{ op: "remove", path: "/a/b" }]],
  [{ a: [{ b: 1 }] }, { a: [{ b: 2 }] }, [{ op: "replace", path: "/a/0/b", value: 2 }]],
  [{ a: [1, 2, 3] }, { a: [0, 1, 2, 3] }, [{ op: "add", path: "/a/0", value: 0 }]],
  [{ a: [1, 2, 3] }, { a: [1, 3] }, [{ op: "remove", path: "/a/1" }]],
  [{ a: 2n ** 53n }, { a: 2n ** 53n + 1n }, [{ op: "replace", path: "/a", value: 2n ** 53n + 1n }]],
  [{ a: Array(10_001).fill(0) }, { a: [] }, [{ op: "replace", path: "/a", value: [] }]],
])("a JSON Patch holds only what changed: case %#", (from, to, patch) => {
  expect(jsonPatchBetween(from, to)).toEqual(patch);
});

test("a merge patch holds only what changed", () => {
  const from = { same: { list: [1] }, map: { a: 1, b: 2 }, list: [1, 2], gone: {} };
  const to = { same: { list: [1] }, map: { a: 1, b: 3 }, list: [1], added: {} };
  expect(mergePatchBetween(from, to)).toEqual({ map: { b: 3 }, list: [1], gone: null, added: {} });
});

const objects = fc.oneof(anyObject, patchableObject, fc.record({ a: fc.array(fc.nat(2)) })).map(deepFreeze);

test("applying the JSON Patch between two objects gives the second", () => {
  const property = fc.property(objects, objects, (from, to) => {
    expect(canonicalJson(applyJsonPatch(from, jsonPatchBetween(from, to)))).toBe(canonicalJson(to));
  });
  fc.assert(property, fuzzing(2000));
});

test("applying the merge patch between two objects gives the second, if that has no null fields", () => {
  const property = fc.property(objects, objects.map(withoutNulls), (from, to) => {
    expect(canonicalJson(applyMergePatch(from, mergePatchBetween(from, to)))).toBe(canonicalJson(to));
  });
  fc.assert(property, fuzzing(2000));
});
