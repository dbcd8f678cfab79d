import { expect, test } from "vitest";
import { copy, eq, named, PipelineTester, type TestOptions } from "../../../../test/support/pipelines/dataflows.ts";
import type { Json, JsonObject } from "../../../formats/json.ts";

const successor: TestOptions = { dialect: "successor" };
const twelve = Array.from({ length: 12 }, (_, index) => index);

test.each<[string, Json, JsonObject[], JsonObject[], TestOptions?]>([
  ["no stages pass objects through", [], [named("a", { n: 1 })], [named("a", { n: 1 })]],
  ["a pipeline may be one stage", { "@select": "$.on" }, [named("a", { on: false })], []],
  [
    "a legacy pipeline needs no join",
    { "@aggregate": [{ "@project": named("b") }] },
    [named("a")],
    [named("b")],
    { dialect: "legacy" },
  ],
  [
    "every fragment reads the input",
    { "@project": [copy, { n: 2 }, { m: "$.n" }] },
    [named("a", { n: 1 })],
    [named("a", { n: 2, m: 1 })],
  ],
  [
    "a null in a fragment replaces",
    { "@project": [copy, { m: null }] },
    [named("a", { m: { n: 1 } })],
    [named("a", { m: null })],
  ],
  ["classic keys keep their dots", { "@project": [copy, { "m.n": 1 }] }, [named("a")], [named("a", { "m.n": 1 })]],
  [
    "the keys of a single successor map keep their dots",
    { "@project": { ...copy, "m.n": 1 } },
    [named("a")],
    [named("a", { "m.n": 1 })],
    successor,
  ],
  [
    "successor keys are assigned in sorted order",
    { "@project": [copy, { "m.n": 1, m: { o: 2 } }] },
    [named("a", { m: { p: 3 } })],
    [named("a", { m: { n: 1, o: 2 } })],
    successor,
  ],
  [
    "an assignment replaces a scalar parent",
    { "@project": [copy, { "$.m.n": 1 }] },
    [named("a", { m: 0 })],
    [named("a", { m: { n: 1 } })],
    successor,
  ],
  [
    "an assignment reaches into an earlier list",
    { "@project": [copy, { "$.l[1]": 9 }] },
    [named("a", { l: [1, 2] })],
    [named("a", { l: [1, 9] })],
    successor,
  ],
  [
    "keys from data are never paths",
    { "@project": ["$"] },
    [named("a", { "m.n": 1 })],
    [named("a", { "m.n": 1 })],
    successor,
  ],
  [
    "each @unwind appends its own suffix to the name",
    [{ "@unwind": "$.l" }, { "@demux": "$.l" }],
    [named("a", { l: [[], [7, 8]] })],
    [named("a-1-0", { l: 7 }), named("a-1-1", { l: 8 })],
  ],
  [
    "equal items stay two rows",
    { "@unwind": "$.l" },
    [named("a", { l: [1, 1] })],
    [named("a", { l: 1 }), named("a", { l: 1 })],
    successor,
  ],
  [
    "rows are in the order of the list",
    { "@unwind": "$.l" },
    [named("a", { l: twelve })],
    twelve.map((l) => named(`a-${l}`, { l })),
  ],
  [
    "no list unwinds to nothing",
    { "@unwind": "$.l" },
    [named("a"), named("b", { l: null }), named("c", { l: [] })],
    [],
  ],
  [
    "values are sorted, with duplicates",
    [{ "@unwind": "$.l" }, { "@gather": [1, "$.l"] }],
    [named("a", { l: [{}, "b", 10, 9, "b", null] })],
    [named("a-0", { l: [9, 10, "b", "b", {}] })],
  ],
  [
    "a number and its text are two keys",
    { "@mux": ["$.k", "$.k"] },
    [named("a", { k: 1 }), named("b", { k: "1" }), named("c")],
    [named("a", { k: [1] }), named("b", { k: ["1"] })],
  ],
  [
    "key order does not split a group",
    { "@gather": ["$.k", "$.n"] },
    [named("a", { k: { x: 1, y: 2 }, n: 1 }), named("b", { k: { y: 2, x: 1 }, n: 2 })],
    [named("a", { k: { x: 1, y: 2 }, n: [1, 2] })],
  ],
  [
    "documents follow their values",
    [{ "@groupBy": ["$.k", "$.n"] }, { "@project": { ...copy, ...named("g") } }],
    [named("a", { n: 2 }), named("b", { n: 1 })],
    [named("g", { key: null, values: [1, 2], documents: [named("b", { n: 1 }), named("a", { n: 2 })] })],
  ],
  [
    "a null namespace is none",
    { "@project": { metadata: { name: "b", namespace: "$.metadata.namespace" } } },
    [named("a")],
    [named("b")],
  ],
])("%s", (_, pipeline, input, output, options) => {
  const tester = new PipelineTester(pipeline, options).put("A", ...input);

  expect([tester.rows(), tester.errors]).toEqual([output, []]);
});

test("long keys that differ only at the end are different groups", () => {
  const [a, b] = ["a", "b"].map((name) => named(name, { k: "x".repeat(5000) + name, n: 1 }));

  expect(new PipelineTester({ "@gather": ["$.k", "$.n"] }).put("A", a ?? {}, b ?? {}).rows()).toHaveLength(2);
});

test.each(["classic", "successor"] as const)("__proto__ is an ordinary key of %s fragments", (dialect) => {
  const tester = new PipelineTester({ "@project": [copy, JSON.parse('{"__proto__": {"n": 1}}')] }, { dialect });

  expect(JSON.stringify(tester.put("A", named("a")).rows())).toBe('[{"metadata":{"name":"a"},"__proto__":{"n":1}}]');
});

const pairName = { "@concat": ["$.A.metadata.name", { "@definedOr": ["$.B.metadata.name", "-"] }] };
const onKey = eq("$.A.k", "$.B.k");
const keyed = [{ k: 1 }, { k: null }, {}];
const labelled = [{ k: { app: "x" } }, { k: { app: "y", tier: "1" } }, { k: {} }, {}];
const requiring = (operator: string, values?: string[]) => ({
  k: { matchExpressions: [{ key: "app", operator, values }] },
});
const selects = { "@selector": ["$.A.k", "$.B.k"] };

test.each<[string, Json, JsonObject[], JsonObject[], string, TestOptions?]>([
  ["classic nulls match nothing", onKey, keyed, keyed, "00"],
  ["successor nulls match, but not missing paths", onKey, keyed, keyed, "00 11", successor],
  ["a number is not its text", onKey, [{ k: 1 }], [{ k: "1" }], ""],
  [
    "the parts of a key do not run together",
    [true, { index: { A: ["$.k", "$.l"], B: ["$.k", "$.l"] } }],
    [{ k: "ab", l: "c" }],
    [
      { k: "a", l: "bc" },
      { k: "ab", l: "c" },
    ],
    "01",
  ],
  [
    "a successor key that reads a missing path matches nothing",
    [true, { index: { A: { k: "$.k" }, B: { k: "$.k" } } }],
    keyed,
    keyed,
    "00 11",
    successor,
  ],
  [
    "an item listed twice matches once",
    { "@in": ["$.A.k", "$.B.k"] },
    [{ k: 1 }, { k: 3 }],
    [{ k: [1, 2, 1] }, {}],
    "00",
  ],
  ["a plain selector", selects, [{ k: { app: "y", tier: 1 } }], labelled, "01"],
  ["an empty selector", selects, [{ k: {} }, {}], labelled, "00 01 02"],
  [
    "selectors by expression",
    selects,
    [requiring("In", ["x", "y"]), requiring("Exists"), requiring("NotIn", ["x"])],
    labelled,
    "00 01 10 11 21 22",
  ],
  ["a soft input is null when unmatched", [onKey, { soft: ["B"] }], keyed, keyed, "00 1- 2-"],
  [
    "a condition on the required input does not drop its row",
    [{ "@and": [onKey, eq("$.A.k", 2)] }, { soft: ["B"] }],
    [{ k: 1 }],
    [{ k: 1 }],
    "0-",
  ],
  [
    "a guard protects a key",
    { "@and": [{ "@exists": "$.A.k" }, eq({ "@abs": "$.A.k" }, "$.B.k")] },
    keyed,
    keyed,
    "00",
  ],
  [
    "a condition cannot fail on a row with no partner",
    { "@and": [onKey, { "@gt": ["$.A.n", 0] }] },
    [{ k: 1, n: 1 }, { k: 2 }],
    keyed,
    "00",
  ],
  [
    "a kind joins itself under another name",
    onKey,
    [{ k: 1 }],
    [{ k: 1 }],
    "00",
    { sources: ["A", { kind: "A", as: "B", type: "Watcher" }] },
  ],
  [
    "an input may be left out",
    [onKey, { inputs: ["A", "B"] }],
    [{ k: 1 }],
    [{ k: 1 }],
    "00",
    { sources: ["A", "B", "C"] },
  ],
  [
    "a classic Periodic source takes no part",
    onKey,
    [{ k: 1 }],
    [{ k: 1 }],
    "00",
    { sources: ["A", { kind: "Tick", type: "Periodic" }, "B"] },
  ],
])("join: %s", (_, join, left, right, pairs, options) => {
  const tester = new PipelineTester([{ "@join": join }, { "@project": { metadata: { name: pairName } } }], {
    sources: ["A", "B"],
    ...options,
  });
  tester.put("A", ...left.map((fields, place) => named(`${place}`, fields)));
  tester.put("B", ...right.map((fields, place) => named(`${place}`, fields)));

  const names = tester.rows().map(({ metadata }) => (metadata as JsonObject).name);

  expect([names.join(" "), tester.errors]).toEqual([pairs, []]);
});

test("a legacy join comes before its aggregation, and the rows after each stage can be read", () => {
  const pipeline = { "@aggregate": [{ "@project": "$.B" }], "@join": onKey };
  const [a, b] = [named("a", { k: 1 }), named("b", { k: 1 })];
  const tester = new PipelineTester(pipeline, { dialect: "legacy", sources: ["A", "B"] }).put("A", a).put("B", b);

  expect(tester.rows()).toEqual([b]);
  expect([tester.dataflow.rowsAfter(0, 0), tester.dataflow.rowsAfter(0, 1)]).toEqual([[{ A: a, B: b }], [b]]);
});

test("branches may be written in any order, and a target may be of a source's kind", () => {
  const pipeline = [
    [{ "@inputs": ["marked"] }, { "@output": "A" }],
    [{ "@inputs": ["A"] }, { "@project": [copy, { marked: true }] }, { "@output": "marked" }],
    [{ "@inputs": ["A"] }, { "@output": "Out" }],
  ];
  const tester = new PipelineTester(pipeline, { targets: ["Out", "A"] }).put("A", named("a"));

  expect([tester.rows(0), tester.rows(1)]).toEqual([[named("a")], [named("a", { marked: true })]]);
});
