import { expect, test } from "vitest";
import { parseJson, withoutNulls } from "./json.ts";
import { shapeProblem } from "./shape.ts";

const shapes = {
  Box: { "name!": "string", size: "integer", open: "boolean", limits: "scalar{}", boxes: "Box[]", extra: "any" },
};

test.each([
  ['{"name":"a","size":9007199254740993,"open":null,"limits":{"a":1,"b":"1m"},"extra":[{}]}', undefined],
  ["[]", "the value must be a JSON object"],
  ['{"name":null}', "name is required"],
  ['{"name":"a","size":1.5}', "size must be an integer"],
  ['{"name":"a","open":"hunter2"}', "open must be true or false"],
  ['{"name":"a","limits":{"cpu":true}}', "limits.cpu must be a string or a number"],
  ['{"name":"a","boxes":{}}', "boxes must be a JSON array"],
  ['{"name":"a","boxes":[{"name":"b"},{"name":1}]}', "boxes[1].name must be a string"],
  ['{"name":"a","limit":{}}', "limit is not a field of Box; did you mean limits?"],
  ['{"name":"a","__proto__":{}}', "__proto__ is not a field of Box"],
])("the problem with %s names the field and no value: %s", (text, problem) => {
  expect(shapeProblem(shapes, "Box", parseJson(text))).toBe(problem);
});

test("null fields are dropped at every depth, while falsy ones and list positions stay", () => {
  expect(withoutNulls({ a: null, b: [null, { c: null, d: 0, e: "" }] })).toStrictEqual({ b: [null, { d: 0, e: "" }] });
});
