/** The strings, numbers and booleans that a JSONPath filter compares. */
import type { Json } from "../json.ts";
import { JsonPathError } from "./errors.ts";

/** A value as a filter compares it. Integers are `bigint` and fractions `number`, since the two do not compare. */
export type Scalar = boolean | bigint | number | string;

export function scalarOf(value: Json): Scalar | undefined {
  if (typeof value === "object") return undefined;
  if (typeof value !== "number" && typeof value !== "bigint") return value;
  return value >= -(2 ** 63) && value < 2 ** 63 && Number.isInteger(Number(value)) ? BigInt(value) : Number(value);
}

/** `undefined` if `text` is not meant as a literal. */
export function parseLiteral(text: string, offset: number): Scalar | undefined {
  if (text === "true" || text === "false") return text === "true";
  if (/^["']/.test(text)) return unquote(text, offset);
  if (!/^[+\-\d]/.test(text)) return undefined;
  if (/^[+-]?\d+$/.test(text)) return scalarOf(BigInt(text));
  if (/^[+-]?(?:\d+\.\d*|\.\d+)$/.test(text)) return Number(text);
  throw new JsonPathError(offset, "expected one number; a filter holds a single comparison");
}

/** The offset of the quote that closes the one at `start`, or -1. To kubectl, any quote after a backslash is escaped. */
export function closingQuote(text: string, start: number): number {
  for (let offset = start + 1; offset < text.length; offset += 1) {
    if (text[offset] === text[start] && text[offset - 1] !== "\\") return offset;
  }
  return -1;
}

const piece = /[^\\]+|\\(?:x[\da-fA-F]{2}|[0-3][0-7]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|.?)/gs;
const controls = new Map(Object.entries({ a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13, "\\": 92 }));

/** Go's escapes, in either kind of quotes. `\x` and octal escapes are bytes of UTF-8. */
function unquote(text: string, offset: number): string {
  const end = closingQuote(text, 0);
  if (end < 0) throw new JsonPathError(offset, "the string is not closed");
  if (end < text.length - 1) throw new JsonPathError(offset + end + 1, "a filter holds a single comparison");
  const pieces = [...text.slice(1, end).matchAll(piece)].map(({ 0: part, index }) => {
    if (!part.startsWith("\\")) return Buffer.from(part);
    const name = part.charAt(1);
    const code = Number.parseInt(part.slice(2), 16);
    const control = controls.get(name);
    if (name === text[0]) return Buffer.from(name);
    if (control !== undefined) return Buffer.of(control);
    if (part.length === 4) return Buffer.of(name === "x" ? code : Number.parseInt(part.slice(1), 8));
    if (code <= 0x10ffff && (code < 0xd800 || code > 0xdfff)) return Buffer.from(String.fromCodePoint(code));
    throw new JsonPathError(offset + 1 + index, "unknown escape");
  });
  return Buffer.concat(pieces).toString();
}
