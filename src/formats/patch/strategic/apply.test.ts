import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { fuzzing } from "../../../../test/support/common/fuzzing.ts";
import { podParts, podPatch } from "../../../../test/support/formats/patch-inputs.ts";
import { canonicalJson, deepFreeze, parseJson } from "../../json.ts";
import { builtInSchema } from "../built-in.ts";
import { PatchError } from "../errors.ts";
import { schemaFromCrd, schemalessCustomKind } from "../schema.ts";
import { applyStrategicPatch } from "./apply.ts";

const { cases } = deepFreeze(
  parseJson(readFileSync(new URL("../../../../test/cases/strategic-merge.json", import.meta.url), "utf8")),
);
const named = (...names) => names.map((name) => ({ name }));

describe("a built-in kind", () => {
  test.each(cases.filter(({ error }) => !error))("$name", ({ object, patch, result }) => {
    expect(applyStrategicPatch(object, patch, builtInSchema(object))).toEqual(result);
  });

  test.each(cases.filter(({ error }) => error))("$name is refused", ({ object, patch }) => {
    expect(() => applyStrategicPatch(object, patch, builtInSchema(object))).toThrow(PatchError);
  });

  const pod = builtInSchema({ apiVersion: "v1", kind: "Pod" });
  const ports = (...numbers) => [{ name: "a", ports: numbers.map((containerPort) => ({ containerPort })) }];

  test.each([
    ["$patch: replace on an absent map adds nothing", {}, { nodeSelector: { $patch: "replace", a: "1" } }, {}],
    ["a new list loses its nulls", {}, { volumes: [{ name: "a", secret: null }] }, { volumes: named("a") }],
    [
      "a new item keeps its nulls",
      { volumes: [] },
      { volumes: [{ name: "a", secret: null }] },
      { volumes: [{ name: "a", secret: null }] },
    ],
    [
      "items that share a key end up together",
      { containers: ports(53, 80, 53) },
      { containers: ports() },
      { containers: ports(53, 53, 80) },
    ],
    [
      "under $setElementOrder, a new item that takes a deleted one's room goes last",
      { volumes: named("a", "b") },
      { "$setElementOrder/volumes": named("n"), volumes: [{ name: "n" }, { name: "a", $patch: "delete" }] },
      { volumes: named("b", "n") },
    ],
  ])("%s", (_, spec, patch, result) => {
    expect(applyStrategicPatch({ spec }, { spec: patch }, pod)).toEqual({ spec: result });
  });

  test.each([
    [{ volumes: [{ secret: {} }] }, "spec.volumes: an item lacks the merge key name"],
    [{ volumes: ["a"] }, "spec.volumes: to merge, the items must be all maps"],
    [{ volumes: [{ name: "a", $retainKeys: ["name"], secret: {} }] }, "spec.volumes: $retainKeys must list every"],
    [{ "$setElementOrder/volumes": {} }, "spec: $setElementOrder needs a list"],
    [{ $deleteFromPrimitiveList: [] }, "spec: $deleteFromPrimitiveList needs /FIELD"],
  ])("%j is refused, naming the field", (spec, message) => {
    expect(() => applyStrategicPatch({ spec: { volumes: named("a") } }, { spec }, pod)).toThrow(message);
  });
});

describe("a custom resource", () => {
  const keyed = (keys, properties = {}) => ({
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": keys,
    items: { properties },
  });
  const inner = { env: keyed(["name"]), ports: keyed(["containerPort", "protocol"], { protocol: { default: "TCP" } }) };
  const properties = {
    containers: keyed(["name"], inner),
    volumes: keyed(["name"]),
    ports: keyed(["port", "protocol"], { protocol: { default: "TCP" } }),
    set: { "x-kubernetes-list-type": "set" },
  };
  const versions = [{ name: "v1", schema: { openAPIV3Schema: { properties: { spec: { properties } } } } }];
  const schema = schemaFromCrd({ spec: { versions } }, "v1");
  const [udp, tcp] = ["UDP", "TCP"].map((protocol) => ({ port: 53, protocol }));

  test.each([
    [
      "all keys pick the item",
      { ports: [udp, tcp] },
      { ports: [{ ...tcp, a: 1 }] },
      { ports: [udp, { ...tcp, a: 1 }] },
    ],
    [
      "an omitted key is its default",
      { ports: [udp, tcp] },
      { ports: [{ port: 53, $patch: "delete" }] },
      { ports: [udp] },
    ],
    ["a new item leads", { volumes: named("a") }, { volumes: named("n") }, { volumes: named("n", "a") }],
    ["other lists are replaced", { set: [1], other: named("a") }, { set: [2], other: [] }, { set: [2], other: [] }],
    ["$patch: replace adds an absent map", {}, { map: { $patch: "replace", a: 1, b: null } }, { map: { a: 1 } }],
    ["$patch: delete empties a map", { map: { a: 1 } }, { map: { $patch: "delete" } }, { map: {} }],
    [
      "deleting from nothing adds nothing",
      {},
      { volumes: [{ name: "a", $patch: "delete" }], map: { $patch: "delete" } },
      {},
    ],
    ["a list's $patch: replace goes", { other: [1] }, { other: [{ $patch: "replace" }, 2] }, { other: [2] }],
    ["$retainKeys clears", { map: { a: 1, b: 2 } }, { map: { $retainKeys: ["b"] } }, { map: { b: 2 } }],
    ["scalars can be deleted", { set: [1, 2] }, { "$deleteFromPrimitiveList/set": [1] }, { set: [2] }],
    [
      "items can be ordered",
      { ports: [udp, tcp] },
      { "$setElementOrder/ports": [{ port: 53 }, udp] },
      { ports: [tcp, udp] },
    ],
  ])("%s", (_, spec, patch, result) => {
    expect(applyStrategicPatch(deepFreeze({ spec }), deepFreeze({ spec: patch }), schema)).toEqual({ spec: result });
  });

  test.each([
    [{ ports: [udp, { protocol: "TCP" }] }, "spec.ports: an item lacks the merge key port"],
    [{ ports: [tcp, { port: 53 }] }, "spec.ports: two items have the same merge keys"],
    [{ other: [{ name: "a", $patch: "delete" }] }, "spec.other: the list has no merge key"],
  ])("%j is refused", (spec, message) => {
    expect(() => applyStrategicPatch({ spec: { other: named("a", "b") } }, { spec }, schema)).toThrow(message);
  });

  test("metadata merges even with no schema", () => {
    const object = { metadata: { finalizers: ["a"], ownerReferences: [{ uid: "1" }] } };
    const patch = { metadata: { finalizers: ["b"], ownerReferences: [{ uid: "1", name: "n" }] } };
    expect(applyStrategicPatch(object, patch, schemalessCustomKind()).metadata).toEqual({
      finalizers: ["b", "a"],
      ownerReferences: [{ uid: "1", name: "n" }],
    });
  });

  test("no directive or null reaches the result, and a second application changes nothing", () => {
    const property = fc.property(podParts.map(deepFreeze), podPatch.map(deepFreeze), (object, patch) => {
      let once: unknown;
      try {
        once = applyStrategicPatch(object, patch, schema);
      } catch (error) {
        if (!(error instanceof PatchError)) throw error;
        fc.pre(false);
      }
      expect(canonicalJson(once)).not.toMatch(/\$|null/);
      expect(applyStrategicPatch(once, patch, schema)).toEqual(once);
    });
    fc.assert(property, fuzzing(2000));
  });
});
