import fc from "fast-check";
import { expect, test } from "vitest";
import { Trial } from "../../../../test/support/dataflows.ts";
import { fuzzing } from "../../../../test/support/fuzzing.ts";
import { type NaiveBranch, NaivePipeline } from "../../../../test/support/naive-pipeline.ts";
import { canonicalJson, type Json, type JsonObject } from "../../../formats/json.ts";

const sources = ["A", "B", "C"];
const pick = <const Item>(...items: Item[]) => fc.constantFrom<Item>(...items);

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
const batch = fc.record({ events: fc.array(event, { maxLength: 6 }), tick: pick(false, false, true) });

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

const branches = fc.oneof(
  { weight: 3, arbitrary: fc.tuple(branch(sources, "Out")) },
  fc.tuple(branch(sources, "Out"), branch(sources, "Out")),
  fc.tuple(branch(["A", "B"], "Mid"), branch(["B", "C"], "Mid"), branch(["Mid", "A"], "Out")),
);

const { numRuns, seed } = fuzzing(700);

test("whatever the pipeline, events and batches, the changes add up to a full evaluation", {
  timeout: 30_000 + 50 * numRuns,
}, () => {
  const seen = { compared: 0, recovered: 0 };
  const history = fc.array(batch, { minLength: 6, maxLength: 12 });

  const property = fc.property(pick("classic", "successor"), branches, history, (dialect, written, batches) => {
    const pipeline = written.map(({ inputs, stages, output }) => [
      { "@inputs": inputs },
      ...stages,
      { "@output": output },
    ]);
    const trial = new Trial(pipeline, { dialect, sources });
    const objects = new Map(sources.map((source) => [source, new Map<string, JsonObject>()]));
    let failed = false;

    for (const { events, tick } of batches) {
      for (const { source, name, change } of events) {
        const old = objects.get(source)?.get(name)?.spec as JsonObject | undefined;
        const next = "put" in change ? change.put : "patch" in change && old ? { ...old, ...change.patch } : undefined;
        if (next === undefined) {
          objects.get(source)?.delete(name);
          trial.remove(source, name);
        } else {
          const object = structuredClone({ metadata: { name }, spec: next }) as JsonObject;
          objects.get(source)?.set(name, object);
          trial.put(source, object);
        }
      }
      if (tick) {
        trial.nowMs += 5000;
        trial.dataflow.refresh();
      }
      const actual = trial.rows();
      const naive = new NaivePipeline(dialect, trial.nowMs);
      const expected = naive.rows(written, objects);
      if (trial.errors.length > 0) {
        // Failing rows keep outputs that a full evaluation cannot know.
        expect(naive.failures.inJoins + naive.failures.elsewhere, trial.errors[0]).toBeGreaterThan(0);
        failed = true;
        continue;
      }
      expect(naive.failures.elsewhere).toBe(0);
      expect(actual.map(canonicalJson).sort()).toEqual(expected.map(canonicalJson).sort());
      if (expected.length > 0) seen.compared += 1;
      if (expected.length > 0 && failed) seen.recovered += 1;
    }

    for (const [source, left] of objects) trial.remove(source, ...left.keys());
    expect([trial.rows(), trial.errors, trial.dataflow.counts.rows, trial.budget.usedBytes]).toEqual([[], [], 0, 0]);
  });

  fc.assert(property, { numRuns, seed });
  expect(seen.compared).toBeGreaterThan(2 * numRuns);
  expect(seen.recovered).toBeGreaterThan(numRuns / 50);
});
