import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { deepFreeze, parseJson } from "../../../formats/json.ts";
import { object, text } from "../api/crd.test-support.ts";
import { pathText } from "../api/path.ts";
import { pruneAndDefault } from "./prune.ts";

const { cases } = deepFreeze(
  parseJson(readFileSync(new URL("../../../../test/cases/pruning.json", import.meta.url), "utf8")),
);

test.for(cases)("$name is read as a server read it", ({ schema, object: stored, pruned, result }) => {
  const reading = pruneAndDefault(stored, schema);
  expect(reading.value).toStrictEqual(result);
  expect(reading.pruned.map(pathText).sort()).toEqual(pruned.toSorted());
});

const embedded = (fields) => object({ t: object(fields, { "x-kubernetes-embedded-resource": true }) });
const labelled = object({ labels: object({ tier: { ...text, default: "web" } }, { default: {} }) });

test.for([
  [{ metadata: labelled }, { metadata: { name: "a" } }, { metadata: { name: "a", labels: { tier: "web" } } }],
  [{ metadata: labelled }, { metadata: { labels: { a: "b" } } }, { metadata: { labels: { a: "b", tier: "web" } } }],
  [
    { metadata: { ...labelled, default: { name: "a", colour: "red" } } },
    {},
    { metadata: { name: "a", labels: { tier: "web" } } },
  ],
  [{ kind: { ...text, default: "Pod" } }, { kind: 1 }, { kind: "Pod" }],
  [{ metadata: object({}) }, { metadata: null }, {}],
  [{}, { metadata: { name: "a", deletionTimestamp: "2026-01-02T03:04" } }, { metadata: { name: "a" } }],
])("case %#: an embedded resource's own fields are coerced, then defaulted", ([fields, stored, read]) => {
  expect(pruneAndDefault({ t: stored }, embedded(fields)).value).toStrictEqual({ t: read });
});

test("an embedded resource's own field is pruned if a default replaces it, and not if the default gives it back", () => {
  expect(pruneAndDefault({ t: { kind: 1 } }, embedded({ kind: { ...text, default: "Pod" } })).pruned).toEqual([
    ["t", "kind"],
  ]);
  const metadata = object({ labels: { type: "object", default: {} } });
  expect(pruneAndDefault({ t: { metadata: { labels: {} } } }, embedded({ metadata })).pruned).toEqual([]);
});
