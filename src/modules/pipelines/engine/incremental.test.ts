import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzzing } from "../../../../test/support/common/fuzzing.ts";
import { PipelineTester } from "../../../../test/support/pipelines/dataflows.ts";
import { NaivePipeline } from "../../../../test/support/pipelines/naive-pipeline.ts";
import {
  batch,
  branches,
  pick,
  pipelineOf,
  sources,
  specAfter,
} from "../../../../test/support/pipelines/pipeline-inputs.ts";
import { canonicalJson, type JsonObject } from "../../../formats/json.ts";

const { numRuns, seed } = fuzzing(700);

test("whatever the pipeline, events and batches, the changes add up to a full evaluation", {
  timeout: 30_000 + 50 * numRuns,
}, () => {
  const seen = { compared: 0, recovered: 0 };
  const history = fc.array(batch, { minLength: 6, maxLength: 12 });

  const property = fc.property(pick("classic", "successor"), branches, history, (dialect, branchSpecs, batches) => {
    const tester = new PipelineTester(pipelineOf(branchSpecs), { dialect, sources });
    const objects = new Map(sources.map((source) => [source, new Map<string, JsonObject>()]));
    let failed = false;

    for (const { events, tick } of batches) {
      for (const { source, name, change } of events) {
        const old = objects.get(source)?.get(name)?.spec as JsonObject | undefined;
        const next = specAfter(change, old);
        if (next === undefined) {
          objects.get(source)?.delete(name);
          tester.remove(source, name);
        } else {
          const object = { metadata: { name }, spec: next };
          objects.get(source)?.set(name, object);
          tester.put(source, object);
        }
      }
      if (tick) {
        tester.nowMs += 5000;
        tester.dataflow.refresh();
      }
      const actual = tester.rows();
      const naive = new NaivePipeline(dialect, tester.nowMs);
      const expected = naive.rows(branchSpecs, objects);
      if (tester.errors.length > 0) {
        // Failing rows keep outputs that a full evaluation cannot know.
        expect(naive.rowErrors.inJoins + naive.rowErrors.elsewhere, tester.errors[0]).toBeGreaterThan(0);
        failed = true;
        continue;
      }
      expect(naive.rowErrors.elsewhere).toBe(0);
      expect(actual.map(canonicalJson).sort()).toEqual(expected.map(canonicalJson).sort());
      if (expected.length > 0) seen.compared += 1;
      if (expected.length > 0 && failed) seen.recovered += 1;
    }

    for (const [source, left] of objects) tester.remove(source, ...left.keys());
    expect([tester.rows(), tester.errors, tester.dataflow.counts.rows, tester.budget.usedBytes]).toEqual([
      [],
      [],
      0,
      0,
    ]);
  });

  fc.assert(property, { numRuns, seed });
  expect(seen.compared).toBeGreaterThan(2 * numRuns);
  expect(seen.recovered).toBeGreaterThan(numRuns / 50);
});
