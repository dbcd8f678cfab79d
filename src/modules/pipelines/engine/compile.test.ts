import { describe, expect, test } from "vitest";
import { copy, eq, programOf, type TestOptions } from "../../../../test/support/pipelines/dataflows.ts";
import type { Json } from "../../../formats/json.ts";
import { PipelineError } from "./api/errors.ts";
import type { FieldPath } from "./api/types.ts";

const two: TestOptions = { sources: ["Pod", "Node"] };
const branch = (input: string, output: string): Json => [{ "@inputs": [input] }, { "@output": output }];
const onNode = eq("$.Pod.node", "$.Node.name");

test.each<[Json, string, TestOptions?]>([
  [[{ "@selct": true }], 'pipeline[0]: there is no stage "@selct"; did you mean "@select"?'],
  [[{ "@merge": {} }], "pipeline[0]: @merge is not a stage; use a @project list"],
  [{ "@set": {} }, "pipeline: @set is not a stage; use a @project list"],
  [[{ "@select": true, "@project": {} }], "pipeline[0]: a stage is a map with one key; make each key an item"],
  [null, "pipeline: a stage is a map with one key"],
  [[{ "@project": { a: { "@concta": [] } } }], "pipeline[0].@project.a"],
  [{ "@aggregate": [{ "@project": 1 }] }, "pipeline.@aggregate[0].@project: must yield a map"],
  [{ "@aggregate": [], "@select": true }, "pipeline: only @join may stand beside @aggregate"],
  [[{ "@project": [{}, "text"] }], "pipeline[0].@project[1]: must yield a map"],
  [[{ "@unwind": "ports" }], "pipeline[0].@unwind: must be the path of a field"],
  [[{ "@demux": "$" }], "pipeline[0].@demux: must be the path of a field"],
  [[{ "@gather": ["$.a"] }], "pipeline[0].@gather: takes [key, path]"],
  [[{ "@groupBy": [null, "$.a"] }], "pipeline[0].@groupBy[0]: the key cannot be null"],
  [[{ "@groupBy": [1, 1, { distnct: true }] }], 'pipeline[0].@groupBy[2]: there is no option "distnct"; did you mean'],
  [[{ "@distinct": "$.a" }], "pipeline[0].@distinct: takes no argument"],
  [[], "pipeline: with several inputs (Pod, Node), the first stage must be @join", two],
  [[{ "@select": true }, { "@join": true }], "pipeline[1]: @join must be the first stage", two],
  [{ "@join": true }, 'sources[1]: two sources are named "Pod"; rename one with "as"', { sources: ["Pod", "Pod"] }],
  [
    { "@join": [true, { soft: ["Nodes"] }] },
    'pipeline.@join[1].soft: there is no input "Nodes"; did you mean "Node"?',
    two,
  ],
  [{ "@join": [true, { soft: ["Pod", "Node"] }] }, "pipeline.@join: needs an input with rows that is not soft", two],
  [{ "@join": [true, { index: { Pod: 1 } }] }, "pipeline.@join[1].index: takes a map from two or more inputs", two],
  [{ "@join": [true, { index: { Pod: 1, node: 1 } }] }, 'pipeline.@join[1].index: there is no input "node"', two],
  [
    [branch("A", "ready"), branch("redy", "Out")],
    'pipeline[1]: there is no stream "redy" to read; did you mean "ready"?',
  ],
  [[branch("A", "Outt")], 'pipeline[0]: "Outt" is no target, and no branch reads it; did you mean "Out"?'],
  [[branch("A", "Out"), branch("A", "A")], 'pipeline[1]: "A" is a source, which no branch can write'],
  [[branch("A", "Out"), [{ "@inputs": ["A"] }]], "pipeline[1]: each of several branches needs @output"],
  [[branch("A", "Out"), { "@select": true }], "pipeline[1]: in a list of branches, each is a list of stages"],
  [[branch("x", "y"), branch("y", "x"), branch("y", "Out")], "pipeline: the branches form a cycle through y, x"],
  [[], 'pipeline: nothing writes target "Other"', { targets: ["Out", "Other"] }],
])("%j does not compile: %s", (pipeline, message, options) => {
  expect(() => programOf(pipeline, options)).toThrow(PipelineError);
  expect(() => programOf(pipeline, options)).toThrow(`controller "test", ${message}`);
});

test("a pipeline of more than 1,000 stages does not compile", () => {
  expect(() => programOf(Array.from({ length: 1001 }, () => "@distinct"))).toThrow("has more than 1000 stages");
});

const scans = "no @eq, @in or @selector links Pod to Node";

test.each<[Json, string[], TestOptions?]>([
  [onNode, []],
  [{ "@and": [true, { "@and": [onNode] }] }, []],
  [eq({ "@lower": "$.Pod.node" }, { "@concat": ["$.Node.a", "$.Node.b"] }), []],
  [{ "@in": ["$.Pod.node", "$.Node.names"] }, []],
  [{ "@selector": ["$.Pod.selector", "$.Node.labels"] }, []],
  [[true, { index: { Pod: "$.node", Node: "$.name" } }], []],
  [true, [], { sources: ["Pod", { kind: "Tick", type: "OneShot" }] }],
  [true, [scans]],
  [{ "@or": [onNode, false] }, [scans]],
  [eq(["$.Pod.node", "@now"], "$.Node.name"), [scans]],
  [eq(["$.Pod.node", "$.Node.name"], "$.Node.name"), [scans]],
  [eq("$.Pods.node", "$.Node.name"), ['a path starts with "Pods", which is no input; did you mean "Pod"?', scans]],
])("a join on %j warns of %j", (predicate, warnings, options = two) => {
  expect(programOf({ "@join": predicate }, options).warnings).toEqual(
    warnings.map((text) => expect.stringContaining(text)),
  );
});

test("a plan filters early, follows equalities through a third input, and takes the namespace as a weak key", () => {
  const conjuncts = [
    eq("$.A.namespace", "$.B.namespace"),
    eq("$.B.namespace", "$.C.namespace"),
    eq("$.A.x", "$.C.x"),
    eq("$.B.ready", true),
  ];

  const [only] = programOf([{ "@join": { "@and": conjuncts } }], { sources: ["A", "B", "C"] }).branches;

  expect(only).toMatchObject({
    inputs: ["A", "B", "C"],
    output: "Out",
    stages: [{ name: "@join", location: "pipeline[0]" }],
  });
  expect(only?.stages[0]?.plan).toEqual(
    expect.arrayContaining([
      "filter B by @eq($.B.ready, true)",
      "index C by $.C.namespace, $.C.x",
      "when A changes: probe C with $.A.namespace, $.A.x; then probe B with $.A.namespace",
    ]),
  );
});

const project = (map: Json): Json => ({ "@project": map });
const stamp = project({ name: "$.name", item: { at: "@now", n: "$.n" } });
const dotted = (paths: readonly FieldPath[] = []): string[] =>
  paths.map((path) => path.map((key) => key ?? "*").join(".")).sort();

describe("volatile fields", () => {
  test.each<[string, Json[], string[], TestOptions?]>([
    ["one leaf does not mark its map", [stamp], ["item.at"]],
    [
      "a volatile field that is moved stays volatile",
      [stamp, project({ moved: "$.item", n: "$.item.n" })],
      ["moved.at"],
    ],
    ["a dropped field is not reported", [stamp, project({ n: "$.item.n" })], []],
    ["an overwritten field is not volatile", [stamp, project({ ...copy, "$.item.at": 1 })], []],
    ["a value computed from a volatile field is volatile", [stamp, project({ id: { "@hash": "$.item" } })], ["id"]],
    ["a random condition marks the result", [project({ a: { "@cond": [eq({ "@rnd": [0, 2] }, 0), 1, 2] } })], ["a"]],
    [
      "a deterministic condition does not mark the result",
      [project({ a: { "@cond": ["$.on", { at: "@now" }, {}] } })],
      ["a.at"],
    ],
    ["@map marks the field of each item", [project({ a: { "@map": [{ at: "@now", n: "$$" }, "$.l"] } })], ["a.*.at"]],
    ["@unwind takes them out of a list", [project({ a: [{ at: "@now" }] }), { "@unwind": "$.a" }], ["a.at"]],
    ["@gather puts them in a list", [stamp, { "@gather": ["$.name", "$.item"] }], ["item.*.at"]],
    ["@groupBy has them twice", [stamp, { "@groupBy": ["$.name", "$.item"] }], ["documents.*.item.at", "values.*.at"]],
    ["dotted keys are paths", [project([copy, { "spec.at": "@now" }])], ["spec.at"], { dialect: "successor" }],
    ["a @select adds none", [{ "@select": eq("@now", "") }], []],
  ])("%s", (_, pipeline, fields, options) => {
    expect(dotted(programOf(pipeline, options).volatileFields([])[0])).toEqual(fields);
  });

  test("a source's volatile fields are traced through a join", () => {
    const program = programOf([{ "@join": onNode }, project({ pod: "$.Pod.status", node: "$.Node.status" })], two);

    expect(program.volatileFields([[], [["status", "at"]]])).toEqual([[["node", "at"]]]);
  });
});

test.each<[Json[], string[], TestOptions?]>([
  [[], [""]],
  [[project([copy, { a: 1 }])], [""]],
  [
    [project({ metadata: "$.metadata", spec: { a: "$.spec.a", b: "$.spec.a", c: { "@neg": "$.spec.c" } } })],
    ["metadata", "spec.a"],
  ],
  [[project({ kept: "$.spec" }), project({ spec: { a: "$.kept.a" } })], ["spec.a"]],
  [[project({ a: { "@definedOr": ["$.a", 1] } })], ["a"]],
  [[{ "@join": onNode }, project({ spec: "$.Pod.spec", status: "$.Node.status" })], ["spec"], two],
])("%j copies %j from its first source", (pipeline, fields, options) => {
  expect(dotted(programOf(pipeline, options).copiedFields(0, 0))).toEqual(fields);
});

test.each<[Json[], boolean[]]>([
  [
    [{ "@join": onNode }, project("$.Pod")],
    [false, false],
  ],
  [[{ "@join": { "@exists": "$.Node.metadata.managedFields[0]" } }], [false, true]],
  [[{ "@join": [true, { index: { Pod: "$.metadata.managedFields", Node: 1 } }] }], [true, false]],
  [
    [{ "@join": onNode }, project({ m: "$.Pod.metadata" }), { "@unwind": "$.m.managedFields" }],
    [true, false],
  ],
  [
    [{ "@join": onNode }, project({ m: "$..managedFields" })],
    [true, true],
  ],
])("%j names the managed fields of its sources: %j", (pipeline, expected) => {
  expect([0, 1].map(programOf(pipeline, two).readsManagedFields)).toEqual(expected);
});
