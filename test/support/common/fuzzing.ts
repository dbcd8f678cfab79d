import { runInNewContext } from "node:vm";
import fc from "fast-check";

/** A fixed seed, so that a run cannot flake. `KEELSON_RUNS` can only lengthen it. */
export function fuzzing(numRuns = 100): { seed: number; numRuns: number } {
  const { KEELSON_SEED = 1, KEELSON_RUNS = 0 } = process.env;
  return { seed: Number(KEELSON_SEED), numRuns: Math.max(numRuns, Number(KEELSON_RUNS)) };
}

/** A test's own timeout cannot interrupt a loop or a regular expression; this can. */
export function interruptibly(timeoutMs: number, run: () => void): void {
  runInNewContext("run()", { run }, { timeout: timeoutMs });
}

const hostile = ["__proto__", "constructor", "toString", "\0", "\ud800", "😀", "\r", "\n", " ", "\\", "1e999", "-0"];

function tokensOf(sample: string): string[] {
  return sample.match(/\w+|./gs) ?? [];
}

/** Generates valid samples with a few tokens removed, replaced or added, and random sequences of their tokens. */
export function damaged(samples: readonly string[]): fc.Arbitrary<string> {
  const token = fc.oneof(
    { weight: 6, arbitrary: fc.constantFrom(...new Set(samples.flatMap(tokensOf))) },
    { weight: 2, arbitrary: fc.constantFrom(...hostile, "9".repeat(20)) },
    fc.string({ unit: "binary", maxLength: 2 }),
  );
  const edits = fc.array(fc.tuple(fc.nat(999), fc.nat(2), fc.array(token, { maxLength: 2 })), { maxLength: 3 });
  const edited = fc.tuple(fc.constantFrom(...samples), edits).map(([sample, all]) => {
    const tokens = tokensOf(sample);
    for (const [at, cut, added] of all) tokens.splice(at % (tokens.length + 1), cut, ...added);
    return tokens;
  });
  return fc.oneof({ weight: 4, arbitrary: edited }, fc.array(token)).map((tokens) => tokens.join(""));
}

export interface Stretch {
  readonly head: string;
  readonly unit: string;
  readonly tail: string;
}

/** A short part of a sample to repeat in place, which is what makes a parser recurse or a pattern backtrack. */
export function stretches(samples: readonly string[]): fc.Arbitrary<Stretch> {
  const ending = fc.constantFrom(undefined, "", "\0!");
  return fc
    .tuple(fc.constantFrom(...samples), fc.noBias(fc.nat(999)), fc.integer({ min: 1, max: 4 }), ending)
    .map(([sample, position, length, tail]) => {
      const at = position % sample.length;
      return { head: sample.slice(0, at), unit: sample.slice(at, at + length), tail: tail ?? sample.slice(at) };
    });
}
