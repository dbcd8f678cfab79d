import { expect, test } from "vitest";
import { object, text } from "../../api/crd.test-support.ts";
import { evaluateRule } from "./evaluate.ts";

const plain = { type: "array", items: text };
const set = { ...plain, "x-kubernetes-list-type": "set" };
const keyed = {
  type: "array",
  items: object({ k: text }),
  "x-kubernetes-list-type": "map",
  "x-kubernetes-list-map-keys": ["k"],
};
const [xy, yx] = [
  ["x", "y"],
  ["y", "x"],
];

test.for([
  ["self.a == self.b", set, xy, yx, undefined],
  ["self.a != self.b", set, xy, yx, undefined],
  ["self.a == self.b", keyed, xy.map((k) => ({ k })), yx.map((k) => ({ k })), undefined],
  ["self.a == self.b", object({ c: set }), { c: xy }, { c: yx }, undefined],
  ["size(self.a + self.b) == 4", set, xy, yx, undefined],
  ["self.a == self.b", set, xy, xy, true],
  ["self == oldSelf", set, xy, yx, true],
  ["self.a != []", set, xy, yx, true],
  ["self.a == self.b", set, ["x"], ["y"], false],
  ["self.a.all(one, one in self.b) && self.a[0] == 'x'", set, xy, yx, true],
  ["self.a.filter(one, one != 'x') == ['y']", set, xy, yx, true],
  ["self.a in [self.b]", set, xy, yx, undefined],
  ["self.a[0] in self.b", { type: "array", items: set }, [xy], [yx], undefined],
  ["!(self.a[0] in self.b)", { type: "array", items: object({ c: set }) }, [{ c: xy }], [{ c: yx }], undefined],
  ["self.a[0] in self.b", { type: "array", items: set }, [xy], [yx, xy], true],
  ["self.a[0] in self.b", { type: "array", items: set }, [xy], [["x"]], false],
  ["self.a[0] in self.b", { type: "array", items: plain }, [xy], [yx], false],
  ["[self.a] == [self.b]", set, xy, yx, undefined],
  ["{'k': self.a} == {'k': self.b}", set, xy, yx, undefined],
  [
    "self.a.map(one, one.c) == self.b.map(one, one.c)",
    { items: object({ c: set }) },
    [{ c: xy }],
    [{ c: yx }],
    undefined,
  ],
  ["'z' in self.a", set, xy, yx, false],
  ["'c' in self.a", object({ c: set }), { c: xy }, { c: yx }, true],
  ["self.a == self.b", plain, xy, yx, false],
  ["size(self.a + self.b) == 4", plain, xy, yx, true],
])("case %#: %s is undecided only if the list's type could change the answer", ([rule, schema, a, b, verdict]) => {
  expect(evaluateRule({ rule }, { a, b }, object({ a: schema, b: schema }))).toBe(verdict);
});

test.for([
  ["int(self) >= 0", "", undefined],
  ["int(self) >= 0", "7", true],
  ["duration(self) < duration('1h')", "", undefined],
  ["duration(self) < duration('1h')", "90m", false],
  ["double(self) != 1.0", "a", undefined],
])("%s of %j is decided only if the server converts it alike", ([rule, value, expected]) => {
  expect(evaluateRule({ rule }, value, text)).toBe(expected);
});
