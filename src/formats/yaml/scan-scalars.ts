/** The text of a scalar in each of YAML's styles. `indent` is the column of the enclosing block collection, or -1. */
import { type Cursor, isBlank, isBreak, isSpaceOrEnd } from "./cursor.ts";

export function startsPlain(cursor: Cursor, inFlow: boolean): boolean {
  const first = cursor.peek();
  if (first === "-") return !isSpaceOrEnd(cursor.peek(1));
  if (first === "?" || first === ":") return !inFlow && !isSpaceOrEnd(cursor.peek(1));
  return !isSpaceOrEnd(first) && !",[]{}#&*!|>'\"%@`".includes(first);
}

/** Also steps over the white space that follows. */
export function scanPlain(cursor: Cursor, indent: number, inFlow: boolean): string {
  let text = "";
  let gap = "";
  for (;;) {
    const start = cursor.offset;
    while (!endsWord(cursor, inFlow)) cursor.advance();
    if (cursor.offset === start) return text;
    text += gap + cursor.text.slice(start, cursor.offset);
    gap = scanFoldedSpace(cursor, indent);
    if (cursor.peek() === "#" || cursor.atDocumentBoundary() || (!inFlow && cursor.column <= indent)) return text;
  }
}

function endsWord(cursor: Cursor, inFlow: boolean): boolean {
  const character = cursor.peek();
  if (character === ":") return isSpaceOrEnd(cursor.peek(1));
  return isSpaceOrEnd(character) || (inFlow && ",?[]{}".includes(character));
}

/** What the white space here stands for: itself within a line, a space for one line break, else one break fewer. */
function scanFoldedSpace(cursor: Cursor, indent: number): string {
  const start = cursor.offset;
  while (isBlank(cursor.peek())) cursor.offset += 1;
  if (!isBreak(cursor.peek())) return cursor.text.slice(start, cursor.offset);
  const first = cursor.takeBreak();
  return fold(first, scanEmptyLines(cursor, indent));
}

function fold(firstBreak: string, laterBreaks: string): string {
  return firstBreak === "\n" ? laterBreaks || " " : firstBreak + laterBreaks;
}

function scanEmptyLines(cursor: Cursor, indent: number): string {
  let breaks = "";
  for (;;) {
    if (cursor.peek() === "\t" && cursor.column <= indent) cursor.fail("a tab cannot indent; use spaces");
    if (isBlank(cursor.peek())) cursor.offset += 1;
    else if (isBreak(cursor.peek())) breaks += cursor.takeBreak();
    else return breaks;
  }
}

/** Unlike YAML 1.2, Go lets the later lines of a quoted scalar start in any column. */
export function scanQuoted(cursor: Cursor): string {
  const start = cursor.offset;
  const quote = cursor.peek();
  // Most quoted scalars have no escape and no line break.
  const simple = cursor.take(quote === '"' ? /"[^"\\\n\u2028\u2029]*"/y : /'[^'\n\u2028\u2029]*'(?!')/y);
  if (simple !== "") return simple.slice(1, -1);
  const word = quote === '"' ? /[^"\\ \t\n\u2028\u2029]*/y : /[^' \t\n\u2028\u2029]*/y;
  const pieces: string[] = [];
  cursor.advance();
  for (;;) {
    if (cursor.atDocumentBoundary()) cursor.fail("this quote is never closed", start);
    pieces.push(cursor.take(word));
    const character = cursor.peek();
    if (character === "\\") pieces.push(scanEscape(cursor));
    else if (character !== quote) pieces.push(scanFoldedSpace(cursor, -1));
    else {
      cursor.advance();
      if (quote === '"' || cursor.peek() !== "'") return pieces.join("");
      cursor.advance();
      pieces.push("'");
    }
  }
}

/** The letter after a backslash, and the character that the pair stands for. */
export const namedEscapes: ReadonlyMap<string, string> = new Map(
  [...'0abtnvfre"\\N_LP'].map((letter, index) => [
    letter,
    '\0\x07\b\t\n\v\f\r\x1b"\\\x85\xa0\u2028\u2029'.charAt(index),
  ]),
);

// Go refuses `\/` and surrogate pairs. They are read here because they are valid JSON.
function scanEscape(cursor: Cursor): string {
  const start = cursor.offset;
  cursor.advance();
  if (cursor.takeBreak() !== "") return scanEmptyLines(cursor, -1);
  const named = namedEscapes.get(cursor.peek());
  if (named !== undefined) {
    cursor.advance();
    return named;
  }
  const itself = cursor.take(/[ \t'/]/y);
  if (itself !== "") return itself;
  const pair = cursor.take(/u[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}/y);
  if (pair !== "") return JSON.parse(`"\\${pair}"`) as string;
  const code = Number.parseInt(cursor.take(/x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}/y).slice(1), 16);
  if (code < 0xd800 || (code > 0xdfff && code <= 0x10ffff)) return String.fromCodePoint(code);
  return cursor.fail("unknown escape in double quotes; double the backslash or use single quotes", start);
}

/** A scalar that starts with `|` or `>`. */
export function scanBlockScalar(cursor: Cursor, indent: number): string {
  const header = cursor.take(/[|>](?:[+-][1-9]?|[1-9][+-]?)?/y);
  cursor.take(/[ \t]*/y);
  if (cursor.peek() === "#") cursor.takeRestOfLine();
  if (cursor.takeBreak() === "" && cursor.peek() !== "")
    cursor.fail("the text of a block scalar starts on the next line");

  const stated = Number(/\d/.exec(header)?.[0] ?? 0);
  const opening = scanIndentation(cursor, stated > 0 ? Math.max(indent, 0) + stated : Number.POSITIVE_INFINITY);
  const margin = stated > 0 ? Math.max(indent, 0) + stated : Math.max(opening.widest, indent + 1, 1);
  // Joined at the end, because a string that is built with += keeps all of its pieces in memory.
  const pieces: string[] = [];
  let lineBreak = "";
  let emptyLines = opening.breaks;
  let previousFolds = false;
  while (cursor.column === margin && cursor.peek() !== "") {
    const folds = header.startsWith(">") && !isBlank(cursor.peek());
    pieces.push(folds && previousFolds ? fold(lineBreak, emptyLines) : lineBreak + emptyLines, cursor.takeRestOfLine());
    previousFolds = folds;
    lineBreak = cursor.takeBreak();
    emptyLines = scanIndentation(cursor, margin).breaks;
  }
  if (!header.includes("-")) pieces.push(lineBreak);
  if (header.includes("+")) pieces.push(emptyLines);
  return pieces.join("");
}

/** Steps over empty lines and up to `margin` spaces of the next line that has more. */
function scanIndentation(cursor: Cursor, margin: number): { breaks: string; widest: number } {
  let breaks = "";
  let widest = 0;
  for (;;) {
    while (cursor.column < margin && cursor.peek() === " ") cursor.offset += 1;
    widest = Math.max(widest, cursor.column);
    if (cursor.column < margin && cursor.peek() === "\t") cursor.fail("a tab cannot indent; use spaces");
    if (!isBreak(cursor.peek())) return { breaks, widest };
    breaks += cursor.takeBreak();
  }
}
