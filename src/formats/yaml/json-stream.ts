/** The fast path for manifests that are JSON, which kubectl also reads with a JSON parser. */
import { maxFileDepth, maxJsonValues } from "../file-limits.ts";
import { closingQuote, type Json, parseJson } from "../json.ts";
import { positionAt, YamlError, YamlLimitError } from "./errors.ts";
import { kubectlNumber } from "./resolve.ts";

/** Where one object lies in the text, and how many keys are written in it. */
interface Span {
  readonly start: number;
  readonly end: number;
  readonly line: number;
  readonly keys: number;
}

/**
 * The JSON objects at the start of a text, one after another as `jq` prints them, and the offset where they end. It
 * stops before an object that is invalid or has a duplicate key, so that the YAML reader can read it or say what is wrong.
 */
export function readLeadingJson(text: string): { documents: { value: Json; line: number }[]; end: number } {
  const documents: { value: Json; line: number }[] = [];
  let end = 0;
  for (const span of findObjects(text)) {
    let value: Json;
    try {
      value = parseJson(text.slice(span.start, span.end));
    } catch {
      break;
    }
    const keys = normalizeAndCountKeys(value);
    if (Number.isNaN(keys)) throw new YamlError(span.line, 1, "a number in this object is too large");
    if (keys !== span.keys) break;
    documents.push({ value, line: span.line });
    end = span.end;
  }
  return { documents, end };
}

/** Finds the objects and checks the limits, without building any value. */
function findObjects(text: string): Span[] {
  const spans: Span[] = [];
  let [depth, line, values] = [0, 1, 0];
  let open = { start: 0, line, keys: 0 };
  for (let at = 0; at < text.length; at += 1) {
    const character = text.charAt(at);
    if (character === "\n" || (character === "\r" && text[at + 1] !== "\n")) line += 1;
    if (character === " " || character === "\n" || character === "\t" || character === "\r") continue;
    if (depth === 0) {
      if (character !== "{") break;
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
      break;
    }
    if (depth > maxFileDepth)
      throw new YamlLimitError(...positionAt(text, at), `nested more than ${maxFileDepth} deep`);
    if (values > maxJsonValues)
      throw new YamlLimitError(...positionAt(text, at), `over ${maxJsonValues / 1e6} million values; split the file`);
  }
  return spans;
}

/** Rounds the integers past int64 in place, as kubectl does, and counts the keys. Gives NaN if a number is infinite. */
function normalizeAndCountKeys(value: Json | undefined): number {
  if (typeof value === "number") return Number.isFinite(value) ? 0 : Number.NaN;
  if (typeof value !== "object" || value === null) return 0;
  const collection = value as Record<string, Json | undefined>;
  const isArray = Array.isArray(value);
  let keys = 0;
  for (const key of isArray ? value.keys() : Object.keys(value)) {
    const child = collection[key];
    if (typeof child === "bigint") collection[key] = kubectlNumber(child) ?? Number.NaN;
    keys += normalizeAndCountKeys(collection[key]) + (isArray ? 0 : 1);
  }
  return keys;
}
