import { maxFileBytes } from "./file-limits.ts";

/** Spells out control and direction characters, so that text from a cluster cannot drive a terminal. Keeps newlines. */
export function escapeControls(text: string): string {
  return text.replace(
    /(?!\n)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

const ellipsis = "...";

/** The start of `text` in at most `maxBytes` of UTF-8, never splitting a character. */
export function headBytes(text: string, maxBytes: number): string {
  const bytes = Buffer.from(text);
  if (bytes.length <= maxBytes) return text;
  if (maxBytes < ellipsis.length) return "";
  let end = maxBytes - ellipsis.length;
  while (isContinuation(bytes[end])) end -= 1;
  return bytes.toString("utf8", 0, end) + ellipsis;
}

/** The end of `text` in at most `maxBytes` of UTF-8, never splitting a character. */
export function tailBytes(text: string, maxBytes: number): string {
  const bytes = Buffer.from(text);
  if (bytes.length <= maxBytes) return text;
  if (maxBytes < ellipsis.length) return "";
  let start = bytes.length - maxBytes + ellipsis.length;
  while (isContinuation(bytes[start])) start += 1;
  return ellipsis + bytes.toString("utf8", start);
}

function isContinuation(byte: number | undefined): boolean {
  return byte !== undefined && (byte & 0xc0) === 0x80;
}

/** Decodes a text file as editors save it: UTF-8 or UTF-16, with or without a byte-order mark for UTF-8. */
export function decodeText(bytes: Uint8Array, origin: string): string {
  const mark = (bytes[0] ?? 0) * 256 + (bytes[1] ?? 0);
  const encoding = mark === 0xfffe ? "utf-16le" : mark === 0xfeff ? "utf-16be" : "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new Error(`${origin} is not valid ${encoding.toUpperCase()}; save it as UTF-8`, { cause });
  }
}

/** A whole file or pipe as text. It stops reading at the limit, so one without an end is refused too. */
export async function readLimitedText(source: AsyncIterable<Uint8Array>, origin: string): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of source) {
    bytes += chunk.length;
    if (bytes > maxFileBytes) throw new Error(`${origin} is larger than ${maxFileBytes / 2 ** 20} MiB; split it`);
    chunks.push(chunk);
  }
  return decodeText(Buffer.concat(chunks), origin);
}

/** The candidate that `word` is most likely a misspelling of, if any is close. */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  let best: string | undefined;
  let bestDistance = Math.min(3, Math.ceil(word.length / 3)) + 1;
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - word.length) >= bestDistance) continue;
    const distance = editDistance(word.toLowerCase(), candidate.toLowerCase());
    if (distance < bestDistance) [best, bestDistance] = [candidate, distance];
  }
  return best;
}

function editDistance(left: string, right: string): number {
  let above = Array.from({ length: right.length + 1 }, (_, column) => column);
  for (let line = 1; line <= left.length; line += 1) {
    const row = [line];
    for (let column = 1; column <= right.length; column += 1) {
      const replace = (above[column - 1] ?? 0) + (left[line - 1] === right[column - 1] ? 0 : 1);
      row.push(Math.min(replace, (above[column] ?? 0) + 1, (row[column - 1] ?? 0) + 1));
    }
    above = row;
  }
  return above[right.length] ?? 0;
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && error.message === "") return error.errors.map(messageOf).join("; ");
  return error instanceof Error ? error.message : String(error);
}
