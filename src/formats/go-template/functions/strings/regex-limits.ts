/** Runs RE2 patterns within a render's budget. */

import { createContext, Script } from "node:vm";
import type { RE2JS, RE2JSSyntaxException } from "re2js";
import { loadedRe2, loadRe2, type Re2, RegexCache } from "../../../regex.ts";
import { type Budget, LimitFault } from "../../core/budget.ts";
import { type Bytes, decodeUtf8, isValidUtf8 } from "../../core/bytes.ts";
import { Fault, fault, shown } from "../../core/fault.ts";

const maxPatternBytes = 16 * 1024;
const maxInstructions = 100_000;
const maxCachedPatterns = 16;
/** Instructions times bytes. Less than this takes some tens of milliseconds at worst. */
const maxWorkWithoutDeadline = 1_000_000;

/** Kept for one render only: a pattern may come from a Secret, and one that was interrupted is not fit for use. */
const caches = new WeakMap<Budget, RegexCache>();

export interface Search {
  readonly pattern: Bytes;
  readonly text: Bytes;
  /** Finding every match can take quadratic time, as each search may read to the end. */
  readonly repeats: boolean;
}

/** Gives `use` the compiled pattern, or the reason that it is invalid. Returns a promise only while RE2 is not loaded. */
export function withPattern<T>(search: Search, budget: Budget, use: (regex: RE2JS | Fault) => T): T | Promise<T> {
  const re2 = loadedRe2();
  if (re2 === undefined) return loadRe2().then(() => withPattern(search, budget, use));
  const regex = compile(re2, search.pattern, budget);
  if (regex instanceof Fault) return use(regex);
  const work = regex.programSize() * search.text.length ** (search.repeats ? 2 : 1);
  return work < maxWorkWithoutDeadline ? use(regex) : withDeadline(budget, () => use(regex));
}

function compile(re2: Re2, pattern: Bytes, budget: Budget): RE2JS | Fault {
  if (pattern.length > maxPatternBytes) throw new LimitFault(maxPatternBytes, "bytes in a pattern");
  if (!isValidUtf8(pattern)) return fault`the pattern ${pattern} is not valid UTF-8`;
  const cache = caches.get(budget) ?? new RegexCache({ maxPatterns: maxCachedPatterns });
  caches.set(budget, cache);
  const text = decodeUtf8(pattern);
  const result = cache.get(text) ?? compileWithinLimits(pattern, budget, () => cache.compile(re2, text));
  if (!(result instanceof Error)) return result;
  if (result.name !== "RE2JSSyntaxException") throw result;
  return fault`the pattern ${pattern} is not valid RE2: ${shown((result as RE2JSSyntaxException).error)}`;
}

function compileWithinLimits<T>(pattern: Bytes, budget: Budget, run: () => T): T {
  const size = expandedSize(pattern);
  if (size > maxInstructions)
    throw new LimitFault(maxInstructions, "elements in a pattern with its repeats written out");
  // Folding the case of a wide class is slow, however short the pattern.
  return size > 256 || pattern.includes("(?") ? withDeadline(budget, run) : run();
}

const element =
  /\\Q.*?(?:\\E|$)|\\[pPx]\{\^?\w*\}|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*(?:\]|\\?$)|\{(?:\d+,)?(\d+),?\}|./gs;

/** About how many instructions a pattern compiles to, known before they are allocated. */
function expandedSize(pattern: Bytes): number {
  const outer: number[] = [];
  let size = 0;
  let last = 0;
  for (const [token, count] of pattern.matchAll(element)) {
    if (token === "(") {
      outer.push(size);
      size = 0;
    } else if (token === ")") {
      last = size + 2;
      size = (outer.pop() ?? 0) + last;
    } else if (count !== undefined) {
      // RE2 itself refuses a count above 1000.
      size += Number(count) > 1000 ? 0 : last * Number(count);
    } else {
      last = token.startsWith("\\Q") ? token.length : 1;
      size += last;
    }
  }
  return outer.reduce((sum, part) => sum + part, size);
}

let watchdog: { readonly script: Script; readonly context: { work?: (() => unknown) | undefined } } | undefined;

/** RE2 cannot check a deadline, so the search runs under a `vm` timeout. The only script is the fixed call `work()`. */
function withDeadline<T>(budget: Budget, work: () => T): T {
  budget.checkTime();
  const { computeMs } = budget.limits;
  watchdog ??= { script: new Script("work()"), context: createContext({}) };
  watchdog.context.work = work;
  try {
    const timeout = Math.min(Math.max(Math.ceil(computeMs), 1), 2 ** 31 - 1);
    return watchdog.script.runInContext(watchdog.context, { timeout }) as T;
  } catch (error) {
    const timedOut = (error as { code?: unknown }).code === "ERR_SCRIPT_EXECUTION_TIMEOUT";
    throw timedOut ? new LimitFault(computeMs, "ms of computing") : error;
  } finally {
    watchdog.context.work = undefined;
  }
}
