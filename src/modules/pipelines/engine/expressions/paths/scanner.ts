import { PipelineError } from "../../api/errors.ts";

const spaces = /\s*/y;
const escapes: Readonly<Record<string, string>> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };

/** A position in the text of a path. */
export class PathScanner {
  readonly #text: string;
  readonly #location: string;
  #offset = 0;

  constructor(text: string, location: string) {
    this.#text = text;
    this.#location = location;
  }

  get isDone(): boolean {
    return this.#offset === this.#text.length;
  }

  sees(token: string): boolean {
    return this.#text.startsWith(token, this.#offset);
  }

  take(token: string): boolean {
    if (!this.sees(token)) return false;
    this.#offset += token.length;
    return true;
  }

  /** `pattern` must be sticky. */
  match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#offset;
    const found = pattern.exec(this.#text)?.[0];
    this.#offset += found?.length ?? 0;
    return found;
  }

  skipSpaces(): this {
    this.match(spaces);
    return this;
  }

  expect(token: string): void {
    if (!this.skipSpaces().take(token)) throw this.error(`expected ${token}`);
  }

  /** The string in single or double quotes that starts here, if one does. */
  quoted(): string | undefined {
    const quote = this.match(/["']/y);
    if (quote === undefined) return undefined;
    let text = "";
    while (!this.take(quote)) {
      if (this.isDone) throw this.error("expected a closing quote");
      text += this.take("\\") ? this.#escaped() : this.match(/./sy);
    }
    return text;
  }

  #escaped(): string {
    const code = this.match(/u[\da-fA-F]{4}|[bfnrt\\/'"]/y);
    if (code === undefined) throw this.error("expected an escape such as \\\\ or \\n");
    return code.length > 1 ? String.fromCharCode(Number.parseInt(code.slice(1), 16)) : (escapes[code] ?? code);
  }

  error(problem: string): PipelineError {
    return new PipelineError(this.#location, `invalid path: ${problem} at character ${this.#offset + 1}`);
  }
}
