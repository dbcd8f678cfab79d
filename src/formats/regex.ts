/** Compiles RE2 patterns, which have Go's syntax and match in linear time. Importing this file does not load RE2. */
import type { RE2JS } from "re2js";

/** The `RE2JS` class, from `loadRe2` or from a static import of `re2js`. */
export type Re2 = typeof RE2JS;

let loaded: Re2 | undefined;

export async function loadRe2(): Promise<Re2> {
  loaded ??= (await import("re2js")).RE2JS;
  return loaded;
}

/** Undefined until `loadRe2` has resolved. */
export function loadedRe2(): Re2 | undefined {
  return loaded;
}

/** Returns the error of an invalid pattern instead of throwing it. The error's message quotes the pattern. */
export function compileRegex(re2: Re2, pattern: string): RE2JS | Error {
  try {
    return re2.compile(pattern);
  } catch (error) {
    return error instanceof Error ? error : new Error(String(error));
  }
}

export interface RegexCacheLimits {
  readonly maxPatterns?: number;
  /** The most that the costs given to `compile` may add up to. */
  readonly maxCost?: number;
}

/** Keeps the results of `compileRegex`. Patterns come from users, so the cache is emptied whenever it is full. */
export class RegexCache {
  readonly #results = new Map<string, RE2JS | Error>();
  readonly #maxPatterns: number;
  readonly #maxCost: number;
  #cost = 0;

  constructor({ maxPatterns = 1000, maxCost = Infinity }: RegexCacheLimits = {}) {
    this.#maxPatterns = maxPatterns;
    this.#maxCost = maxCost;
  }

  /** The cached result, without compiling. */
  get(pattern: string): RE2JS | Error | undefined {
    return this.#results.get(pattern);
  }

  /** Compiles the pattern unless it is cached. `cost` is the caller's estimate of its compiled size. */
  compile(re2: Re2, pattern: string, cost = 0): RE2JS | Error {
    const cached = this.#results.get(pattern);
    if (cached !== undefined) return cached;
    const result = compileRegex(re2, pattern);
    if (this.#results.size >= this.#maxPatterns || this.#cost + cost > this.#maxCost) {
      this.#results.clear();
      this.#cost = 0;
    }
    this.#results.set(pattern, result);
    this.#cost += cost;
    return result;
  }
}
