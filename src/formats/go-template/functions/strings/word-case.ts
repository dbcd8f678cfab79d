/** Sprig's functions that change the case of words. */
import { type Budget, Writer } from "../../core/budget.ts";
import { encodeUtf8 } from "../../core/bytes.ts";
import { define, type FunctionTable, param } from "../../core/define-function.ts";
import { decodeRunes, rewrite } from "../../core/runes.ts";
import type { TemplateFunction } from "../../core/values.ts";

/** Go maps one character to one character, so `ß` has no upper case. */
function upper(character: string): string {
  const mapped = character.toUpperCase();
  return mapped.length === character.length ? mapped : character;
}

function lower(character: string): string {
  return character === "İ" ? "i" : character.toLowerCase();
}

const connector = String.raw`[-_\p{White_Space}]`;
// Sprig does not count the common Han ideographs as letters.
const letter = String.raw`(?:(?![\u3400-\u4d85\u4e00-\u9fcc\u{20000}-\u{2b81d}])\p{L})`;
const small = String.raw`(?:(?!\p{Lu})${letter})`;

const wordKinds = ["connector", "punctuation", "capital", "small", "number", "other"] as const;
type WordKind = (typeof wordKinds)[number];

/** One group for each of `wordKinds`. A run of capitals leaves its last to a word that follows, as in `HTTPServer`. */
const wordSource = [
  `${connector}+`,
  String.raw`\p{P}+`,
  String.raw`\p{Lu}${small}+|\p{Lu}+(?!${small})`,
  `${small}+`,
  String.raw`\p{N}+`,
  String.raw`(?:(?!${connector}|${letter})[^\p{N}\p{P}])+`,
]
  .map((source) => `(${source})`)
  .join("|");
let wordPattern: RegExp | undefined;

interface Word {
  readonly kind: WordKind;
  readonly text: string;
}

function wordAt(text: string, offset: number): Word | undefined {
  wordPattern ??= new RegExp(wordSource, "uy");
  wordPattern.lastIndex = offset;
  const match = wordPattern.exec(text);
  if (match === null) return undefined;
  return { kind: wordKinds.find((_, index) => match[index + 1] !== undefined) ?? "other", text: match[0] };
}

/** A number sticks to the word before it (`bld4_floor`), unless small letters follow it (`http_2xx`). */
function joinWords(text: string, separator: string, budget: Budget): string {
  const out = new Writer(budget);
  let previous: WordKind = "connector";
  let inNumber = false;
  let offset = 0;
  for (let word = wordAt(text, 0); word !== undefined; ) {
    offset += word.text.length;
    const next = wordAt(text, offset);
    const { kind } = word;
    const divided = [previous, kind].some((side) => side === "connector" || side === "punctuation");
    const continues: boolean = inNumber && (kind === "small" || kind === "number");
    if (!divided && !continues && (kind !== "number" || next?.kind === "small")) out.write(separator);
    if (kind === "connector") out.repeat(separator, word.text.length);
    else out.write(kind === "capital" ? rewrite(word.text, /\p{Lu}/gu, budget, ([one]) => lower(one)) : word.text);
    inNumber = continues || kind === "number";
    previous = kind;
    word = next;
  }
  return out.finish();
}

/** Each word loses one connector before it, unless it is the first, and all capitals but its first. */
function camelCase(text: string, budget: Budget): string {
  const pieces = /([-_\p{White_Space}]+)([^-_\p{White_Space}])?|./gsu;
  return rewrite(text, pieces, budget, ({ 0: piece, 1: connectors, 2: initial, index }) => {
    if (connectors === undefined) return index === 0 ? upper(piece) : lower(piece);
    if (initial !== undefined) return (index === 0 ? connectors : connectors.slice(0, -1)) + upper(initial);
    // Sprig repeats the last character of a text that has no word.
    return index === 0 ? connectors + connectors.slice(-1) : connectors;
  });
}

function onText(change: (text: string, budget: Budget) => string): TemplateFunction {
  return define([param.string], ([bytes], { budget }) => encodeUtf8(change(decodeRunes(bytes, budget), budget)));
}

export const wordCaseFunctions: FunctionTable = {
  snakecase: onText((text, budget) => joinWords(text, "_", budget)),
  kebabcase: onText((text, budget) => joinWords(text, "-", budget)),
  camelcase: onText(camelCase),
  swapcase: onText((text, budget) =>
    rewrite(text, /(\p{Ll})|[\p{Lu}\p{Lt}]/gu, budget, ([one, isSmall]) => (isSmall ? upper(one) : lower(one))),
  ),
  untitle: onText((text, budget) =>
    rewrite(text, /(?<!\P{White_Space})\P{White_Space}/gu, budget, ([one]) => lower(one)),
  ),
};
