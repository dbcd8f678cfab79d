import { expect, test } from "vitest";
import { deepFreeze, parseJson, stringifyJson } from "../json.ts";
import { applyMergePatch } from "./merge-patch.ts";

test.each([
  ["maps merge and null removes", '{"a":{"b":1,"c":2}}', '{"a":{"b":null,"d":3}}', '{"a":{"c":2,"d":3}}'],
  ["lists are replaced", '{"a":[1,2]}', '{"a":[null,3]}', '{"a":[null,3]}'],
  ["a new value loses its null fields", "{}", '{"a":{"b":null,"c":[{"d":null}]}}', '{"a":{"c":[{}]}}'],
  ["a list that replaces a map keeps them", '{"a":{}}', '{"a":[{"d":null}]}', '{"a":[{"d":null}]}'],
  ["directives mean nothing", '{"a":{"b":1}}', '{"a":{"$patch":"delete"}}', '{"a":{"b":1,"$patch":"delete"}}'],
  ["every digit stays", '{"a":9007199254740992}', '{"a":9007199254740993}', '{"a":9007199254740993}'],
  ["no key is special", '{"constructor":1}', '{"__proto__":{"a":1}}', '{"constructor":1,"__proto__":{"a":1}}'],
])("%s", (_, object, patch, result) => {
  expect(stringifyJson(applyMergePatch(deepFreeze(parseJson(object)), deepFreeze(parseJson(patch))))).toBe(result);
});

test.each([[null], ["text"], [[]]])("%j is not a merge patch", (patch) => {
  expect(() => applyMergePatch({}, patch)).toThrow("must be a map");
});
