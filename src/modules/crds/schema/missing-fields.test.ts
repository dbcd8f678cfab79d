import { expect, test } from "vitest";
import { object } from "../api/crd.test-support.ts";
import { pathText } from "../api/path.ts";
import { addMissingFields } from "./missing-fields.ts";

const schema = object({
  keyed: { type: "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"] },
});

test.for([
  ["a later edit stays", { a: 2, n: null }, { a: 1, b: { c: 1 }, n: 1 }, { a: 2, b: { c: 1 }, n: null }, []],
  ["metadata is left alone", { metadata: {} }, { metadata: { labels: { a: "b" } } }, { metadata: {} }, []],
  [
    "keyed items are matched by key",
    { keyed: [{ k: 3 }, { k: 1 }] },
    {
      keyed: [
        { k: 1, v: 1 },
        { k: 2, v: 2 },
      ],
    },
    { keyed: [{ k: 3 }, { k: 1, v: 1 }] },
    [],
  ],
  ["others by place, if nothing else differs", { l: [{ k: 1 }] }, { l: [{ k: 1, v: 1 }] }, { l: [{ k: 1, v: 1 }] }, []],
  ["and are reported otherwise", { l: [{ k: 2 }] }, { l: [{ k: 1, v: 1 }] }, { l: [{ k: 2 }] }, ["l"]],
])("%s", ([, live, saved, value, unmatched]) => {
  const result = addMissingFields(live, saved, schema);
  expect([result.value, result.unmatched.map(pathText)]).toEqual([value, unmatched]);
});

test("a field that has fallen back to its default is reported, not overwritten", () => {
  const { value, reset } = addMissingFields({ a: 1 }, { a: 5 }, object({ a: { type: "integer", default: 1 } }));
  expect([value, reset]).toEqual([{ a: 1 }, [["a"]]]);
});
