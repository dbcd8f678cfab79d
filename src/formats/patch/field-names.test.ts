import { expect, test } from "vitest";
import { fieldNamesOf, newUnknownFields } from "./field-names.ts";

const item = { properties: { name: {} } };
const spec = {
  properties: {
    list: { items: item },
    map: { additionalProperties: item },
    texts: { additionalProperties: { type: "string" } },
    open: { "x-kubernetes-preserve-unknown-fields": true, properties: { closed: item } },
    tree: { allOf: [{ $ref: "#/components/schemas/Tree" }] },
  },
};
const Tree = { properties: { children: { additionalProperties: { $ref: "#/components/schemas/Tree" } } } };
const names = fieldNamesOf({ properties: { spec } }, "Widget", { Tree });

test.for([
  [{ lsit: [] }, ["spec.lsit"]],
  [{ list: [{ name: "a" }, { nmae: "b" }] }, ["spec.list[1].nmae"]],
  [{ map: { any: { nmae: "a" } }, texts: { any: "a" } }, ["spec.map.any.nmae"]],
  [{ open: { any: { thing: 1 }, closed: { nmae: "a" } } }, ["spec.open.closed.nmae"]],
  [{ tree: { children: { a: { children: {}, kids: {} } } } }, ["spec.tree.children.a.kids"]],
  [{ stale: 2 }, []],
])("a spec of %j has gained the unknown fields %j", ([after, expected]) => {
  expect(newUnknownFields({ spec: { stale: 1 } }, { kind: "Widget", spec: after }, names)).toEqual(expected);
});
