import fc from "fast-check";
import { expect, test } from "vitest";
import { ListSplitter } from "./list-splitter.ts";

function split(text, cuts = [], options = {}) {
  const bytes = Buffer.from(text);
  const edges = [0, ...cuts.map((cut) => cut % (bytes.length + 1)).sort((left, right) => left - right), bytes.length];
  const splitter = new ListSplitter(options);
  const items = edges.slice(1).flatMap((edge, index) => splitter.push(bytes.subarray(edges[index], edge)));
  return { ...splitter.end(), items };
}

const tricky = fc
  .array(fc.constantFrom('"', "\\", "\\\\", "},{", "]", "[", '"items":[', "é", "–", "😀", "x".repeat(60)))
  .map((parts) => parts.join(""));
const value = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 3 }, tricky, fc.integer(), fc.array(tie("value")), tie("object")),
  object: fc.dictionary(fc.oneof(tricky, fc.constant("items")), tie("value"), { maxKeys: 4, noNullPrototype: true }),
}));

test("however a list is cut into chunks, it is read as JSON.parse reads it", () => {
  const parts = [fc.array(value.object), value.object, fc.array(value.value), fc.array(fc.nat(), { maxLength: 300 })];
  fc.assert(
    fc.property(...parts, fc.boolean(), fc.boolean(), (items, metadata, other, cuts, isLast, isIndented) => {
      const list = isLast ? { metadata, other, items } : { apiVersion: "v1", items, other, metadata };
      expect(split(JSON.stringify(list, undefined, isIndented ? 2 : 0), cuts)).toEqual(list);
    }),
    { numRuns: 300 },
  );
});

test("only the managed fields of an item's own metadata are ever left out", () => {
  const managedFields = [{ manager: "a]", fieldsV1: { "f:data": {} } }];
  const decoy = { name: "a", managedFields };
  const item = (metadata) => ({
    'x"metadata': decoy,
    metadata: { name: "a", 'x,"managedFields': [1], ...metadata, finalizers: ["b"] },
    spec: { ...decoy, metadata: decoy },
    other: [decoy],
  });
  const text = JSON.stringify({ items: [item({ managedFields }), item({ managedFields })] });
  expect(split(text, [], { managedFields: false }).items).toEqual([item(), item()]);
  for (let cut = 0; cut < text.length; cut += 1)
    for (const read of split(text, [cut], { managedFields: false }).items)
      expect([item(), item({ managedFields })]).toContainEqual(read);
});

test("an item is handed over as soon as it is whole, with every digit", () => {
  const splitter = new ListSplitter();
  expect(splitter.push(Buffer.from('{"items":[{"n":9007199254740993},{"n"'))).toEqual([{ n: 9007199254740993n }]);
  expect(splitter.push(Buffer.from(":2}"))).toEqual([{ n: 2 }]);
});

test.for(['{"items":[{"a":1}', '{"items":[{"a":1}{"b":2}]}', '{"items":[{"a":1},]}', "<html>", "[]", ""])(
  "%j is no list",
  (text) => {
    for (let cut = 0; cut <= text.length; cut += 1) expect(() => split(text, [cut])).toThrow(SyntaxError);
  },
);
