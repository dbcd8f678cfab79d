/** How Go chooses a style for a string, and where it folds one. */
import { isBreak } from "./cursor.ts";
import { isTimestamp, resolvePlain } from "./resolve.ts";
import { namedEscapes } from "./scan-scalars.ts";

/** Passes text on to `write`, and tracks the column. */
export class LineWriter {
  column = 0;
  readonly #write: (piece: string) => void;

  constructor(write: (piece: string) => void) {
    this.#write = write;
  }

  put(text: string): void {
    this.#write(text);
    this.column += text.length;
  }

  putBreak(character: string): void {
    this.#write(character);
    this.column = 0;
  }

  /** Ends the line unless it is empty, and indents the next. */
  startLine(indent: number): void {
    if (this.column > 0) this.putBreak("\n");
    if (indent > 0) this.put(" ".repeat(indent));
  }
}

const foldAfterColumn = 80;
// Go also escapes every character beyond U+FFFF.
const needsEscape = /[^\n\x20-\x7e\xa0-\ud7ff\ue000-\ufefe\uff00-\ufffd]| [\n\u2028\u2029]/;
const looksLikeSyntax = /^(?:[ #,[\]{}&*!|>'"%@`]|---|\.\.\.|[-?](?: |$))|:(?: |$)| #| $|[\u2028\u2029]/;

export function hasLineBreak(text: string): boolean {
  return /[\r\n\x85\u2028\u2029]/.test(text);
}

/** `indent` is where any further lines start. A key that stands before its colon is never folded. */
export function writeString(writer: LineWriter, text: string, indent: number, mayFold: boolean): void {
  const width = mayFold ? foldAfterColumn : Number.POSITIVE_INFINITY;
  if (needsDoubleQuotes(text)) writeDoubleQuoted(writer, text, indent, width);
  else if (text.includes("\n")) writeLiteral(writer, text, indent);
  else if (!looksLikeSyntax.test(text)) writeWords(writer, text, indent, width);
  else {
    writer.put("'");
    writeWords(writer, text, indent, width, "''");
    writer.put("'");
  }
}

function needsDoubleQuotes(text: string): boolean {
  if (needsEscape.test(text)) return true;
  if (text.includes("\n")) return text.endsWith(" ");
  return /[\u2028\u2029] /.test(text) || resolvePlain(text) !== text || isTimestamp(text) || isSexagesimal(text);
}

/** Such as `1:30`, which other readers take for 90. */
function isSexagesimal(text: string): boolean {
  return /^[-+]?\d[\d_]*(?::[0-5]?\d)+(?:\.[\d_]*)?$/.test(text);
}

function writeWords(writer: LineWriter, text: string, indent: number, width: number, apostrophe = "'"): void {
  for (const { 0: piece, index } of text.matchAll(/ +|[\u2028\u2029']|[^ \u2028\u2029']+/g)) {
    if (isBreak(piece)) writer.putBreak(piece);
    else if (piece === " " && writer.column > width && index > 0 && index < text.length - 1) writer.startLine(indent);
    else {
      if (index > 0 && writer.column === 0) writer.startLine(indent);
      writer.put(piece === "'" ? apostrophe : piece);
    }
  }
}

const escapeLetters = new Map([...namedEscapes].map(([letter, character]) => [character, letter]));

function writeDoubleQuoted(writer: LineWriter, text: string, indent: number, width: number): void {
  // After a leading byte-order mark, Go escapes everything.
  const pieces = text.startsWith("\ufeff")
    ? /(.)/gsu
    : / +|[!#-[\]-~\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd]+|(.)/gsu;
  writer.put('"');
  for (const { 0: piece, 1: special, index } of text.matchAll(pieces)) {
    if (special !== undefined) writer.put(`\\${escapeLetters.get(special) ?? hexEscape(special.codePointAt(0) ?? 0)}`);
    else if (piece.startsWith(" ") && writer.column > width && index > 0 && index < text.length - 1) {
      writer.startLine(indent);
      if (piece.length > 1) writer.put(`\\${piece.slice(1)}`);
    } else writer.put(piece);
  }
  writer.put('"');
}

function hexEscape(code: number): string {
  const [letter, digits] = code <= 0xff ? ["x", 2] : code <= 0xffff ? ["u", 4] : ["U", 8];
  return letter + code.toString(16).toUpperCase().padStart(digits, "0");
}

function writeLiteral(writer: LineWriter, text: string, indent: number): void {
  const margin = text.startsWith(" ") || isBreak(text.charAt(0)) ? "2" : "";
  const keep = text.length === 1 || isBreak(text.charAt(text.length - 2)) ? "+" : "";
  writer.put(`|${margin}${isBreak(text.slice(-1)) ? keep : "-"}`);
  writer.putBreak("\n");
  for (const [piece] of text.matchAll(/[^\n\u2028\u2029]+|./gs)) {
    if (isBreak(piece)) writer.putBreak(piece);
    else {
      writer.startLine(indent);
      writer.put(piece);
    }
  }
}
