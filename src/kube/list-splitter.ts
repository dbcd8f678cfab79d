import { isJsonObject, type Json, type JsonObject, parseJson } from "../formats/json.ts";

const [quote, backslash, openBrace, closeBrace, openBracket, closeBracket] = [0x22, 0x5c, 0x7b, 0x7d, 0x5b, 0x5d];
const [opening, closing] = [Buffer.from("["), Buffer.from("]")];
/** Past this many bytes of a string, a native search for its end beats the loop. */
const shortString = 48;

/**
 * Parses a JSON list of objects as it arrives, so that no more than one object's text is held at a time. It only finds where
 * items end; `JSON.parse` judges every byte. Both methods throw a `SyntaxError` for what is not such a list.
 */
export class ListSplitter {
  /** The list's text without its items. */
  #envelope = "";
  /** What has arrived since the last whole item. */
  #pending: Buffer[] = [];
  #depth = 0;
  #isInItems = false;
  #hasItems = false;
  #isInString = false;
  /** 1 if the last chunk ended with a backslash that escapes the next byte. */
  #escaped = 0;

  /** Returns the items that `chunk` completes. */
  push(chunk: Buffer): Json[] {
    let items: Json[] = [];
    let [start, whole, depth] = [0, 0, this.#depth];
    for (let at = this.#isInString ? this.#afterString(chunk, this.#escaped) : 0; at < chunk.length; ) {
      const byte = chunk[at++];
      if (byte === quote) at = this.#afterString(chunk, at);
      else if (byte === openBrace) depth += 1;
      else if (byte === openBracket) {
        if (++depth !== 2) continue;
        this.#envelope += Buffer.concat([...this.#pending.splice(0), chunk.subarray(start, at)]).toString();
        this.#isInItems = /"items"\s*:\s*\[$/.test(this.#envelope);
        start = whole = at;
      } else if (byte === closeBrace || byte === closeBracket) {
        if (--depth > 2 || !this.#isInItems) continue;
        if (depth === 2) whole = at;
        else {
          items = this.#itemsUpTo(chunk.subarray(start, at - 1));
          start = whole = at - 1;
          this.#isInItems = false;
        }
      }
    }
    this.#depth = depth;
    if (whole > start) items = this.#itemsUpTo(chunk.subarray(start, whole));
    this.#pending.push(chunk.subarray(Math.max(start, whole)));
    return items;
  }

  /** The list without its items. */
  end(): JsonObject {
    const list = parseJson(this.#envelope + Buffer.concat(this.#pending).toString());
    if (!isJsonObject(list)) throw new SyntaxError("the list is not an object");
    return list;
  }

  #itemsUpTo(tail: Buffer): Json[] {
    // After earlier items the text starts with a comma, which a placeholder makes valid.
    const head = this.#hasItems ? Buffer.from("[0") : opening;
    const items = parseJson(Buffer.concat([head, ...this.#pending.splice(0), tail, closing]).toString()) as Json[];
    if (this.#hasItems) items.shift();
    this.#hasItems = true;
    return items;
  }

  /** `from` is in a string, and is not escaped. */
  #afterString(chunk: Buffer, from: number): number {
    let at = from;
    while (at < chunk.length) {
      const end = Math.min(at + shortString, chunk.length);
      while (at < end) {
        const byte = chunk[at];
        at += byte === backslash ? 2 : 1;
        if (byte !== quote) continue;
        this.#isInString = false;
        return at;
      }
      if (at >= chunk.length) break;
      // Jump to the next quote, or to the backslashes just before it.
      let next = chunk.indexOf(quote, at);
      if (next < 0) next = chunk.length;
      while (next > at && chunk[next - 1] === backslash) next -= 1;
      at = next;
    }
    this.#isInString = true;
    this.#escaped = at - chunk.length;
    return at;
  }
}
