import { isUtf8 } from "node:buffer";

/**
 * Go's strings are bytes. Here they are JavaScript strings with one byte in each code unit, so `length`, `slice`,
 * `includes` and `<` mean what they do in Go. `toUpperCase`, `trim` and `\s` do not: decode before using them.
 */
export type Bytes = string;

export const replacementRune = 0xfffd;

const beyondAscii = /[\u0080-\uffff]/;

export function isAscii(text: string): boolean {
  return !beyondAscii.test(text);
}

export function isValidUtf8(bytes: Bytes): boolean {
  return isAscii(bytes) || isUtf8(toBuffer(bytes));
}

export function encodeUtf8(text: string): Bytes {
  return isAscii(text) ? text : Buffer.from(text, "utf8").toString("latin1");
}

/** Invalid UTF-8 becomes U+FFFD. */
export function decodeUtf8(bytes: Bytes): string {
  return isAscii(bytes) ? bytes : toBuffer(bytes).toString("utf8");
}

export function toBuffer(bytes: Bytes): Buffer {
  return Buffer.from(bytes, "latin1");
}

export function fromBuffer(buffer: Uint8Array): Bytes {
  return Buffer.from(buffer.buffer, buffer.byteOffset, buffer.byteLength).toString("latin1");
}

/** The code point that starts at `offset`. As in Go, an invalid byte reads as U+FFFD with a size of 1. */
export function runeAt(bytes: Bytes, offset: number): { readonly rune: number; readonly size: number } {
  const first = bytes.charCodeAt(offset);
  if (first < 0x80) return { rune: first, size: 1 };
  const invalid = { rune: replacementRune, size: 1 };
  if (!(first >= 0xc2 && first <= 0xf4)) return invalid;
  const size = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  let rune = first & (0x7f >> size);
  for (let index = 1; index < size; index += 1) {
    const next = bytes.charCodeAt(offset + index);
    if ((next & 0xc0) !== 0x80) return invalid;
    rune = (rune << 6) | (next & 0x3f);
  }
  const overlong = (size === 3 && rune < 0x800) || (size === 4 && rune < 0x10000);
  return overlong || !isValidRune(rune) ? invalid : { rune, size };
}

export function isValidRune(rune: number): boolean {
  return rune >= 0 && rune <= 0x10ffff && (rune < 0xd800 || rune > 0xdfff);
}

/** A surrogate, or a number that is no code point, is written as U+FFFD. */
export function encodeRune(rune: number): Bytes {
  if (!isValidRune(rune)) return "\xef\xbf\xbd";
  if (rune < 0x80) return String.fromCharCode(rune);
  const tail = (shift: number): number => 0x80 | ((rune >> shift) & 0x3f);
  if (rune < 0x800) return String.fromCharCode(0xc0 | (rune >> 6), tail(0));
  if (rune < 0x10000) return String.fromCharCode(0xe0 | (rune >> 12), tail(6), tail(0));
  return String.fromCharCode(0xf0 | (rune >> 18), tail(12), tail(6), tail(0));
}

export function countRunes(bytes: Bytes): number {
  if (isAscii(bytes)) return bytes.length;
  let count = 0;
  for (let offset = 0; offset < bytes.length; offset += runeAt(bytes, offset).size) count += 1;
  return count;
}
