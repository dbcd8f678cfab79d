import { expect, test } from "vitest";
import { copy, eq, many, named, PipelineTester, twoSources } from "../../../../test/support/pipelines/dataflows.ts";
import type { Json, JsonObject } from "../../../formats/json.ts";

const secret = "hunter2";
const size = { "@abs": "$.n" };
const toA = { "@project": "$.A" };
const joinsB = eq("$.A.k", "$.B.k");

test.each<[string, Json[], Json, Json, string]>([
  ["pipeline[0].@select", [{ "@select": { "@gt": [size, 0] } }], 1, 2, "A a"],
  ["pipeline[0].@project.n", [{ "@project": { ...copy, n: size } }], 1, 2, "A a"],
  ["pipeline[0].@project: must yield a map, not a string", [{ "@project": "$.n" }], named("x"), named("y"), "A a"],
  ["pipeline[0].@unwind: needs a list, not a string", [{ "@unwind": "$.n" }], [1, 2], [3], "A a"],
  ["pipeline[0].@gather[0]", [{ "@gather": [["$.metadata.name", size], "$.n"] }], 1, 2, "A a"],
  [
    "pipeline[1].@project.n",
    [
      { "@groupBy": [["$.metadata", "$.k"], "$.n"] },
      { "@project": { metadata: "$.key[0]", n: { "@sum": "$.values" } } },
    ],
    1,
    2,
    "A a",
  ],
  ["pipeline[0].@join.@and[1]", [{ "@join": { "@and": [joinsB, { "@gt": ["$.A.n", 0] }] } }, toA], 1, 2, "A a, B b"],
  [
    "pipeline[0].@join[0].@and[1]",
    [{ "@join": [{ "@and": [joinsB, { "@gt": ["$.A.n", 0] }] }, { soft: ["B"] }] }, toA],
    1,
    2,
    "A a, B b",
  ],
  ["pipeline[0].@join.@eq[0]", [{ "@join": eq({ "@abs": "$.A.n" }, "$.B.n") }, toA], 1, -1, "A a"],
  [
    "pipeline[0].@project: a final row needs a string at metadata.name",
    [{ "@project": { metadata: "$.n" } }],
    { name: "x" },
    { name: "y" },
    "A a",
  ],
])(
  "a failure at %s keeps the row's last good output, until it is fixed or removed",
  (where, pipeline, good, fixed, origin) => {
    const joins = JSON.stringify(pipeline).includes("@join");
    const start = (): PipelineTester =>
      joins
        ? new PipelineTester(pipeline, twoSources).put("B", named("b", { k: secret, n: 1 }))
        : new PipelineTester(pipeline);
    const object = (name: string, n: Json): JsonObject => named(name, { k: secret, n });
    const rowsOf = (a: Json, other: Json): JsonObject[] =>
      start().put("A", object("a", a), object("other", other)).rows();
    const tester = start().put("A", object("a", good), object("other", good));
    tester.run();

    expect(tester.put("A", object("a", secret), object("other", fixed)).rows()).toEqual(rowsOf(good, fixed));
    expect(tester.errors).toEqual([expect.stringContaining(`controller "test", ${where}`)]);
    expect(tester.errors[0]).toContain(`(from ${origin})`);
    expect(JSON.stringify([...tester.dataflow.errors])).not.toContain(secret);

    expect([tester.put("A", object("a", fixed)).rows(), tester.errors]).toEqual([rowsOf(fixed, fixed), []]);

    tester.put("A", object("a", secret)).run();
    expect([tester.remove("A", "a", "other").rows(), tester.errors]).toEqual([[], []]);
  },
);

test.each<[Json, string]>([
  [{ name: "" }, "metadata.name, but it is empty"],
  [{ name: 1 }, "metadata.name, but it is a number"],
  [null, "metadata.name, but it is missing"],
  [{ name: "a", namespace: 1 }, "metadata.namespace must be a string, not a number"],
])("a final row with metadata %j is refused", (metadata, message) => {
  const tester = new PipelineTester({ "@project": { metadata } }).put("A", named("a"));

  expect([tester.rows(), tester.errors]).toEqual([[], [expect.stringContaining(message)]]);
});

test("a group too large to rebuild keeps its last row, and is named by its members", () => {
  const tester = new PipelineTester({ "@gather": ["$.k", "$.n"] }, { limits: { stepsPerRow: 100 } });
  const members = many(200, (n) => ({ k: secret, n }));
  const before = tester.put("A", ...members.slice(0, 2)).rows();

  expect(tester.put("A", ...members).rows()).toEqual(before);
  expect(tester.errors).toEqual([
    'controller "test", pipeline.@gather: the row takes more than 100 steps (from A n0, A n1, A n2, A n3, A n4 and more)',
  ]);
  expect(JSON.stringify([...tester.dataflow.errors.keys()])).not.toContain(secret);

  tester.remove("A", ...members.slice(3).map((_, place) => `n${place + 3}`));
  expect([tester.rows(), tester.errors]).toMatchObject([[{ n: [0, 1, 2] }], []]);
});
