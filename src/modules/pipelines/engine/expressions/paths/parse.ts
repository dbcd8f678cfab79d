/** Parses a JSONPath such as `$.spec.ports[?(@.name == 'http')]` into steps. */
import { type Json, parseJson } from "../../../../../formats/json.ts";
import type { Comparison, Filter, FilterOperand, Member, Path, Step } from "../syntax/tree.ts";
import { maxDataDepth } from "../values/context.ts";
import { PathScanner } from "./scanner.ts";

const name = /[^\s.[\]()'"=!<>&|,*]+/y;
const integer = /-?\d+/y;
const scalar = /true|false|null|-?(?:0|[1-9]\d{0,99})(?:\.\d+)?(?:[eE][+-]?\d{1,2})?/y;
const comparisons: readonly Comparison[] = ["==", "!=", "<=", ">=", "<", ">", "in"];
const maxFilterDepth = 32;

/** `hint` says how to write the text if it was not meant as a path. Throws `PipelineError`. */
export function parsePath(text: string, location: string, hint = "use @literal for text that starts with $"): Path {
  const scanner = new PathScanner(text, location);
  const root = scanner.take("$$") ? "$$" : "$";
  if (root === "$" && !scanner.take("$")) throw scanner.error("expected $");
  if (text === `${root}.`) return { kind: "path", location, root, steps: [] };
  const steps = parseSteps(scanner, 0);
  if (!scanner.isDone) throw scanner.error(`expected . or [ (${hint})`);
  return { kind: "path", location, root, steps };
}

function parseSteps(scanner: PathScanner, depth: number): Step[] {
  const steps: Step[] = [];
  while (scanner.sees(".") || scanner.sees("[")) {
    if (scanner.take("..")) steps.push({ kind: "descend" });
    else scanner.take(".");
    steps.push(scanner.take("[") ? parseBracket(scanner, depth) : parseName(scanner));
    if (steps.length > maxDataDepth) throw scanner.error(`more than ${maxDataDepth} steps`);
  }
  return steps;
}

function parseName(scanner: PathScanner): Step {
  if (scanner.take("*")) return { kind: "wildcard" };
  const key = scanner.match(name);
  if (key === undefined) throw scanner.error("expected a key");
  return { kind: "key", key };
}

function parseBracket(scanner: PathScanner, depth: number): Step {
  const step = parseSelection(scanner.skipSpaces(), depth);
  scanner.expect("]");
  return step;
}

function parseSelection(scanner: PathScanner, depth: number): Step {
  if (scanner.take("*")) return { kind: "wildcard" };
  if (scanner.take("?")) return { kind: "filter", test: parseOr(scanner, depth + 1) };
  if (scanner.take(":")) return parseSlice(scanner, undefined);
  const first = parseMember(scanner);
  if (first.kind === "index" && scanner.skipSpaces().take(":")) return parseSlice(scanner, first.index);
  const members = [first];
  while (scanner.skipSpaces().take(",")) members.push(parseMember(scanner));
  return members.length === 1 ? first : { kind: "union", members };
}

function parseMember(scanner: PathScanner): Member {
  const key = scanner.skipSpaces().quoted();
  if (key !== undefined) return { kind: "key", key };
  const index = parseInteger(scanner);
  if (index === undefined) throw scanner.error("expected an index or a key in quotes");
  return { kind: "index", index };
}

function parseInteger(scanner: PathScanner): number | undefined {
  const digits = scanner.skipSpaces().match(integer);
  if (digits === undefined) return undefined;
  if (!Number.isSafeInteger(Number(digits))) throw scanner.error("too large an index");
  return Number(digits);
}

function parseSlice(scanner: PathScanner, start: number | undefined): Step {
  const end = parseInteger(scanner);
  const stride = (scanner.skipSpaces().take(":") ? parseInteger(scanner) : undefined) ?? 1;
  if (stride === 0) throw scanner.error("a slice with a step of 0");
  return { kind: "slice", start, end, stride };
}

function parseOr(scanner: PathScanner, depth: number): Filter {
  const first = parseAnd(scanner, depth);
  const tests = [first];
  while (scanner.skipSpaces().take("||")) tests.push(parseAnd(scanner, depth));
  return tests.length === 1 ? first : { kind: "or", tests };
}

function parseAnd(scanner: PathScanner, depth: number): Filter {
  const first = parseTest(scanner, depth);
  const tests = [first];
  while (scanner.skipSpaces().take("&&")) tests.push(parseTest(scanner, depth));
  return tests.length === 1 ? first : { kind: "and", tests };
}

function parseTest(scanner: PathScanner, depth: number): Filter {
  if (depth > maxFilterDepth) throw scanner.error(`a filter nested more than ${maxFilterDepth} deep`);
  if (scanner.skipSpaces().take("!")) return { kind: "not", test: parseTest(scanner, depth + 1) };
  if (scanner.take("(")) {
    const test = parseOr(scanner, depth + 1);
    scanner.expect(")");
    return test;
  }
  const left = parseOperand(scanner, depth);
  scanner.skipSpaces();
  const is = comparisons.find((token) => scanner.take(token));
  return is === undefined ? left : { kind: "compare", is, left, right: parseOperand(scanner, depth) };
}

function parseOperand(scanner: PathScanner, depth: number): FilterOperand {
  scanner.skipSpaces();
  for (const root of ["@", "$"] as const) {
    if (scanner.take(root)) return { kind: "read", root, steps: parseSteps(scanner, depth) };
  }
  if (!scanner.take("[")) return { kind: "constant", value: parseScalar(scanner) };
  const value: Json[] = [];
  if (!scanner.skipSpaces().sees("]")) {
    do value.push(parseScalar(scanner));
    while (scanner.skipSpaces().take(","));
  }
  scanner.expect("]");
  return { kind: "constant", value };
}

function parseScalar(scanner: PathScanner): Json {
  const text = scanner.skipSpaces().quoted();
  if (text !== undefined) return text;
  const token = scanner.match(scalar);
  if (token === undefined) throw scanner.error("expected @, $, a string in quotes, a number, true, false or null");
  return parseJson(token);
}
