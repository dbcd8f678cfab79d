/** Parses kubectl's JSONPath into steps. */
import { JsonPathError } from "./errors.ts";
import { closingQuote, parseLiteral, type Scalar } from "./literal.ts";

const operators = ["==", "!=", "<", "<=", ">", ">="] as const;
export type Operator = (typeof operators)[number];
export type Operand = { readonly steps: readonly Step[] } | { readonly literal: Scalar };

export interface Slice {
  readonly start: number;
  /** `next` is the item after `start`: a plain index. */
  readonly end: number | "next" | undefined;
  readonly stride: number;
}

export type Step = { readonly offset: number } & (
  | { readonly take: "field"; readonly name: string }
  | { readonly take: "children" | "descendants" }
  | ({ readonly take: "slice" } & Slice)
  | { readonly take: "union"; readonly branches: readonly (readonly Step[])[] }
  | { readonly take: "having"; readonly operand: Operand }
  | { readonly take: "where"; readonly left: Operand; readonly operator: Operator; readonly right: Operand }
);

const fieldName = /(?:\\.|[^\\ \t\r\n.,[\]$@{}])*/sy;
const maxLength = 10_000;

export function parsePath(text: string): Step[] {
  if (text.length > maxLength) throw new JsonPathError(maxLength, "the path is too long");
  return parseSteps(text, 0, false);
}

/** `base` is where `text` starts in the whole path, which errors refer to. */
function parseSteps(text: string, base: number, nested: boolean): Step[] {
  const steps: Step[] = [];
  let at = 0;
  const field = (): void => {
    fieldName.lastIndex = at;
    const name = fieldName.exec(text)?.[0] ?? "";
    const offset = base + at;
    steps.push(
      name === "*" ? { offset, take: "children" } : { offset, take: "field", name: name.replaceAll("\\", "") },
    );
    at += name.length;
  };
  while (at < text.length) {
    const offset = base + at;
    const character = text.charAt(at);
    if (" $@".includes(character)) at += 1;
    else if (text.startsWith("..", at)) {
      if (steps.at(-1)?.take === "descendants") throw new JsonPathError(offset, ".. cannot follow ..");
      steps.push({ offset, take: "descendants" });
      at += 2;
      if (/^[_\p{L}\p{Nd}]/u.test(text.slice(at, at + 2))) field();
    } else if (character === ".") {
      at += 1;
      field();
    } else if (text.startsWith("[?(", at)) {
      if (nested) throw new JsonPathError(offset, "filters cannot be nested");
      const end = filterEnd(text, at, base);
      steps.push(parseFilter(text.slice(at + 3, end), offset + 3));
      at = end + 2;
    } else if (character === "[") {
      const end = text.indexOf("]", at);
      if (end < 0) throw new JsonPathError(offset, "[ is not closed");
      steps.push(...parseBrackets(text.slice(at + 1, end), offset + 1));
      at = end + 1;
    } else throw new JsonPathError(offset, adviceFor(character, nested));
  }
  return steps;
}

function adviceFor(character: string, nested: boolean): string {
  if (character === "{" || character === "}") return "write the path without braces";
  if (character === "&" || character === "|") return "a filter holds a single comparison";
  return nested ? "expected . or [; put text in quotes" : "expected . or [, as in .metadata.name";
}

function parseBrackets(text: string, offset: number): Step[] {
  if (!text.includes(",")) return parseSubscript(text, offset);
  let next = offset;
  const branches = text.split(",").map((part) => {
    const [trimmed, start] = trimSpaces(part, next);
    next += part.length + 1;
    return parseSubscript(trimmed, start);
  });
  return [{ offset, take: "union", branches }];
}

function parseSubscript(text: string, offset: number): Step[] {
  // A quoted key is read as if it followed a dot, which is why its own dots need a backslash.
  if (/^'[^']*'$/.test(text)) return parseSteps(`.${text.slice(1, -1)}`, offset, true);
  const parts = text === "*" ? ["", ""] : text.split(":");
  if (parts.length > 3 || !parts.every((part) => /^(?:-?\d{1,18})?$/.test(part))) {
    throw new JsonPathError(offset, "expected an index, a slice, * or a key in single quotes");
  }
  const [start = 0, end, stride = 1] = parts.map((part) => (part === "" ? undefined : Number(part)));
  if (stride <= 0) throw new JsonPathError(offset, "the step of a slice must be positive");
  return [{ offset, take: "slice", start, end: parts.length === 1 ? "next" : end, stride }];
}

/** The offset of the `)]` that ends the filter at `start`. */
function filterEnd(text: string, start: number, base: number): number {
  for (let at = start; at >= 0 && at < text.length; at += 1) {
    if (text[at] === '"' || text[at] === "'") at = closingQuote(text, at);
    if (at < 0 || text[at] === "\n") break;
    if (text[at] !== ")") continue;
    if (text[at + 1] === "]") return at;
    throw new JsonPathError(base + at + 1, "expected ] after the filter");
  }
  throw new JsonPathError(base + start, "the filter is not closed");
}

function parseFilter(text: string, offset: number): Step {
  const found = /[!<>=]+/.exec(text);
  if (found === null) return { offset, take: "having", operand: parseOperand(text, offset) };
  const operator = operators.find((known) => known === found[0]);
  if (operator === undefined) throw new JsonPathError(offset + found.index, `expected one of ${operators.join(" ")}`);
  const after = found.index + operator.length;
  const left = parseOperand(text.slice(0, found.index), offset);
  return { offset, take: "where", left, operator, right: parseOperand(text.slice(after), offset + after) };
}

function parseOperand(padded: string, base: number): Operand {
  const [text, offset] = trimSpaces(padded, base);
  if (text === "") throw new JsonPathError(base, "expected a path or a value");
  const literal = parseLiteral(text, offset);
  return literal === undefined ? { steps: parseSteps(text, offset, true) } : { literal };
}

function trimSpaces(text: string, offset: number): [text: string, offset: number] {
  let [start, end] = [0, text.length];
  while (text[start] === " ") start += 1;
  while (end > start && text[end - 1] === " ") end -= 1;
  return [text.slice(start, end), offset + start];
}
