import { describe, expect, test } from "vitest";
import {
  copy,
  eq,
  many,
  named,
  PipelineTester,
  type TestOptions,
  twoSources,
} from "../../../../test/support/pipelines/dataflows.ts";
import type { Json, JsonObject } from "../../../formats/json.ts";

function cost(tester: PipelineTester, change: () => unknown): { probes: number; evaluations: number; changes: number } {
  tester.run();
  const before = { ...tester.dataflow.counts };
  change();
  const changes = tester.run().length;
  const { probes, evaluations } = tester.dataflow.counts;
  return { probes: probes - before.probes, evaluations: evaluations - before.evaluations, changes };
}

describe("the cost of a change", () => {
  test("with 10,000 objects per source, one ConfigMap change examines under 10 tuples", () => {
    const conjuncts = [
      eq("$.ConfigMap.metadata.namespace", "$.Deployment.metadata.namespace"),
      eq("$.ConfigMap.metadata.namespace", "$.Link.metadata.namespace"),
      eq("$.Link.configMap", "$.ConfigMap.metadata.name"),
      eq("$.Link.deployment", "$.Deployment.metadata.name"),
    ];
    const sources = ["ConfigMap", "Deployment", "Link"];
    const output = { metadata: "$.Deployment.metadata", version: "$.ConfigMap.version" };
    const tester = new PipelineTester([{ "@join": { "@and": conjuncts } }, { "@project": output }], { sources });
    const object = (name: string, version: number): JsonObject => ({
      metadata: { name, namespace: "one" },
      configMap: name,
      deployment: name,
      version,
    });
    for (let index = 0; index < 10_000; index += 1)
      for (const source of sources) tester.put(source, object(`n${index}`, 1));

    const { probes, changes } = cost(tester, () => tester.put("ConfigMap", object("n5000", 2)));

    expect(changes).toBe(1);
    expect(probes).toBeLessThan(10);
  });

  test.each<[string, Json]>([
    ["@in", { "@in": ["$.A.k", "$.B.list"] }],
    ["@selector", { "@selector": ["$.A.labels", "$.B.labels"] }],
    ["a declared index", [true, { index: { A: "$.k", B: "$.k" } }]],
    ["a soft join", [eq("$.A.k", "$.B.k"), { soft: ["B"] }]],
    ["filters", { "@and": [eq("$.A.k", 7), eq("$.B.k", 7)] }],
  ])("with %s, a change to either side examines only its match", (_, join) => {
    const fields = (k: number): JsonObject => ({ k, list: [k, -1], labels: { app: `app-${k}` } });
    const tester = new PipelineTester(
      [{ "@join": join }, { "@project": { metadata: "$.A.metadata", n: ["$.A.n", "$.B.n"] } }],
      twoSources,
    );
    tester.put("A", ...many(200, fields)).put("B", ...many(200, fields));

    for (const side of ["A", "B"])
      expect(cost(tester, () => tester.put(side, named("n7", { ...fields(7), n: 1 })))).toMatchObject({
        probes: 1,
        changes: 1,
      });
  });

  test.each<[string, Json[]]>([
    ["a projection", [{ "@project": { metadata: "$.metadata", a: "$.spec.a" } }]],
    [
      "a copy of the whole row",
      [{ "@project": [copy, { b: 1 }] }, { "@project": { metadata: "$.metadata", a: "$.spec.a" } }],
    ],
    [
      "a moved map",
      [{ "@project": { metadata: "$.metadata", m: "$.spec" } }, { "@project": { metadata: "$.metadata", a: "$.m.a" } }],
    ],
    ["a join", [{ "@join": true }, { "@project": { metadata: "$.A.metadata", a: "$.A.spec.a" } }]],
    ["a group", [{ "@groupBy": ["$.metadata", "$.spec.a"] }, { "@project": { metadata: "$.key", a: "$.values" } }]],
  ])("through %s, only a field that is read causes an evaluation", (_, pipeline) => {
    const tester = new PipelineTester(pipeline).put("A", named("a", { spec: { a: 1, unread: 1 } }));

    expect(cost(tester, () => tester.put("A", named("a", { spec: { a: 1, unread: 2 } }))).evaluations).toBe(0);
    expect(cost(tester, () => tester.put("A", named("a", { spec: { a: 2, unread: 2 } }))).changes).toBe(1);
  });

  test("equal output stops at its stage, and a retraction evaluates nothing", () => {
    const tester = new PipelineTester([
      { "@project": { metadata: "$.metadata", n: { "@abs": "$.n" } } },
      { "@select": true },
    ]);
    tester.put("A", named("a", { n: 1 }));

    expect(cost(tester, () => tester.put("A", named("a", { n: -1 })))).toMatchObject({ evaluations: 1, changes: 0 });
    expect(cost(tester, () => tester.remove("A", "a"))).toMatchObject({ evaluations: 0, changes: 1 });
  });

  test("a batch rebuilds a group once, and leaves other groups alone", () => {
    const tester = new PipelineTester({ "@gather": ["$.k", "$.n"] }).put("A", named("other", { k: 2, n: 0 }));

    const { evaluations } = cost(tester, () => tester.put("A", ...many(50, (n) => ({ k: 1, n }))));

    const [members, rebuilds, finalChecks] = [50, 1, 1];
    expect(evaluations).toBe(members + rebuilds + finalChecks);
  });
});

describe("batches", () => {
  test("a tuple whose two sides move to a new key together is updated, not replaced", () => {
    const tester = new PipelineTester([{ "@join": eq("$.A.k", "$.B.k") }, { "@project": "$.A" }], twoSources);
    const [first] = tester
      .put("A", named("a", { k: 1 }))
      .put("B", named("b", { k: 1 }))
      .run();

    const changes = tester
      .remove("A", "a")
      .put("A", named("a", { k: 2 }))
      .put("B", named("b", { k: 2 }))
      .run();

    expect(changes).toMatchObject([{ id: first?.id, row: { k: 2 } }]);
    expect(changes[0]?.origin()).toBe("A a, B b");
  });

  test("an object put while a batch is paused waits for the next", () => {
    const { dataflow } = new PipelineTester([]).put("A", ...many(1000));
    const batch = dataflow.run();
    expect(batch.next().done).toBe(false);

    dataflow.put(0, "late", named("late"));
    let step = batch.next();
    while (!step.done) step = batch.next();

    expect(step.value).toHaveLength(1000);
    expect(dataflow.run().next().value).toMatchObject([{ row: named("late") }]);
  });

  test.each<[string, TestOptions["dialect"], (tester: PipelineTester) => unknown]>([
    ["a refresh", "classic", (tester) => tester.dataflow.refresh()],
    ["the tick of a Periodic source outside a join", "successor", (tester) => tester.put("Tick", named("tick"))],
  ])("@now keeps its value until %s", (_, dialect, tick) => {
    const tester = new PipelineTester(
      { "@project": { metadata: "$.metadata", at: "@now" } },
      { dialect, sources: ["A", { kind: "Tick", type: "Periodic" }] },
    );
    tester.put("A", named("a")).run();
    tester.nowMs = 1000;

    expect(tester.put("A", named("a", { unread: 1 })).rows()).toEqual([named("a", { at: "1970-01-01T00:00:00Z" })]);
    tick(tester);
    expect(tester.rows()).toEqual([named("a", { at: "1970-01-01T00:00:01Z" })]);
  });
});
