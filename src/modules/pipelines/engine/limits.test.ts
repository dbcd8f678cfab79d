import { expect, test } from "vitest";
import { copy, eq, many, named, PipelineTester, twoSources } from "../../../../test/support/pipelines/dataflows.ts";
import type { Json } from "../../../formats/json.ts";
import { PipelineError } from "./api/errors.ts";

const product = [{ "@join": true }, { "@project": "$.A" }];

test("an oversized @range fails its row only", () => {
  const tester = new PipelineTester({ "@project": { ...copy, n: { "@len": { "@range": [0, "$.n"] } } } });

  expect(tester.put("A", named("a", { n: 1e9 }), named("b", { n: 2 })).rows()).toEqual([named("b", { n: 2 })]);
  expect(tester.errors).toEqual([expect.stringContaining("(from A a)")]);
});

test.each(["x", "é", "\u0001"])("the size of a final row of %j is its exact size as JSON", (character) => {
  const row = named("a", { text: character.repeat(100) });
  const outputBytes = Buffer.byteLength(JSON.stringify(row));
  const over = new PipelineTester([], { limits: { outputBytes: outputBytes - 1 } }).put("A", row);

  expect(new PipelineTester([], { limits: { outputBytes } }).put("A", row).rows()).toEqual([row]);
  expect([over.rows(), over.errors]).toEqual([[], [expect.stringContaining(`larger than ${outputBytes - 1} bytes`)]]);
});

test.each<[string, Json]>([
  ["@project", { "@project": { a: "$", b: "$" } }],
  ["fragments", { "@project": [{ a: "$" }, { b: "$" }] }],
  ["@groupBy", { "@groupBy": [1, null] }],
])("a row that %s doubles sixty times fails, and nothing walks it", (_, stage) => {
  const pipeline = [...Array.from({ length: 60 }, () => stage), { "@project": { ...copy, ...named("a") } }];
  const tester = new PipelineTester(pipeline, { dialect: "successor", limits: { stepsPerRow: 10_000 } }).put(
    "A",
    named("a"),
  );

  expect([tester.rows(), tester.errors]).toEqual([[], [expect.stringContaining("more than 10000 steps")]]);
});

test.each<[string, Json[]]>([
  ["rows", product],
  ["failures", [{ "@join": { "@lt": ["$.A.absent", "$.B.absent"] } }]],
])("a product of too many %s stops the controller before it is complete", (_, pipeline) => {
  const tester = new PipelineTester(pipeline, { ...twoSources, limits: { rowsPerController: 3000 } });
  tester.put("A", ...many(1000)).put("B", ...many(1000));

  expect(() => tester.run()).toThrow('controller "test", pipeline[0].@join: the controller keeps more than 3000 rows');
  expect(tester.dataflow.counts.probes).toBeLessThan(3000);
  expect(() => tester.run()).toThrow(PipelineError);
});

test.each<[string, Json[]]>([
  ["a product", product],
  ["large rows", [{ "@join": eq("$.A.metadata", "$.B.metadata") }, { "@project": { l: { "@range": [0, 10_000] } } }]],
  ["an index of long lists", [{ "@join": { "@in": ["$.A.n", { "@range": ["$.B.n", 10_000] }] } }]],
])("%s cannot take more than the shared budget, and closing gives it back", (_, pipeline) => {
  const budget = { maxBytes: 2 ** 21, usedBytes: 0 };
  const modest = new PipelineTester([], { budget }).put("A", named("a"));
  modest.run();
  const share = budget.usedBytes;
  const objects = many(200, (n) => ({ n }));
  const greedy = new PipelineTester(pipeline, { ...twoSources, budget }).put("A", ...objects).put("B", ...objects);

  expect(() => greedy.run()).toThrow("more than the 2 MiB of memory that pipelines share");
  expect(budget.usedBytes).toBeLessThanOrEqual(budget.maxBytes);
  greedy.dataflow.close();
  greedy.dataflow.close();

  expect(budget.usedBytes).toBe(share);
  expect(modest.put("A", named("b")).rows()).toHaveLength(2);
});

test("a dataflow closed in a pause takes no more from the budget", () => {
  const { dataflow, budget } = new PipelineTester([]).put("A", ...many(1000));
  const batch = dataflow.run();
  batch.next();
  expect(budget.usedBytes).toBeGreaterThan(0);

  dataflow.close();

  expect([batch.next(), budget.usedBytes]).toEqual([{ done: true, value: [] }, 0]);
});

test("a join that examines a large product and keeps nothing still pauses often", () => {
  const tester = new PipelineTester({ "@join": { "@lt": ["$.A.n", "$.B.n"] } }, twoSources);
  const { dataflow } = tester.put("A", ...many(20, () => ({ n: 1 }))).put("B", ...many(5000, () => ({ n: 0 })));
  let [last, longest] = [0, 0];

  for (const _ of dataflow.run())
    [last, longest] = [dataflow.counts.probes, Math.max(longest, dataflow.counts.probes - last)];

  expect(dataflow.counts.probes).toBe(100_000);
  expect(Math.max(longest, 100_000 - last)).toBeLessThan(200);
});
