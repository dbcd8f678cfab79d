import { FileFault, maxFileDepth, maxJsonValues, tooDeep } from "../file-limits.ts";
import { closingQuote, type Json, parseJson } from "../json.ts";

interface Span {
  readonly start: number;
  readonly end: number;
  readonly line: number;
  readonly keys: number;
}

/**
 * The objects of a text that is JSON objects and nothing else, one after another as `jq` prints them. Any other text
 * gives `undefined`, and so does a repeated key: the YAML reader, slower by far, can name the line of either.
 */
export function jsonDocuments(text: string): { value: Json; line: number }[] | undefined {
  const spans = spansOf(text);
  if (spans === undefined) return undefined;
  const documents: { value: Json; line: number }[] = [];
  for (const { start, end, line, keys } of spans) {
    let value: Json;
    try {
      value = parseJson(text.slice(start, end));
    } catch {
      return undefined;
    }
    if (keysIn(value) !== keys) return undefined;
    documents.push({ value, line });
  }
  return documents;
}

/** Finds the objects and holds them to the limits, without building any. */
function spansOf(text: string): Span[] | undefined {
  const spans: Span[] = [];
  let [depth, line, values] = [0, 1, 0];
  let open = { start: 0, line, keys: 0 };
  for (let at = 0; at < text.length; at += 1) {
    const character = text.charAt(at);
    if (character === "\n") line += 1;
    if (character === " " || character === "\n" || character === "\t") continue;
    if (depth === 0) {
      if (character !== "{") return undefined;
      open = { start: at, line, keys: 0 };
    }
    if (character === '"') at = closingQuote(text, at);
    else if (character === ":") open.keys += 1;
    else if (character === ",") values += 1;
    else if (character === "{" || character === "[") {
      depth += 1;
      values += 1;
    } else if (character === "}" || character === "]") {
      depth -= 1;
      if (depth === 0) spans.push({ ...open, end: at + 1 });
    } else if (character === "'" || character === "#") {
      // In YAML these hide brackets, which must not count towards a limit.
      return undefined;
    }
    if (depth > maxFileDepth) throw new FileFault(line, tooDeep);
    if (values > maxJsonValues) throw new FileFault(line, `over ${maxJsonValues / 1e6} million values; split the file`);
  }
  return depth === 0 ? spans : undefined;
}

function keysIn(value: Json | undefined): number {
  if (typeof value !== "object" || value === null) return 0;
  const children: (Json | undefined)[] = Object.values(value);
  return children.reduce<number>((sum, child) => sum + keysIn(child), Array.isArray(value) ? 0 : children.length);
}
