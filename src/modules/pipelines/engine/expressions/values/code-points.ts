/** Strings as sequences of code points, so that no operator cuts a character in two. */
import { charge, chargeText, type EvalContext } from "./context.ts";

function widthAt(text: string, offset: number): number {
  return (text.codePointAt(offset) ?? 0) > 0xffff ? 2 : 1;
}

export function countCharacters(text: string, context: EvalContext, location: string): number {
  chargeText(context, text.length, location);
  let count = 0;
  for (let offset = 0; offset < text.length; offset += widthAt(text, offset)) count += 1;
  return count;
}

/** The offset that is `count` characters after `start`, or the end. */
export function offsetAfter(text: string, start: number, count: number): number {
  let offset = start;
  for (let left = count; left > 0 && offset < text.length; left -= 1) offset += widthAt(text, offset);
  return offset;
}

/** V8 finds a substring of up to this length in linear time. It may compare the excess again at every position. */
const linearSearchLength = 250;
const comparisonsPerStep = 256;

export function chargeSearch(text: string, sought: string, context: EvalContext, location: string): void {
  const comparisons = Math.max(sought.length - linearSearchLength, 0) * Math.max(text.length - sought.length, 0);
  charge(context, Math.floor(comparisons / comparisonsPerStep), location);
}

/** The pieces around the first `maxCuts` separators. An empty one is found between characters, and at both ends. */
export function splitText(
  text: string,
  separator: string,
  maxCuts: number,
  context: EvalContext,
  location: string,
): string[] {
  chargeSearch(text, separator, context, location);
  const pieces: string[] = [];
  let start = 0;
  let found = text.indexOf(separator);
  while (found >= 0 && found <= text.length && pieces.length < maxCuts) {
    charge(context, 1, location);
    pieces.push(text.slice(start, found));
    start = found + separator.length;
    found = separator === "" ? found + widthAt(text, found) : text.indexOf(separator, start);
  }
  pieces.push(text.slice(start));
  return pieces;
}
