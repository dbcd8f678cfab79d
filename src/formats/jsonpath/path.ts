import type { Json } from "../json.ts";
import { evaluate } from "./evaluate.ts";
import { parsePath } from "./parse.ts";

export { JsonPathError } from "./errors.ts";

export interface JsonPath {
  /**
   * The matches in order, with map keys visited sorted. A missing key or an index out of range gives none. Throws
   * `JsonPathError` where kubectl finds the wrong type, as when indexing a map or comparing a string with a number.
   */
  matches(value: Json): Json[];
}

/**
 * Reads kubectl's JSONPath, without the braces. Throws `JsonPathError`.
 *
 * @example parseJsonPath('.spec.ports[?(@.name=="https")].port').matches(service) // [443]
 */
export function parseJsonPath(text: string): JsonPath {
  const steps = parsePath(text);
  return { matches: (value) => evaluate(steps, value) };
}
