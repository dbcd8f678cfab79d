/** `@regexp`, on an engine that takes linear time and is loaded only for pipelines that use it. */
import type { RE2JS } from "re2js";
import type { Json } from "../../../../../formats/json.ts";
import { compileRegex, loadedRe2, loadRe2, type Re2, RegexCache } from "../../../../../formats/regex.ts";
import { EvaluationError, PipelineError, RowLimitError } from "../../api/errors.ts";
import { charge, chargeText, type EvalContext, type Evaluate } from "../values/context.ts";
import { asText } from "../values/convert.ts";
import { argumentAt, type Call, type Operand, type Operators, operand } from "./define.ts";

/** Must be awaited before the pipeline is compiled. */
export async function loadRegexpIfUsed(pipeline: Json): Promise<void> {
  if (loadedRe2() === undefined && mentionsRegexp(pipeline)) await loadRe2();
}

/** It does not recurse, because the pipeline's depth has not been checked yet. */
function mentionsRegexp(pipeline: Json): boolean {
  const pending: unknown[] = [pipeline];
  while (pending.length > 0) {
    const value = pending.pop();
    if (typeof value !== "object" || value === null) continue;
    if (Object.hasOwn(value, "@regexp")) return true;
    for (const child of Object.values(value)) pending.push(child);
  }
  return false;
}

const maxCompileSteps = 1_000_000;
/** RE2 refuses repeats that multiply to more. */
const maxRepeats = 1000;
const stepsPer = { character: 16, repeatedCharacter: 2, unicodeClass: 2000, foldedWideRange: 100_000 };

/** An upper estimate. A short pattern can be costly: RE2 expands repeats, and folds case one character at a time. */
function compileSteps(pattern: string): number {
  let repeats = 1;
  for (const [, count] of pattern.matchAll(/\{(?:\d+,)?(\d+),?\}/g)) {
    repeats = Math.min(repeats * Math.max(Number(count), 1), maxRepeats);
  }
  const classes = pattern.match(/\\p/gi)?.length ?? 0;
  const wideRanges = /\(\?[msU]*i/.test(pattern) ? (pattern.match(/-(?:\\x\{|[\u0250-\uffff])/g)?.length ?? 0) : 0;
  return (
    pattern.length * (stepsPer.character + repeats * stepsPer.repeatedCharacter) +
    classes * stepsPer.unicodeClass +
    wideRanges * stepsPer.foldedWideRange
  );
}

// RE2's own messages are not shown, because they quote the pattern, which may come from a Secret.
const tooComplex = "the pattern is too large to compile";
const invalid = "the pattern is not valid RE2";

function fixedPattern(re2: Re2, pattern: string, location: string): Operand<RE2JS> {
  if (compileSteps(pattern) > maxCompileSteps) throw new PipelineError(location, tooComplex);
  const regex = compileRegex(re2, pattern);
  if (regex instanceof Error) throw new PipelineError(location, invalid);
  return () => regex;
}

const cache = new RegexCache({ maxPatterns: 64, maxCost: maxCompileSteps });

function cachedPattern(re2: Re2, pattern: string, context: EvalContext, location: string): RE2JS {
  const steps = compileSteps(pattern);
  if (steps > maxCompileSteps) throw new RowLimitError(location, tooComplex);
  // Charged even when cached, so that whether a row fails does not depend on the rows before it.
  charge(context, steps, location);
  const regex = cache.compile(re2, pattern, steps);
  if (regex instanceof Error) throw new EvaluationError(location, invalid);
  return regex;
}

function patternOperand(call: Call): Operand<RE2JS> {
  const re2 = loadedRe2();
  if (re2 === undefined)
    throw new Error("loadRegexpIfUsed() must be awaited before a pipeline with @regexp is compiled");
  const tree = argumentAt(call, 0);
  if (tree.kind === "literal" && typeof tree.value === "string") return fixedPattern(re2, tree.value, tree.location);
  const pattern = operand(call, 0, asText);
  return (row, context) => cachedPattern(re2, pattern(row, context), context, tree.location);
}

const stepsPerSearch = 16;

export const regexp: Operators = {
  "@regexp": {
    arity: [2, 2],
    compile(call): Evaluate {
      const pattern = patternOperand(call);
      const subject = operand(call, 1, asText);
      return (row, context) => {
        const regex = pattern(row, context);
        const text = subject(row, context);
        charge(context, stepsPerSearch, call.location);
        chargeText(context, regex.programSize() * (text.length + 1), call.location);
        return regex.test(text);
      };
    },
  },
};
