/** Numbers and strings under one `%` directive. Each formatter gives `undefined` for a verb its type does not have. */
import type { Budget } from "../core/budget.ts";
import { type Bytes, countRunes, encodeRune, isValidRune, runeAt, toBuffer } from "../core/bytes.ts";
import { isPrintable } from "../core/runes.ts";
import { formatFloat } from "./floats.ts";
import { fitsBackquotes, hex, quote, quoteRune } from "./quote.ts";

export interface Directive {
  readonly verb: Bytes;
  readonly width?: number | undefined;
  readonly precision?: number | undefined;
  readonly plus?: boolean;
  readonly minus?: boolean;
  readonly sharp?: boolean;
  readonly space?: boolean;
  readonly zero?: boolean;
  /** `%#v`, which does not set `sharp`. */
  readonly goSyntax?: boolean;
  /** `%+v`, which does not set `plus`. */
  readonly fieldNames?: boolean;
}

export function pad(text: Bytes, { width, minus, zero }: Directive, filler: string = zero ? "0" : " "): Bytes {
  if (width === undefined) return text;
  const missing = Math.max(0, width - countRunes(text));
  return minus ? text + " ".repeat(missing) : filler.repeat(missing) + text;
}

function signOf(negative: boolean, { plus, space }: Directive): string {
  return negative ? "-" : plus ? "+" : space ? " " : "";
}

/** The width that zeros must fill between a sign and the digits. */
function zeroFill(sign: string, { zero, minus, width = 0 }: Directive): number {
  return zero && !minus ? width - sign.length : 0;
}

const bases = new Map(Object.entries({ v: 10, d: 10, b: 2, o: 8, O: 8, x: 16, X: 16 }));

export function formatInteger(value: bigint, unsigned: boolean, directive: Directive): Bytes | undefined {
  const { verb, precision, sharp } = directive;
  if (directive.goSyntax && unsigned && verb === "v")
    return formatInteger(value, false, { ...directive, verb: "x", sharp: true });
  const base = bases.get(verb);
  if (base === undefined) return formatCharacter(value, directive);
  if (precision === 0 && value === 0n) return pad("", directive, " ");
  const sign = signOf(value < 0n, directive);
  let digits = (value < 0n ? -value : value).toString(base).padStart(precision ?? zeroFill(sign, directive), "0");
  if (sharp && base === 2) digits = `0b${digits}`;
  if (sharp && base === 8 && !digits.startsWith("0")) digits = `0${digits}`;
  if (sharp && base === 16) digits = `0x${digits}`;
  if (verb === "O") digits = `0o${digits}`;
  return pad(sign + (verb === "X" ? digits.toUpperCase() : digits), directive, " ");
}

function formatCharacter(value: bigint, directive: Directive): Bytes | undefined {
  const { verb, precision = 0, sharp, plus = false } = directive;
  const rune = Number(value);
  if (verb === "c") return pad(encodeRune(rune), directive);
  if (verb === "q") return pad(quoteRune(rune, plus), directive);
  if (verb !== "U") return undefined;
  const glyph = sharp && isValidRune(rune) && isPrintable(rune) ? ` '${encodeRune(rune)}'` : "";
  return pad(`U+${hex(BigInt.asUintN(64, value), Math.max(4, precision)).toUpperCase()}${glyph}`, directive, " ");
}

export function formatFloat64(value: number, directive: Directive): Bytes | undefined {
  if (!"vbeEfFgGxX".includes(directive.verb)) return undefined;
  const sign = signOf(value < 0 || Object.is(value, -0), directive);
  if (Number.isNaN(value)) return pad(`${sign}NaN`, directive, " ");
  if (!Number.isFinite(value)) return pad(`${sign || "+"}Inf`, directive, " ");
  const verb = directive.verb === "v" ? "g" : directive.verb === "F" ? "f" : directive.verb;
  const precision = directive.precision ?? ("eEf".includes(verb) ? 6 : -1);
  let digits = formatFloat(Math.abs(value), verb, precision);
  if (directive.sharp && verb !== "b") digits = withPointAndZeros(digits, verb, precision);
  return pad(sign + digits.padStart(zeroFill(sign, directive), "0"), directive, " ");
}

/** The `#` flag: always a decimal point, and for `%g` and `%x` trailing zeros up to the precision. */
function withPointAndZeros(number: string, verb: string, precision: number): string {
  const exponentAt = number.search("xX".includes(verb) ? /p/i : /e/i);
  const mantissa = exponentAt < 0 ? number : number.slice(0, exponentAt);
  const wanted = "gGx".includes(verb) ? (precision < 0 ? 6 : precision) : 0;
  const significant = mantissa === "0" ? 1 : mantissa.replace(".", "").replace(/^0+/, "").length;
  const point = mantissa.includes(".") ? "" : ".";
  return mantissa + point + "0".repeat(Math.max(0, wanted - significant)) + number.slice(mantissa.length);
}

export function formatString(text: Bytes, directive: Directive, budget: Budget): Bytes | undefined {
  const { verb, precision, goSyntax, sharp, plus } = directive;
  if (verb === "x" || verb === "X") return pad(formatHex(text.slice(0, precision), directive, budget), directive);
  if (!"vsq".includes(verb)) return undefined;
  const kept = precision === undefined ? text : firstRunes(text, precision);
  if (verb === "s" || (verb === "v" && !goSyntax)) return pad(kept, directive);
  return pad(sharp && fitsBackquotes(kept) ? `\`${kept}\`` : quote(kept, budget, plus), directive);
}

function firstRunes(text: Bytes, count: number): Bytes {
  let end = 0;
  for (let taken = 0; taken < count && end < text.length; taken += 1) end += runeAt(text, end).size;
  return text.slice(0, end);
}

function formatHex(text: Bytes, { verb, sharp, space }: Directive, budget: Budget): Bytes {
  if (text === "") return "";
  const prefix = sharp ? "0x" : "";
  budget.checkString(text.length * (space ? 3 + prefix.length : 2) - 1);
  const digits = toBuffer(text).toString("hex");
  const spelled = prefix + (space ? digits.replace(/..(?!$)/g, `$& ${prefix}`) : digits);
  return verb === "X" ? spelled.toUpperCase() : spelled;
}
