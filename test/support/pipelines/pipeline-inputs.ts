/** Random pipelines, and histories of objects for them to read. */
import fc from "fast-check";
import type { Json, JsonObject } from "../../../src/formats/json.ts";
import type { NaiveBranch } from "./naive-pipeline.ts";

export const sources = ["A", "B", "C"];
export const pick = <const Item>(...items: Item[]): fc.Arbitrary<Item> => fc.constantFrom<Item>(...items);

// Few values, so that rows often match, collide and come back.
const name = pick("p", "q", "r");
const scalar = pick<Json>(0, 0, 0, 1, 1, "1", "x", null);
const labels = fc.dictionary(pick("app", "tier"), pick("x", "y"), { noNullPrototype: true });
const requirement = fc.record({
  key: pick("app", "tier"),
  operator: pick("In", "NotIn", "Exists", "DoesNotExist"),
  values: fc.array(pick("x", "y"), { maxLength: 3 }),
});
const fields = {
  a: scalar,
  b: fc.oneof({ weight: 4, arbitrary: scalar }, pick<Json>({ k: 1 }, { k: 2 })),
  n: pick<Json>(0, 1, 2, 0, 1, 2, 0, 1, 2, 3, "bad"),
  list: fc.array(scalar, { maxLength: 3 }),
  labels,
  selector: fc.oneof(
    labels,
    fc.record({ matchLabels: labels, matchExpressions: fc.array(requirement, { maxLength: 2 }) }),
  ),
};
const spec = fc.record(fields, { requiredKeys: ["n", "list", "a"], noNullPrototype: true });
const edit = fc.oneof(...Object.entries(fields).map(([key, value]) => value.map((inner) => ({ [key]: inner }))));
const event = fc.record({
  source: pick(...sources),
  name,
  change: fc.oneof(
    { weight: 3, arbitrary: spec.map((put) => ({ put })) },
    { weight: 3, arbitrary: edit.map((patch) => ({ patch })) },
    { weight: 1, arbitrary: fc.constant({}) },
  ),
});
export const batch = fc.record({ events: fc.array(event, { maxLength: 6 }), tick: pick(false, false, true) });

const timeIsEven = { "@endswith": ["@now", "0Z"] };

const rowStages = fc.oneof(
  pick<JsonObject[]>(
    [{ "@select": { "@neq": ["$.spec.a", 1] } }],
    [{ "@select": { "@lt": ["$.spec.n", 2] } }],
    [{ "@select": { "@or": [timeIsEven, { "@eq": ["$.spec.a", 0] }] } }],
    [{ "@project": { metadata: "$.metadata", spec: { a: "$.spec.b", b: "$.spec.a", n: 1, list: "$.spec.list" } } }],
    [
      { "@project": { metadata: { name: "same" }, spec: { a: "$.spec.a", n: 0, list: [1, 0] } } },
      { "@distinct": null },
    ],
    [{ "@project": { metadata: { name: "$.metadata.name" }, spec: { a: "$.spec.b.k", n: 0, list: [] } } }],
    [{ "@project": { "$.": "$.", "$.spec.n": { "@add": ["$.spec.n", 1] } } }],
    [{ "@project": { "$.": "$.", "$.spec.b.k": "$.spec.a" } }],
    [{ "@project": { "$.": "$.", "$.spec.b": "@now" } }],
    [{ "@project": [{ "$.": "$." }, { spec: { list: ["$.spec.n", 0], n: 1, a: "$.spec.b" } }] }],
    [{ "@project": [{ metadata: "$.metadata", spec: "$.spec" }, { "spec.a": "$.spec.n" }] }],
    [{ "@project": { "$.": "$.", item: "$.spec.list" } }, { "@unwind": "$.item" }],
    [{ "@unwind": "$.spec.list" }, { "@gather": ["$.spec.a", "$.spec.list"] }],
    [{ "@gather": ["$.spec.a", "$.spec.b"] }],
    [{ "@gather": [{ "@mod": ["$.spec.n", 2] }, "$.spec.a"] }],
    [{ "@distinct": null }],
  ),
  fc
    .tuple(
      pick<Json>("$.spec.a", "$.spec.b", ["$.spec.a", "$.spec.n"], timeIsEven),
      pick<Json>("$.spec.b", "$.metadata.name", null, { "@neg": "$.spec.n" }),
      fc.boolean(),
      pick<Json>(0, "$.documents[0].spec.b", { "@len": "$.documents" }),
    )
    .map(([key, value, distinct, b]): JsonObject[] => [
      { "@groupBy": [key, value, { distinct }] },
      {
        "@project": {
          metadata: { name: "group" },
          spec: { a: "$.key", b, n: { "@len": "$.values" }, list: "$.values" },
        },
      },
    ]),
);

function joinStages(inputs: string[]): fc.Arbitrary<JsonObject[]> {
  const pair = fc.shuffledSubarray(inputs, { minLength: 2, maxLength: 2 });
  const field = pick("spec.a", "spec.a", "spec.b", "metadata.name");
  const conjunct = fc
    .tuple(pair, field, field)
    .chain(([[left, right], first, second]) =>
      pick<Json>(
        { "@eq": [`$.${left}.${first}`, `$.${right}.${first}`] },
        { "@eq": [`$.${left}.${first}`, `$.${right}.${second}`] },
        { "@eq": [`$.${left}.metadata.name`, `$.${right}.metadata.name`] },
        { "@eq": [{ k: `$.${left}.${first}` }, { k: `$.${right}.${first}` }] },
        { "@in": [`$.${left}.spec.a`, { "@definedOr": [`$.${right}.spec.list`, []] }] },
        { "@selector": [`$.${left}.spec.selector`, `$.${right}.spec.labels`] },
        { "@lte": [`$.${left}.spec.n`, `$.${right}.spec.n`] },
        { "@neq": [`$.${left}.${first}`, 1] },
        { "@lt": [`$.${left}.spec.n`, 2] },
        { "@or": [timeIsEven, { "@eq": [`$.${left}.spec.a`, `$.${right}.spec.a`] }] },
      ),
    );
  const index = fc
    .tuple(fc.subarray(inputs, { minLength: 2 }), field)
    .map(([names, key]) => ({ index: Object.fromEntries(names.map((input) => [input, `$.${key}`])) }));
  return fc
    .tuple(
      fc.array(conjunct, { maxLength: 3 }),
      fc.oneof(fc.constant([]), fc.shuffledSubarray(inputs, { minLength: 1, maxLength: inputs.length - 1 })),
      fc.oneof({ weight: 3, arbitrary: fc.constant({}) }, index),
      pair,
    )
    .map(([conjuncts, soft, options, [left, right]]) => [
      { "@join": [{ "@and": conjuncts }, { soft, ...options }] },
      {
        "@project": {
          metadata: {
            name: { "@concat": inputs.map((input) => ({ "@definedOr": [`$.${input}.metadata.name`, "-"] })) },
          },
          spec: { a: `$.${left}.spec.a`, b: `$.${right}.spec.b`, n: 1, list: `$.${right}.spec.list` },
        },
      },
    ]);
}

function branch(streams: string[], output: string): fc.Arbitrary<NaiveBranch> {
  return fc
    .shuffledSubarray(streams, { minLength: 1 })
    .chain((inputs) =>
      fc
        .tuple(inputs.length > 1 ? joinStages(inputs) : fc.constant([]), fc.array(rowStages, { maxLength: 3 }))
        .map(([join, rest]) => ({ inputs, output, stages: [...join, ...rest.flat()] })),
    );
}

export const branches = fc.oneof(
  { weight: 3, arbitrary: fc.tuple(branch(sources, "Out")) },
  fc.tuple(branch(sources, "Out"), branch(sources, "Out")),
  fc.tuple(branch(["A", "B"], "Mid"), branch(["B", "C"], "Mid"), branch(["Mid", "A"], "Out")),
);

export function pipelineOf(written: readonly NaiveBranch[]): Json {
  return written.map(({ inputs, stages, output }) => [{ "@inputs": inputs }, ...stages, { "@output": output }]);
}

/** What an event makes of an object's `spec`. `undefined` deletes the object. */
export function specAfter(change: { put?: object; patch?: object }, old: object | undefined): JsonObject | undefined {
  return structuredClone(change.put ?? (change.patch && old && { ...old, ...change.patch })) as JsonObject | undefined;
}
