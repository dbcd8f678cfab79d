/** Checks that objects cut down to the fields that a pipeline reads give the same results as whole objects. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../../../test/support/common/fuzzing.ts";
import { named, PipelineTester, programOf } from "../../../../test/support/pipelines/dataflows.ts";
import {
  batch,
  branches,
  pick,
  pipelineOf,
  sources,
  specAfter,
} from "../../../../test/support/pipelines/pipeline-inputs.ts";
import { deepFreeze, type Json } from "../../../formats/json.ts";
import { PipelineError } from "./api/errors.ts";
import { loadRegexpIfUsed } from "./expressions/operators/regexp.ts";
import { builtInNames } from "./expressions/operators/registry.ts";
import { applyMask } from "./plan/field-mask.ts";

/** Gives the engine a stub of each object until it asks for more. */
class MaskedTester {
  readonly tester;
  fills = 0;
  readonly #names;
  readonly #reads;
  readonly #objects = new Map();

  constructor(pipeline, options) {
    const program = programOf(pipeline, options);
    this.tester = new PipelineTester(pipeline, options);
    this.#names = options.sources;
    this.#reads = options.sources.map((_, index) => program.reads(index));
  }

  put(source, key, object) {
    const index = this.#names.indexOf(source);
    const { all, toFilter } = this.#reads[index];
    const isStub = !this.tester.dataflow.uses(index, key);
    this.#objects.set(`${source} ${key}`, object);
    this.tester.dataflow.put(index, key, object && deepFreeze(applyMask(object, isStub ? toFilter : all)), isStub);
  }

  rows() {
    const { dataflow } = this.tester;
    for (let changes = this.tester.run(); dataflow.isUnfinished; changes = this.tester.run()) {
      expect(changes).toEqual([]);
      for (const [index, source] of this.#names.entries()) {
        for (const key of dataflow.stubsInUse(index)) this.put(source, key, this.#objects.get(`${source} ${key}`));
        this.fills += dataflow.stubsInUse(index).size;
      }
    }
    return this.tester.rows();
  }
}

const { numRuns, seed } = fuzzing(200);
const timeout = 30_000 + 100 * numRuns;

test("whatever the pipeline and its history, rows and errors are those of whole objects", { timeout }, () => {
  const seen = { compared: 0, fills: 0 };
  const history = fc.array(batch, { minLength: 6, maxLength: 12 });

  const property = fc.property(pick("classic", "successor"), branches, history, (dialect, branchSpecs, batches) => {
    const [pipeline, options] = [pipelineOf(branchSpecs), { dialect, sources }];
    const [whole, masked] = [new PipelineTester(pipeline, options), new MaskedTester(pipeline, options)];
    const specs = new Map();
    for (const { events, tick } of batches) {
      for (const { source, name, change } of events) {
        const spec = specAfter(change, specs.get(source + name));
        const object = spec && { metadata: { name, uid: name }, spec, status: { unread: true } };
        specs.set(source + name, spec);
        if (object === undefined) whole.remove(source, name);
        else whole.put(source, object);
        masked.put(source, name, object);
      }
      for (const tester of tick ? [whole, masked.tester] : []) {
        tester.nowMs += 5000;
        tester.dataflow.refresh();
      }
      const [expected, actual] = [whole.rows(), masked.rows()];
      expect(masked.tester.errors.length > 0).toBe(whole.errors.length > 0);
      // An object that fails before it has been in any row may still be joined as it was, but a stub may not.
      if (whole.errors.length > 0) continue;
      expect(actual).toEqual(expected);
      if (expected.length > 0) seen.compared += 1;
    }
    seen.fills += masked.fills;
  });

  fc.assert(property, { numRuns, seed });
  expect(seen.compared).toBeGreaterThan(numRuns);
  expect(seen.fills).toBeGreaterThan(numRuns);
});

test("any expression, in any stage, gives the rows and errors of the whole object", { timeout }, async () => {
  await loadRegexpIfUsed({ "@regexp": [] });
  const object = named("n", { a: "x", b: [{ a: 1, c: null }, "2"], c: { a: { a: true, b: 2 }, b: {}, d: "x" }, d: 3 });
  const paths = ["$", "$.a", "$.b", "$.c", "$.c.a", "$.c.a.b", "$.c.b", "$.c.x", "$.a.x", "$.d", "$.b[0].a", "$.c.*"];
  const searches = ["$..b", "$.c..a", "$.b[?(@.a < $.d)]", "$.c['a','d']", "$$", "$$.a"];
  const leaf = pick<Json>(...paths, ...searches, null, true, 1, "x");
  const key = pick("a", "c", "c.a", "$.", "$.c.a.x", "$.c.b.x", "$.a.x", "$.b[1]", "$.*.a", "$.b[?(@.a < $.d)].c");
  const map = (value) => fc.dictionary(key, value, { maxKeys: 3, noNullPrototype: true });
  const call = fc
    .tuple(pick(...builtInNames), fc.oneof(leaf, fc.tuple(leaf, leaf), fc.tuple(leaf, leaf, leaf)))
    .map(([name, value]) => ({ [name]: value }));
  const expression = fc.oneof(leaf, call, map(leaf));
  const stage = fc.oneof(
    expression.map((one) => ({ "@select": { "@exists": one } })),
    map(expression).map((one) => ({ "@project": one })),
    map(expression).map((one) => ({ "@project": [{ "$.": "$." }, one] })),
    pick("$.b", "$.c.a").map((one) => ({ "@unwind": one })),
    fc.tuple(expression, pick("$.a", "$.c.a.b", "$.c.a.x")).map((one) => ({ "@gather": one })),
    fc.tuple(expression, expression).map((one) => ({ "@groupBy": one })),
  );
  let compared = 0;

  const stages = fc.array(stage, { maxLength: 2 });
  const property = fc.property(pick("classic", "successor"), stages, expression, (dialect, first, value) => {
    const pipeline = [...first, { "@project": { metadata: { name: "out" }, value } }];
    const options = { dialect, sources: ["A"] };
    try {
      programOf(pipeline, options);
    } catch (error) {
      if (error instanceof PipelineError) return;
      throw error;
    }
    const [whole, masked] = [
      new PipelineTester(pipeline, options).put("A", object),
      new MaskedTester(pipeline, options),
    ];
    masked.put("A", "n", object);
    expect([masked.rows(), masked.tester.errors]).toEqual([whole.rows(), whole.errors]);
    compared += whole.rows().length;
  });

  fc.assert(property, { numRuns: 10 * numRuns, seed });
  expect(compared).toBeGreaterThan(numRuns);
});

test("no row is made from the stub of an object whose newer version fails", () => {
  const pipeline = [
    { "@join": { "@eq": [{ "@add": ["$.A.n", 0] }, "$.B.n"] } },
    { "@project": { metadata: "$.B.metadata", data: "$.A.data" } },
  ];
  const masked = new MaskedTester(pipeline, { sources: ["A", "B"] });
  masked.put("A", "a", named("a", { n: 1, data: "x" }));
  masked.rows();
  masked.put("A", "a", named("a", { n: "bad", data: "x" }));

  masked.put("B", "b", named("b", { n: 1 }));

  expect([masked.rows(), masked.tester.errors]).toEqual([[], [expect.stringContaining("(from A a)")]]);
});
