import { positionAt, YamlError, YamlLimitError } from "./errors.ts";

/** YAML 1.1 also ends a line at the Unicode line and paragraph separators. */
export function isBreak(character: string): boolean {
  return character === "\n" || character === "\u2028" || character === "\u2029";
}

export function isBlank(character: string): boolean {
  return character === " " || character === "\t";
}

/** White space, or the empty string that stands for the end of the text. */
export function isSpaceOrEnd(character: string): boolean {
  return isBlank(character) || isBreak(character) || character === "";
}

export interface Mark {
  readonly offset: number;
  readonly lineOffset: number;
  readonly startsLine: boolean;
}

/** A position in YAML text, which the grammar moves forward as it reads. Every line end is LF in `text`. */
export class Cursor {
  readonly text: string;
  offset = 0;
  lineOffset = 0;
  /** Whether only white space precedes the cursor on its line. */
  startsLine = true;

  constructor(text: string) {
    this.text = text.replace(/^\ufeff/, "").replace(/\r\n?|\x85/g, "\n");
  }

  get column(): number {
    return this.offset - this.lineOffset;
  }

  peek(ahead = 0): string {
    return this.text.charAt(this.offset + ahead);
  }

  advance(count = 1): void {
    this.offset += count;
    this.startsLine = false;
  }

  /** Steps over what a sticky pattern matches here, which must not span lines. */
  take(pattern: RegExp): string {
    pattern.lastIndex = this.offset;
    if (!pattern.test(this.text) || pattern.lastIndex === this.offset) return "";
    const taken = this.text.slice(this.offset, pattern.lastIndex);
    this.advance(taken.length);
    return taken;
  }

  /** Steps over the line break here, if there is one, and returns it. */
  takeBreak(): string {
    const character = this.peek();
    if (!isBreak(character)) return "";
    this.offset += 1;
    this.lineOffset = this.offset;
    this.startsLine = true;
    return character;
  }

  takeRestOfLine(): string {
    return this.take(/[^\n\u2028\u2029]*/y);
  }

  /** Steps over white space and comments. Outside brackets, a tab may only follow something on its line. */
  skipSpace(tabs: "anywhere" | "inLine" | "nowhere"): void {
    for (;;) {
      const character = this.peek();
      if (character === " ") this.offset += 1;
      else if (character === "#") this.takeRestOfLine();
      else if (character === "\t") {
        if (tabs === "nowhere" || (tabs === "inLine" && this.startsLine)) this.fail("a tab cannot indent; use spaces");
        this.offset += 1;
      } else if (this.takeBreak() === "") return;
    }
  }

  /** Whether `symbol` stands here with white space after it. */
  atIndicator(symbol: string): boolean {
    return this.peek() === symbol && isSpaceOrEnd(this.peek(1));
  }

  atMarker(marker: "---" | "..."): boolean {
    return this.column === 0 && this.text.startsWith(marker, this.offset) && isSpaceOrEnd(this.peek(3));
  }

  atDirective(): boolean {
    return this.column === 0 && this.peek() === "%";
  }

  atDocumentBoundary(): boolean {
    return this.offset >= this.text.length || this.atMarker("---") || this.atMarker("...");
  }

  mark(): Mark {
    return { offset: this.offset, lineOffset: this.lineOffset, startsLine: this.startsLine };
  }

  rewind(mark: Mark): void {
    this.offset = mark.offset;
    this.lineOffset = mark.lineOffset;
    this.startsLine = mark.startsLine;
  }

  fail(problem: string, offset = this.offset): never {
    throw new YamlError(...positionAt(this.text, offset), problem);
  }

  failLimit(problem: string, offset = this.offset): never {
    throw new YamlLimitError(...positionAt(this.text, offset), problem);
  }
}
