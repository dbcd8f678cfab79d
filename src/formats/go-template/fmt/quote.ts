/** Strings and characters written as Go literals. */
import type { Budget } from "../core/budget.ts";
import { type Bytes, encodeRune, isValidRune, replacementRune, runeAt } from "../core/bytes.ts";
import { isPrintable, replaceRunes } from "../core/runes.ts";

/** The letters of the escapes for code points 7 to 13. */
export const controlEscapes = "abtnvfr";

export function quote(text: Bytes, budget: Budget, asciiOnly = false): Bytes {
  const escaped = replaceRunes(text, budget, (rune, size, offset) =>
    rune === replacementRune && size === 1 ? `\\x${hex(text.charCodeAt(offset), 2)}` : escapeRune(rune, '"', asciiOnly),
  );
  return `"${escaped}"`;
}

export function quoteRune(rune: number, asciiOnly: boolean): Bytes {
  const valid = isValidRune(rune) ? rune : replacementRune;
  return `'${escapeRune(valid, "'", asciiOnly) ?? encodeRune(valid)}'`;
}

export function fitsBackquotes(text: Bytes): boolean {
  for (let offset = 0; offset < text.length; ) {
    const { rune, size } = runeAt(text, offset);
    const control = (rune < 0x20 && rune !== 0x09) || rune === 0x7f;
    if (control || rune === 0x60 || rune === 0xfeff || (rune === replacementRune && size === 1)) return false;
    offset += size;
  }
  return true;
}

function escapeRune(rune: number, delimiter: string, asciiOnly: boolean): Bytes | undefined {
  if (rune === 0x5c || rune === delimiter.charCodeAt(0)) return `\\${String.fromCharCode(rune)}`;
  if (isPrintable(rune) && !(asciiOnly && rune > 0x7f)) return undefined;
  if (rune >= 7 && rune <= 13) return `\\${controlEscapes[rune - 7]}`;
  if (rune < 0x80) return `\\x${hex(rune, 2)}`;
  return rune < 0x10000 ? `\\u${hex(rune, 4)}` : `\\U${hex(rune, 8)}`;
}

export function hex(value: number | bigint, width: number): string {
  return value.toString(16).padStart(width, "0");
}
