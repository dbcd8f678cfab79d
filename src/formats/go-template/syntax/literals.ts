/** What the strings, characters and numbers written in a template stand for. */
import { type Bytes, encodeRune, isValidRune, runeAt } from "../core/bytes.ts";
import { Failure, type SourceLocation } from "../core/errors.ts";
import { fault } from "../core/fault.ts";
import { fitsInt64, parseFloat64, parseInteger } from "../fmt/parse-numbers.ts";
import { controlEscapes } from "../fmt/quote.ts";
import type { Numeral } from "./tree.ts";

export function readString(token: SourceLocation): Bytes {
  const inner = token.label.slice(1, -1);
  if (token.label.startsWith("`")) return inner.replaceAll("\r", "");
  if (!/[\\\x80-\xff]/.test(inner)) return inner;
  const text = Buffer.alloc(inner.length * 3);
  let length = 0;
  for (let offset = 0; offset < inner.length; ) {
    const { code, isByte, size } = readCharacter(token, inner, offset);
    if (isByte || code < 0x80) length = text.writeUInt8(code, length);
    else length += text.write(encodeRune(code), length, "latin1");
    offset += size;
  }
  return text.toString("latin1", 0, length);
}

export function readCharacterConstant(token: SourceLocation): Numeral {
  const inner = token.label.slice(1, -1);
  const { code, size } = readCharacter(token, inner, 0);
  if (size !== inner.length) throw new Failure(token, fault`single quotes hold one character; use double quotes`);
  return { natural: "int", whole: BigInt(code), float: code };
}

const numericEscape = /^(?:[0-3][0-7]{2}|x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8})/;

function readCharacter(
  token: SourceLocation,
  inner: Bytes,
  offset: number,
): { code: number; isByte: boolean; size: number } {
  if (inner[offset] !== "\\") {
    const { rune, size } = runeAt(inner, offset);
    return { code: rune, isByte: false, size };
  }
  const letter = inner.charAt(offset + 1);
  if (letter === "\\" || letter === token.label[0]) return { code: letter.charCodeAt(0), isByte: true, size: 2 };
  if (controlEscapes.includes(letter)) return { code: 7 + controlEscapes.indexOf(letter), isByte: true, size: 2 };
  const [digits = ""] = numericEscape.exec(inner.slice(offset + 1, offset + 10)) ?? [];
  const code = letter <= "3" ? Number.parseInt(digits, 8) : Number.parseInt(digits.slice(1), 16);
  if (!isValidRune(code)) throw new Failure(token, fault`unknown escape; double the backslash, or use backquotes`);
  return { code, isByte: letter !== "u" && letter !== "U", size: 1 + digits.length };
}

export function readNumber(token: SourceLocation): Numeral {
  const text = token.label;
  const whole = parseInteger(text);
  if (whole !== undefined) {
    const unsigned = /^\d/.test(text) && whole < 2n ** 64n;
    if (!fitsInt64(whole) && !unsigned) throw new Failure(token, fault`the number is too large`);
    // Go takes the digit e of a signed hexadecimal number for an exponent.
    const natural = /^[+-]0x.*e/i.test(text) ? "float64" : fitsInt64(whole) ? "int" : undefined;
    return { natural, whole, float: Number(whole) };
  }
  const float = /[.ep]/i.test(text) ? parseFloat64(text) : undefined;
  if (float === undefined)
    throw new Failure(token, /\di$/.test(text) ? fault`complex numbers are not supported` : fault`not a number`);
  return { natural: "float64", whole: Number.isInteger(float) ? BigInt(float) : undefined, float };
}
