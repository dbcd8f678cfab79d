import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { deepFreeze, parseJson } from "../../formats/json.ts";
import { pathText } from "./path.ts";
import { readUnder } from "./prune.ts";

const { cases } = deepFreeze(
  parseJson(readFileSync(new URL("../../../test/cases/pruning.json", import.meta.url), "utf8")),
);

test.for(cases)("$name is read as a server read it", ({ schema, object, pruned, result }) => {
  const reading = readUnder(object, schema);
  expect(reading.value).toStrictEqual(result);
  expect(reading.pruned.map(pathText).sort()).toEqual(pruned.toSorted());
});
