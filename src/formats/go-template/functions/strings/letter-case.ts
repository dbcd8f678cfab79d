/** Go changes case rune for rune, so `ß` stays as it is where JavaScript would write `SS`. */
import type { Budget } from "../../core/budget.ts";
import { type Bytes, encodeRune, isAscii } from "../../core/bytes.ts";
import { define, type FunctionTable, param } from "../../core/define-function.ts";
import { isSpace, replaceRunes } from "../../core/runes.ts";

function onlyRune(text: string): number | undefined {
  const rune = text.codePointAt(0) ?? 0;
  return String.fromCodePoint(rune) === text ? rune : undefined;
}

function upper(rune: number): number {
  // Greek letters with an iota below have a one-rune capital that JavaScript never gives.
  if (rune >= 0x1f80 && rune <= 0x1faf) return rune | 8;
  if (rune === 0x1fb3 || rune === 0x1fc3 || rune === 0x1ff3) return rune + 9;
  return onlyRune(String.fromCodePoint(rune).toUpperCase()) ?? rune;
}

function lower(rune: number): number {
  return String.fromCodePoint(rune).toLowerCase().codePointAt(0) ?? rune;
}

function title(rune: number): number {
  // The digraphs such as ǆ have a form between the two cases, and Georgian has no capitals at the start of a word.
  const digraph = [0x1c5, 0x1c8, 0x1cb, 0x1f2].find((middle) => Math.abs(rune - middle) <= 1);
  return digraph ?? (rune >= 0x10d0 && rune <= 0x10ff ? rune : upper(rune));
}

function separatesWords(rune: number): boolean {
  return rune < 0x80 ? /\W/.test(String.fromCharCode(rune)) : isSpace(rune);
}

/** As in Go, an invalid byte comes out as U+FFFD. */
function mapRunes(text: Bytes, budget: Budget, change: (rune: number) => number): Bytes {
  return replaceRunes(text, budget, (rune) => encodeRune(change(rune)));
}

export const letterCaseFunctions: FunctionTable = {
  upper: define([param.string], ([text], { budget }) =>
    isAscii(text) ? text.toUpperCase() : mapRunes(text, budget, upper),
  ),
  lower: define([param.string], ([text], { budget }) =>
    isAscii(text) ? text.toLowerCase() : mapRunes(text, budget, lower),
  ),
  title: define([param.string], ([text], { budget }) => {
    let startsWord = true;
    return mapRunes(text, budget, (rune) => {
      const changed = startsWord ? title(rune) : rune;
      startsWord = separatesWords(rune);
      return changed;
    });
  }),
};
