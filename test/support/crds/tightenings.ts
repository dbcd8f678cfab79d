/** Random changes to one field's schema, each with a value that the old schema accepts. */
import fc from "fast-check";
import type { Json } from "../../../src/formats/json.ts";
import { integer, kept, object, ruled } from "../../../src/modules/crds/api/crd.test-support.ts";
import type { Schema } from "../../../src/modules/crds/api/schema.ts";

export interface Tightening {
  readonly old: Schema;
  readonly next: Schema;
  readonly value: Json;
}

type Row = readonly [old: Schema, next: Schema, ...values: Json[]];

const text = { type: "string", maxLength: 20 };
const anything = { "x-kubernetes-preserve-unknown-fields": true };
const embedded = { ...kept, "x-kubernetes-embedded-resource": true };
const set = { "x-kubernetes-list-type": "set" };
const keyed = { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"] };
const list = (items: Schema, more?: Schema): Schema => ({ type: "array", maxItems: 4, items, ...more });
/** A field named `free` may take any integer, so that a test can edit it. */
const record = (fields: Record<string, Schema>, more?: Schema): Schema => object({ free: integer, ...fields }, more);
const pair = record({ a: integer, b: integer });
const item = record({ k: text }, { required: ["k"] });
const adding = (old: Schema, more: Schema, ...values: Json[]): Row => [old, { ...old, ...more }, ...values];
const rule = (old: Schema, source: string, ...values: Json[]): Row => [old, ruled(old, source), ...values];
const optional = (source: string): Row =>
  adding(integer, { "x-kubernetes-validations": [{ rule: source, optionalOldSelf: true }] }, 1, 9);
/** The constraint stays, and the field `b` goes or gets a default. */
const around = (more: Schema, b: Schema | undefined, ...values: Json[]): Row => [
  object({ a: integer, b: integer }, more),
  object({ a: integer, ...(b && { b }) }, more),
  ...values,
];

const rows: readonly Row[] = [
  adding(integer, { maximum: 5 }, 1, 9),
  adding(text, { enum: ["x"] }, "x", "y"),
  adding(text, { pattern: "^x" }, "y"),
  adding(text, { format: "email" }, "y", "a@example.com"),
  adding(pair, { required: ["b"] }, { free: 0 }, { free: 0, b: 1 }),
  adding(pair, { maxProperties: 1 }, { free: 0, a: 1 }),
  adding(pair, { oneOf: [{ required: ["a"] }, { required: ["b"] }] }, { free: 0, a: 1, b: 1 }),
  adding(pair, { allOf: [{ properties: { a: { maximum: 5 } } }] }, { free: 0, a: 9 }),
  adding({ ...pair, ...kept }, { required: ["b"] }, { free: 0 }, { free: 0, undeclared: 1 }),
  adding(list(item), { maxItems: 1 }, [{ k: "x", free: 0 }, { k: "y" }]),
  adding(list(item), keyed, [{ k: "x", free: 0 }, { k: "x" }], [{ k: "x", free: 0 }, { k: "y" }]),
  adding(list(item), { ...keyed, maxItems: 1 }, [{ k: "x", free: 0 }, { k: "x" }]),
  adding(list(text), set, ["x", "x"], ["x", "y"]),
  [list(record({ k: text })), list(item, keyed), [{ free: 0 }]],
  [list({ ...text, nullable: true }), list(text), [null]],
  [list({ ...text, nullable: true }), list(text, set), [null]],
  [text, integer, "x"],
  [integer, text, 1],
  [integer, { ...text, format: "date-time" }, 1],
  [{ type: "number" }, integer, 2, 2.5],
  [{ type: "boolean" }, { "x-kubernetes-int-or-string": true }, true],
  [list(text), text, ["x"]],
  [text, ruled(integer, "self > 1"), "x"],
  [anything, record({ a: { ...integer, maximum: 5 } }), { free: 0, a: 9 }, { free: 0, a: "x" }, "x"],
  [kept, embedded, { kind: "A" }, { apiVersion: "v1", kind: "A" }, { apiVersion: "v1", kind: "no kind" }],
  [kept, embedded, { apiVersion: "v1", kind: "A", metadata: { labels: { "no key": "x" } } }],
  rule(integer, "self < 5", 1, 9),
  rule(pair, "has(self.b)", { free: 0 }),
  rule(pair, "self.b > 0", { free: 0 }, { free: 0, b: 0 }),
  rule(text, "isQuantity(self)", "1Gi", "much"),
  rule(integer, "self > oldSelf", 1),
  rule(integer, "self == oldSelf", 1),
  rule(text, "isQuantity(oldSelf)", "1Gi", "much"),
  optional("oldSelf.hasValue() || self < 5"),
  optional("oldSelf.orValue(0) < 5"),
  around({ minProperties: 1 }, undefined, { b: 1 }, { a: 1, b: 1 }),
  around({ maxProperties: 1 }, { ...integer, default: 1 }, { a: 1 }),
  around({ oneOf: [{ required: ["a"] }, { required: ["b"] }] }, { ...integer, default: 1 }, { a: 1 }),
  around({ enum: [{ a: 1 }] }, { ...integer, default: 1 }, { a: 1 }),
  around(ruled({}, "!has(self.b)"), { ...integer, default: 1 }, { a: 1 }),
  [
    record({ a: { ...text, nullable: true } }, { required: ["a"] }),
    record({ a: text }, { required: ["a"] }),
    { free: 0, a: null },
  ],
];

const wrap =
  (schema: (inner: Schema) => Schema, value: (inner: Json) => Json) =>
  (inner: Tightening): Tightening => ({ old: schema(inner.old), next: schema(inner.next), value: value(inner.value) });
const inItems = (more?: Schema): ReturnType<typeof wrap> =>
  wrap(
    (v) => list(record({ k: text, v }, { required: ["k"] }), more),
    (v) => [
      { k: "x", free: 0, v },
      { k: "y", free: 0 },
    ],
  );
const wrappers = [
  wrap(
    (v) => record({ v }),
    (v) => ({ free: 0, v }),
  ),
  wrap(
    (v) => record({ v }, kept),
    (v) => ({ free: 0, v, undeclared: 1 }),
  ),
  wrap(
    (v) => ({ type: "object", maxProperties: 2, additionalProperties: record({ v }) }),
    (v) => ({ x: { free: 0, v }, y: { free: 0 } }),
  ),
  inItems(keyed),
];

/** Every change and value once, inside up to two random objects, maps and lists. */
export function tightenings(seed: number): Tightening[] {
  const bare = rows.flatMap(([old, next, ...values]) => values.map((value) => ({ old, next, value })));
  return bare.map((one, index) => {
    // The server refuses a rule with oldSelf inside a list that has no keys.
    const allowed = JSON.stringify(one.next).includes("oldSelf") ? wrappers : [...wrappers, inItems(), inItems()];
    const [chosen = []] = fc.sample(fc.array(fc.constantFrom(...allowed), { maxLength: 2 }), {
      seed: seed * 1000 + index,
      numRuns: 1,
      unbiased: true,
    });
    return chosen.reduce((inner, wrapper) => wrapper(inner), one);
  });
}
