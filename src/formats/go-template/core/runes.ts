/** Tests and rewrites text within a budget. A rune is Go's word for a Unicode code point. */
import { type Budget, Writer } from "./budget.ts";
import { type Bytes, decodeUtf8, encodeRune, isValidUtf8, runeAt } from "./bytes.ts";

const printable = /[\p{L}\p{M}\p{N}\p{P}\p{S}]/u;
const space = /\p{White_Space}/u;

export function isPrintable(rune: number): boolean {
  return rune < 0x7f ? rune >= 0x20 : printable.test(String.fromCodePoint(rune));
}

export function isSpace(rune: number): boolean {
  return space.test(String.fromCodePoint(rune));
}

/** Rewrites `text` rune by rune. Where `replace` gives nothing the bytes stay. `size` is 1 for an invalid byte. */
export function replaceRunes(
  text: Bytes,
  budget: Budget,
  replace: (rune: number, size: number, offset: number) => Bytes | undefined,
): Bytes {
  const writer = new Writer(budget);
  let copied = 0;
  for (let offset = 0; offset < text.length; ) {
    const { rune, size } = runeAt(text, offset);
    const replacement = replace(rune, size, offset);
    if (replacement !== undefined) {
      writer.write(text.slice(copied, offset) + replacement);
      copied = offset + size;
    }
    offset += size;
  }
  writer.write(text.slice(copied));
  return writer.finish();
}

/** `text` without the runes at either end that `unwanted` accepts. */
export function trimRunes(text: Bytes, unwanted: (rune: number) => boolean): Bytes {
  let start = 0;
  while (start < text.length) {
    const { rune, size } = runeAt(text, start);
    if (!unwanted(rune)) break;
    start += size;
  }
  let end = text.length;
  while (end > start) {
    const last = startOfLastRune(text, start, end);
    if (!unwanted(runeAt(text.slice(last, end), 0).rune)) break;
    end = last;
  }
  return text.slice(start, end);
}

function startOfLastRune(text: Bytes, start: number, end: number): number {
  let first = end - 1;
  while (first > Math.max(start, end - 4) && (text.charCodeAt(first) & 0xc0) === 0x80) first -= 1;
  return first + runeAt(text, first).size === end ? first : end - 1;
}

/** `text.replace` for a global pattern, but stopped by the budget as soon as it takes too long or too much. */
export function rewrite(
  text: string,
  pattern: RegExp,
  budget: Budget,
  replace: (match: RegExpExecArray) => string,
): string {
  const out = new Writer(budget);
  let copied = 0;
  for (const match of text.matchAll(pattern)) {
    out.write(text.slice(copied, match.index) + replace(match));
    copied = match.index + match[0].length;
  }
  return copied === 0 && out.length === 0 ? text : out.finish() + text.slice(copied);
}

/** Go puts U+FFFD for each invalid byte, where Node puts one for a whole broken sequence. */
export function decodeRunes(bytes: Bytes, budget: Budget): string {
  if (isValidUtf8(bytes)) return decodeUtf8(bytes);
  const out = new Writer(budget);
  for (let at = 0; at < bytes.length; ) {
    const { rune, size } = runeAt(bytes, at);
    out.write(encodeRune(rune));
    at += size;
  }
  return decodeUtf8(out.finish());
}
