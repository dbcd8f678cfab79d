import { type Budget, Writer } from "./budget.ts";
import { type Bytes, runeAt } from "./bytes.ts";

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
