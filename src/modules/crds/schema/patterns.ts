/** The RE2 patterns of schemas and of CEL rules. */
import { RE2JS } from "re2js";
import { RegexCache } from "../../../formats/regex.ts";

const cache = new RegexCache();

/** Returns the error if the pattern is invalid. */
export function compilePattern(pattern: string): RE2JS | Error {
  return cache.compile(RE2JS, pattern);
}
