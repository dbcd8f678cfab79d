/** Combinators for fast-check generators of text. */
import fc from "fast-check";

type Texts = fc.Arbitrary<string>;

/** One of the space-separated `words`, or of `others`. */
export function oneOf(words: string, ...others: readonly string[]): Texts {
  return fc.constantFrom(...words.split(" "), ...others);
}

export function runOf(piece: Texts, maxLength: number, separator = ""): Texts {
  return fc.array(piece, { maxLength, size: "max" }).map((pieces) => pieces.join(separator));
}

/** Fills each gap of the text from its generator. */
export function filled(words: TemplateStringsArray, ...gaps: readonly fc.Arbitrary<string | number>[]): Texts {
  return fc.tuple(...gaps).map((parts) => String.raw({ raw: words }, ...parts));
}
