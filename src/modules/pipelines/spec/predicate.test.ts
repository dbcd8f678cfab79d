import { expect, test } from "vitest";
import { parsePredicate } from "./predicate.ts";

const before = { metadata: { resourceVersion: "1", generation: 1 } };
const relabelled = { metadata: { resourceVersion: "2", generation: 1, labels: { a: "b" } } };

test.for([
  ["GenerationChanged", false],
  ["ResourceVersionChanged", true],
  ["LabelChanged", true],
  ["LabelsChanged", true],
  ["AnnotationChanged", false],
  [{ And: ["LabelChanged", "GenerationChanged"] }, false],
  [{ or: ["LabelChanged", "GenerationChanged"] }, true],
  [{ Not: ["LabelChanged"] }, false],
  [{ not: "AnnotationChanged" }, true],
])("%j of a new label is %s", ([written, expected]) => {
  expect(parsePredicate(written, "p")(before, relabelled)).toBe(expected);
});

test("a view has no generation, so its content is compared", () => {
  const changed = parsePredicate("GenerationChanged", "p");
  expect([{ status: 1 }, { spec: 1 }].map((more) => changed({ metadata: {} }, { metadata: {}, ...more }))).toEqual([
    false,
    true,
  ]);
});

test.for([
  ["LableChanged", "did you mean LabelChanged?"],
  [{ And: [{ Xor: [] }] }, "p.And[0] must be a name"],
  [{ Not: [] }, "p.Not takes one predicate"],
])("%j is refused", ([written, message]) => {
  expect(() => parsePredicate(written, "p")).toThrow(message);
});
