import { isUtf8 } from "node:buffer";
import { type Budget, Writer } from "../core/budget.ts";
import { type Bytes, decodeUtf8, encodeRune, isAscii, runeAt, toBuffer } from "../core/bytes.ts";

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

export function isValidUtf8(bytes: Bytes): boolean {
  return isAscii(bytes) || isUtf8(toBuffer(bytes));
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
