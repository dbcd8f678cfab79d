import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { fuzzing } from "../../../test/support/common/fuzzing.ts";
import { deepFreeze, maxDepth, parseJson, stringifyJson } from "../json.ts";
import { builtInSchema } from "./built-in.ts";
import { jsonPatchBetween, mergePatchBetween } from "./diff.ts";
import { PatchError } from "./errors.ts";
import { applyJsonPatch } from "./json-patch.ts";
import { applyMergePatch } from "./merge-patch.ts";
import { schemalessCustomKind } from "./schema.ts";
import { applyStrategicPatch } from "./strategic/apply.ts";

const strategic = (schema) => (object, patch) => applyStrategicPatch(object, patch, schema);
const builtIn = strategic(builtInSchema({ apiVersion: "v1", kind: "Pod" }));
const custom = strategic(schemalessCustomKind());

const fields = ["finalizers", "ownerReferences", "uid", "__proto__"];
const keys = [
  ...fields,
  ...fields.flatMap((field) => [`$setElementOrder/${field}`, `$deleteFromPrimitiveList/${field}`]),
  "$patch",
  "$retainKeys",
];
const { map, value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, 1, 2n ** 60n, "SECRET", "SECRET2", "delete", "replace"),
    fc.array(tie("value"), { maxLength: 3 }),
    tie("map"),
  ),
  map: fc.array(fc.tuple(fc.constantFrom(...keys), tie("value")), { maxLength: 3 }).map(Object.fromEntries),
}));
const object = fc.record({ metadata: map });
const path = fc
  .array(fc.constantFrom(...fields, "0", "-", "-1"), { maxLength: 3 })
  .map((all) => ["/metadata", ...all].join("/"));
const op = fc.constantFrom("add", "remove", "replace", "move", "copy", "test", "SECRET");
const operations = fc.array(fc.record({ op, path, from: path, value }), { maxLength: 3 });

test.each([
  ["JSON Patch", applyJsonPatch, operations],
  ["merge", applyMergePatch, object],
  ["built-in strategic", builtIn, object],
  ["custom strategic", custom, object],
])("any %s patch gives a result or a PatchError that quotes no value, and changes no input", (_, apply, patches) => {
  const property = fc.property(object, fc.oneof({ arbitrary: patches, weight: 9 }, value), (target, patch) => {
    try {
      expect(apply(deepFreeze(target), deepFreeze(patch))).toBeTypeOf("object");
    } catch (error) {
      if (!(error instanceof PatchError)) throw error;
      expect(error.message).not.toContain("SECRET");
    }
  });
  fc.assert(property, fuzzing(4000));
});

describe.each([
  ["JSON Patch", (from, to) => applyJsonPatch(from, [{ op: "replace", path: "", value: to }])],
  ["merge", applyMergePatch],
  ["built-in strategic", builtIn],
  ["custom strategic", custom],
  ["JSON Patch diff", (from, to) => applyJsonPatch(from, jsonPatchBetween(from, to))],
  ["merge diff", mergePatchBetween],
])("%s", (_, run) => {
  const nested = (depth, leaf) => parseJson(`${'{"a":'.repeat(depth)}${leaf}${"}".repeat(depth)}`);

  test("works near the depth limit", () => {
    const to = nested(maxDepth - 2, 2);
    expect(stringifyJson(run(nested(maxDepth - 2, 1), to))).toBe(stringifyJson(to));
  });

  test("refuses deeper nesting", () => {
    expect(() => run(nested(50_000, 1), nested(50_000, 2))).toThrow(PatchError);
  });
});
