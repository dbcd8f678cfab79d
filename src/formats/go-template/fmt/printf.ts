import type { Budget } from "../core/budget.ts";
import { type Bytes, encodeRune, runeAt } from "../core/bytes.ts";
import { integerOf, typeOf, type Value } from "../core/values.ts";
import { defaultDirective, Printer } from "./print.ts";

/** `fmt.Sprintf`. As in Go, a faulty format is no error: it leaves a note such as `%!d(MISSING)` in the text. */
export function sprintf(format: Bytes, values: readonly Value[], budget: Budget): Bytes {
  return new Formatting(format, values, budget).run();
}

const largestNumber = 1_000_000;

class Formatting {
  readonly #format: Bytes;
  readonly #values: readonly Value[];
  readonly #printer: Printer;
  #offset = 0;
  #nextValue = 0;
  #usesIndexes = false;
  #hasBadIndex = false;
  #nextBracket = -1;

  constructor(format: Bytes, values: readonly Value[], budget: Budget) {
    this.#format = format;
    this.#values = values;
    this.#printer = new Printer(budget);
  }

  run(): Bytes {
    for (;;) {
      const percent = this.#format.indexOf("%", this.#offset);
      this.#printer.write(this.#format.slice(this.#offset, percent < 0 ? undefined : percent));
      if (percent < 0) break;
      this.#offset = percent + 1;
      this.#directive();
    }
    if (!this.#usesIndexes && this.#nextValue < this.#values.length) this.#leftovers();
    return this.#printer.finish();
  }

  #directive(): void {
    this.#hasBadIndex = false;
    const flags = this.#takeWhile("#0+- ");
    let indexed = this.#index();
    let width: number | undefined;
    if (this.#take("*")) {
      width = this.#numberFromValue();
      if (width === undefined) this.#printer.write("%!(BADWIDTH)");
      indexed = false;
    } else {
      width = this.#numberFromFormat();
      if (indexed && width !== undefined) this.#hasBadIndex = true;
    }
    let precision: number | undefined;
    if (this.#offset + 1 < this.#format.length && this.#take(".")) {
      if (indexed) this.#hasBadIndex = true;
      indexed = this.#index();
      if (this.#take("*")) {
        precision = this.#precisionFromValue();
        indexed = false;
      } else precision = this.#numberFromFormat() ?? 0;
    }
    if (!indexed) this.#index();
    this.#verb(flags, width, precision);
  }

  #verb(flags: string, width: number | undefined, precision: number | undefined): void {
    if (this.#offset >= this.#format.length) {
      this.#printer.write("%!(NOVERB)");
      return;
    }
    const { rune, size } = runeAt(this.#format, this.#offset);
    this.#offset += size;
    const verb = encodeRune(rune);
    const value = this.#values[this.#nextValue];
    if (verb === "%") this.#printer.write("%");
    else if (this.#hasBadIndex) this.#printer.write(`%!${verb}(BADINDEX)`);
    else if (value === undefined) this.#printer.write(`%!${verb}(MISSING)`);
    else {
      this.#nextValue += 1;
      const general = verb === "v" || verb === "w";
      this.#printer.argument(value, {
        verb,
        width: width === undefined ? undefined : Math.abs(width),
        precision,
        minus: flags.includes("-") || (width ?? 0) < 0,
        zero: flags.includes("0"),
        space: flags.includes(" "),
        plus: !general && flags.includes("+"),
        sharp: !general && flags.includes("#"),
        fieldNames: general && flags.includes("+"),
        goSyntax: general && flags.includes("#"),
      });
    }
  }

  /** Reads `[2]`, which chooses the next value. True if one was there and well formed, even if out of range. */
  #index(): boolean {
    if (!this.#take("[")) return false;
    this.#usesIndexes = true;
    if (this.#nextBracket < this.#offset) {
      const found = this.#format.indexOf("]", this.#offset);
      this.#nextBracket = found < 0 ? Number.POSITIVE_INFINITY : found;
    }
    const closed = this.#nextBracket < this.#format.length && this.#offset + 1 < this.#format.length;
    const digits = closed ? this.#format.slice(this.#offset, this.#nextBracket) : "";
    if (closed) this.#offset = this.#nextBracket + 1;
    const position = /^\d+$/.test(digits) ? smallNumber(digits) : undefined;
    if (position !== undefined && position >= 1 && position <= this.#values.length) this.#nextValue = position - 1;
    else this.#hasBadIndex = true;
    return position !== undefined;
  }

  #numberFromFormat(): number | undefined {
    const digits = this.#takeWhile("0123456789");
    if (digits === "") return undefined;
    const number = smallNumber(digits);
    if (number === undefined) this.#offset = this.#format.length;
    return number;
  }

  #numberFromValue(): number | undefined {
    const value = this.#values[this.#nextValue];
    if (value === undefined) return undefined;
    this.#nextValue += 1;
    const number = Number(integerOf(value));
    return Math.abs(number) <= largestNumber ? number : undefined;
  }

  #precisionFromValue(): number | undefined {
    const precision = this.#numberFromValue();
    if (precision !== undefined && precision >= 0) return precision;
    this.#printer.write("%!(BADPREC)");
    return undefined;
  }

  #leftovers(): void {
    this.#values.slice(this.#nextValue).forEach((value, index) => {
      this.#printer.write(index === 0 ? "%!(EXTRA " : ", ");
      if (value !== null) this.#printer.write(`${typeOf(value)}=`);
      this.#printer.argument(value, defaultDirective);
    });
    this.#printer.write(")");
  }

  #take(character: string): boolean {
    if (this.#format[this.#offset] !== character) return false;
    this.#offset += 1;
    return true;
  }

  #takeWhile(characters: string): string {
    const start = this.#offset;
    while (this.#offset < this.#format.length && characters.includes(this.#format.charAt(this.#offset)))
      this.#offset += 1;
    return this.#format.slice(start, this.#offset);
  }
}

/** Go gives up on a number that is past a million before its last digit, which also bounds what padding allocates. */
function smallNumber(digits: string): number | undefined {
  return Number(digits.slice(0, -1)) > largestNumber ? undefined : Number(digits);
}
