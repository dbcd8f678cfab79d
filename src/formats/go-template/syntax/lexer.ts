import type { Budget } from "../core/budget.ts";
import { type Bytes, runeAt } from "../core/bytes.ts";
import { excerpt, Failure, failureAt, type SourceLocation } from "../core/errors.ts";
import { type Fault, fault, shown } from "../core/fault.ts";

export type TokenKind =
  | ("text" | "{{" | "}}" | "end of text")
  | ("word" | "field" | "variable" | "dot" | "number" | "string" | "character")
  | ("(" | ")" | "|" | "," | "=" | ":=");

/** Its `label` is its text. */
export interface Token extends SourceLocation {
  readonly kind: TokenKind;
  readonly followsSpace: boolean;
}

const numeral =
  /[+-]?(?:0x[\da-f_]*(?:\.[\da-f_]*)?(?:p[+-]?[\d_]*)?|0[bo][\d_]*|[\d_]*(?:\.[\d_]*)?(?:e[+-]?[\d_]*)?)/iy;
const treeBytesPerToken = 256;
const asciiName = /\w*/y;
const nameCharacter = /[\p{L}\p{Nd}]/u;

function isBlank(character: string | undefined): boolean {
  return character === " " || character === "\n" || character === "\t" || character === "\r";
}

/** Hands out a template's tokens one at a time. Comments and trimmed space are gone; strings are still quoted. */
export class Lexer {
  readonly #source: Bytes;
  readonly #budget: Budget;
  readonly #ahead: Token[] = [];
  #offset = 0;
  #actionStart: number | undefined;

  constructor(source: Bytes, budget: Budget) {
    this.#source = source;
    this.#budget = budget;
  }

  peek(distance = 0): Token {
    for (;;) {
      const token = this.#ahead[distance];
      if (token !== undefined) return token;
      this.#charge();
      const scanned = this.#actionStart === undefined ? this.#outside() : this.#inside();
      if (scanned !== undefined) this.#ahead.push(scanned);
    }
  }

  next(): Token {
    const token = this.peek();
    this.#ahead.shift();
    return token;
  }

  #charge(): void {
    try {
      this.#budget.step();
      this.#budget.reserveBytes(treeBytesPerToken);
    } catch (error) {
      throw failureAt({ source: this.#source, offset: this.#offset, label: "parsing" }, error);
    }
  }

  #outside(): Token | undefined {
    const source = this.#source;
    const start = this.#offset;
    if (start >= source.length) return this.#token("end of text", start);
    const open = source.indexOf("{{", start);
    if (open < 0) return this.#token("text", source.length);
    const trims = source[open + 2] === "-" && isBlank(source[open + 3]);
    if (open > start) {
      let end = open;
      while (trims && end > start && isBlank(source[end - 1])) end -= 1;
      const text = end > start ? this.#token("text", end) : undefined;
      this.#offset = open;
      return text;
    }
    const content = open + (trims ? 4 : 2);
    if (source.startsWith("/*", content)) return this.#skipComment(content);
    this.#actionStart = open;
    return this.#token("{{", content);
  }

  #skipComment(start: number): undefined {
    const end = this.#source.indexOf("*/", start + 2);
    if (end < 0) throw this.#failure("{{/*", fault`the comment is never closed`);
    if (this.#close(end + 2, false) === undefined) throw this.#failure("{{/*", fault`*/ must be followed by }}`);
    return undefined;
  }

  /** Takes the `}}` or ` -}}` at `offset`, if there is one. */
  #close(offset: number, followsSpace: boolean): Token | undefined {
    const source = this.#source;
    const trims = isBlank(source[offset]) && source.startsWith("-}}", offset + 1);
    if (!trims && !source.startsWith("}}", offset)) return undefined;
    this.#offset = trims ? offset + 2 : offset;
    const token = this.#token("}}", this.#offset + 2, followsSpace);
    while (trims && isBlank(source[this.#offset])) this.#offset += 1;
    this.#actionStart = undefined;
    return token;
  }

  #inside(): Token {
    for (let followsSpace = false; ; followsSpace = true) {
      const close = this.#close(this.#offset, followsSpace);
      if (close !== undefined) return close;
      if (!isBlank(this.#source[this.#offset])) return this.#token(...this.#measure(), followsSpace);
      this.#offset += 1;
    }
  }

  #measure(): [TokenKind, number] {
    const source = this.#source;
    const start = this.#offset;
    const first = source[start];
    switch (first) {
      case undefined:
        throw this.#failure("{{", fault`the action is never closed with }}`, this.#actionStart);
      case "(":
      case ")":
      case "|":
      case ",":
      case "=":
        return [first, start + 1];
      case '"':
      case "`":
        return ["string", this.#endOfQuoted(first)];
      case "'":
        return ["character", this.#endOfQuoted(first)];
      case "$":
        return ["variable", this.#endOfName(start + 1)];
    }
    if (source.startsWith(":=", start)) return [":=", start + 2];
    if (/^(?:[+-]|\.?\d)/.test(source.slice(start, start + 2))) return ["number", this.#endOfNumber()];
    if (first === ".") {
      const end = this.#endOfName(start + 1);
      return [end === start + 1 ? "dot" : "field", end];
    }
    if (this.#skipName(start) > start) return ["word", this.#endOfName(start)];
    throw this.#failure(this.#characterAt(start), fault`unexpected in an action`);
  }

  #endOfQuoted(delimiter: string): number {
    const raw = delimiter === "`";
    for (let offset = this.#offset + 1; offset < this.#source.length; offset += 1) {
      if (this.#source[offset] === delimiter) return offset + 1;
      if (!raw && this.#source[offset] === "\\") offset += 1;
      if (!raw && this.#source[offset] === "\n") break;
    }
    throw this.#failure(delimiter, fault`the quote is never closed`);
  }

  /** Takes in any letters that follow, so that the parser can refuse `12ab` as a whole. */
  #endOfNumber(): number {
    numeral.lastIndex = this.#offset;
    numeral.test(this.#source);
    return this.#skipName(numeral.lastIndex);
  }

  #endOfName(start: number): number {
    const end = this.#skipName(start);
    const next = this.#source[end];
    if (next === undefined || isBlank(next) || ".,|:()".includes(next) || this.#source.startsWith("}}", end))
      return end;
    const name = this.#source.slice(this.#offset, end);
    const hint = name.startsWith(".") && "-/".includes(next) ? '; read such a key with index, as in index . "a-b"' : "";
    throw this.#failure(name, fault`cannot be followed by ${excerpt(this.#characterAt(end))}${shown(hint)}`);
  }

  #skipName(start: number): number {
    for (let offset = start; ; ) {
      asciiName.lastIndex = offset;
      asciiName.test(this.#source);
      offset = asciiName.lastIndex;
      const { rune, size } = runeAt(this.#source, offset);
      if (size === 1 || !nameCharacter.test(String.fromCodePoint(rune))) return offset;
      offset += size;
    }
  }

  #characterAt(offset: number): Bytes {
    return this.#source.slice(offset, offset + runeAt(this.#source, offset).size);
  }

  #token(kind: TokenKind, end: number, followsSpace = false): Token {
    const offset = this.#offset;
    this.#offset = end;
    return { kind, source: this.#source, offset, label: this.#source.slice(offset, end), followsSpace };
  }

  #failure(label: Bytes, why: Fault, offset: number = this.#offset): Failure {
    return new Failure({ source: this.#source, offset, label }, why);
  }
}
