import { isJsonObject, type Json, type JsonObject, parseJson } from "../../formats/json.ts";

const [quote, backslash, openBrace, closeBrace, openBracket, closeBracket] = [0x22, 0x5c, 0x7b, 0x7d, 0x5b, 0x5d];
const [space, comma] = [0x20, 0x2c];
const [opening, closing] = [Buffer.from("["), Buffer.from("]")];
const [metadataKey, managedFieldsKey] = [Buffer.from('"metadata":'), Buffer.from(',"managedFields":')];
/** How many brackets are open within a list's items, within one item, and within its metadata. */
const [itemsDepth, itemDepth, metadataDepth] = [2, 3, 4];
/** Past this many bytes of a string, a native search for its end beats the loop. */
const shortString = 48;

/**
 * Parses a JSON list of objects as it arrives, so that no more than one object's text is held at a time. It only finds where
 * items end, and leaves the rest to `JSON.parse`. Both methods throw a `SyntaxError` for what is not such a list.
 */
export class ListSplitter {
  readonly #keepsManagedFields: boolean;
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

  /** Without `managedFields`, most of them are blanked out unparsed. They are often a third of an object. */
  constructor({ managedFields = true } = {}) {
    this.#keepsManagedFields = managedFields;
  }

  /** Returns the items that `chunk` completes. It may overwrite `chunk`. */
  push(chunk: Buffer): Json[] {
    let items: Json[] = [];
    let [start, whole, depth] = [0, 0, this.#depth];
    let [isInMetadata, blankFrom] = [false, -1];
    for (let at = this.#isInString ? this.#afterString(chunk, this.#escaped) : 0; at < chunk.length; ) {
      const byte = chunk[at++];
      if (byte === quote) at = this.#afterString(chunk, at);
      else if (byte === openBrace) {
        if (++depth === metadataDepth)
          isInMetadata = !this.#keepsManagedFields && isKeyBefore(chunk, at - 1, metadataKey);
      } else if (byte === openBracket) {
        if (++depth === itemsDepth) {
          this.#envelope += Buffer.concat([...this.#pending.splice(0), chunk.subarray(start, at)]).toString();
          this.#isInItems = /"items"\s*:\s*\[$/.test(this.#envelope);
          start = whole = at;
        } else if (isInMetadata && depth === metadataDepth + 1 && endsWith(chunk, at - 1, managedFieldsKey))
          blankFrom = at - 1 - managedFieldsKey.length;
      } else if (byte === closeBrace || byte === closeBracket) {
        if (--depth > metadataDepth || !this.#isInItems) continue;
        if (depth === metadataDepth) {
          if (blankFrom >= 0) chunk.fill(space, blankFrom, at);
          blankFrom = -1;
        } else if (depth === itemDepth) isInMetadata = false;
        else if (depth === itemsDepth) whole = at;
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

function endsWith(chunk: Buffer, end: number, text: Buffer): boolean {
  for (let back = 1; back <= text.length; back += 1) if (chunk[end - back] !== text[text.length - back]) return false;
  return true;
}

/** The byte before it shows that the key's first quote is not an escaped one within a longer key. */
function isKeyBefore(chunk: Buffer, end: number, key: Buffer): boolean {
  const before = chunk[end - key.length - 1];
  return (before === comma || before === openBrace) && endsWith(chunk, end, key);
}
