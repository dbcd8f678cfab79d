/** Turns what the grammar finds into JSON: tags, anchors, keys and merges, each within its limit. */
import { isJsonObject, type Json } from "../json.ts";
import type { Cursor } from "./cursor.ts";
import { formatFloatKey, resolvePlain, resolveTagged } from "./resolve.ts";

export const maxDepth = 256;
const maxAliases = 100;
const maxAliasedLength = 3 * 1024 * 1024;
const typicalEntryLength = 12;

/** An unquoted `<<`, which merges as a key and is a string anywhere else. */
const mergeKey = Symbol("<<");

/** Where a value belongs and nothing is written, or a collection with nothing but such places. */
export const blank = Symbol("blank");

/** A value whose place is not yet known. A scalar is still as `resolvePlain` gives it. */
export type Node = Json | typeof mergeKey | typeof blank;
export type Mapping = Record<string, Json>;

export interface Properties {
  readonly anchor?: string;
  /** A standard tag without its prefix, `!` for the bare mark, or the empty string for any other. */
  readonly tag?: string;
}

/** Lets a caller with limits of its own stop the reading, by throwing. */
export interface Meter {
  readonly onValue: (depth: number) => void;
  /** Called before the copy is made. */
  readonly onAlias: (count: number, copy: Size) => void;
  /**
   * With this, a key or a list item with nothing after it is left out, and does not read as null. So is a collection
   * that has no other entries.
   */
  readonly onBlank?: () => void;
}

export interface Size {
  readonly values: number;
  /** The characters that it would take to write out, aliases included. */
  readonly length: number;
}

interface Anchored extends Size {
  readonly node: Json | typeof blank;
  readonly height: number;
}

export class Composer {
  readonly #cursor: Cursor;
  readonly #meter: Meter | undefined;
  readonly #anchors = new Map<string, Anchored | "open">();
  #values = 0;
  #blanks = 0;
  #aliases = 0;
  #aliasedLength = 0;
  #depth = 0;
  #deepest = 0;

  constructor(cursor: Cursor, meter: Meter | undefined) {
    this.#meter = meter;
    this.#cursor = cursor;
  }

  scalar(text: string, plain: boolean, { anchor, tag }: Properties, offset: number): Node {
    let node: Json | typeof blank | undefined = text;
    if (tag !== undefined) node = resolveTagged(tag, text);
    else if (plain) node = text === "" ? blank : resolvePlain(text);
    if (node === undefined) this.#cursor.fail("the value does not fit its tag", offset);
    if (anchor !== undefined) this.#anchors.set(anchor, { node, values: 0, length: text.length, height: 0 });
    return text === "<<" && (tag === undefined ? plain : tag === "merge" || tag === "!") ? mergeKey : node;
  }

  collection(anchor: string | undefined, read: () => Json[] | Mapping): Node {
    const [valuesBefore, blanksBefore] = [this.#values, this.#blanks];
    const start = this.#cursor.offset + this.#aliasedLength;
    const deepestOutside = this.#deepest;
    if (anchor !== undefined) this.#anchors.set(anchor, "open");
    this.#deepest = 0;
    this.#reach(1);
    this.#depth += 1;
    const entries = read();
    const node = this.#blanks > blanksBefore && isEmpty(entries) ? blank : entries;
    this.#depth -= 1;
    if (anchor !== undefined && this.#anchors.get(anchor) === "open") {
      const length = this.#cursor.offset + this.#aliasedLength - start;
      this.#anchors.set(anchor, {
        node,
        values: this.#values - valuesBefore,
        length,
        height: this.#deepest - this.#depth,
      });
    }
    this.#deepest = Math.max(this.#deepest, deepestOutside);
    return node;
  }

  /** A copy, so that no two places in the result are the same object. */
  alias(name: string, offset: number): Node {
    const anchored = this.#anchors.get(name);
    if (anchored === undefined) this.#cursor.fail("this alias has no anchor; quote a value that starts with *", offset);
    if (anchored === "open") this.#cursor.fail("this alias is inside its own anchor", offset);
    this.#aliases += 1;
    this.#meter?.onAlias(this.#aliases, anchored);
    this.#values += anchored.values;
    this.#aliasedLength += anchored.length;
    if (this.#aliases > maxAliases) this.#cursor.fail(`more than ${maxAliases} aliases`, offset);
    if (this.#aliasedLength > maxAliasedLength) this.#cursor.fail("aliases expand to more than 3 MiB", offset);
    this.#reach(anchored.height);
    return anchored.node === blank ? blank : structuredClone(anchored.node);
  }

  value(node: Node, offset: number): Json {
    this.#meter?.onValue(this.#depth);
    this.#values += 1;
    if (node === blank) return null;
    if (node === mergeKey) return "<<";
    if (typeof node === "bigint") return Number.isSafeInteger(Number(node)) ? Number(node) : node;
    if (typeof node === "number" && !Number.isFinite(node)) this.#cursor.fail("JSON has no infinity or NaN", offset);
    return node;
  }

  push(list: Json[], node: Node, offset: number): void {
    if (!this.#omits(node)) list.push(this.value(node, offset));
  }

  /** A list item that is written as `[key: value]`. */
  pushPair(list: Json[], key: Node, node: Node, offset: number): void {
    if (this.#omits(node)) return;
    const pair: Mapping = {};
    this.put(pair, key, node, offset);
    this.push(list, pair, offset);
  }

  /** Later entries win, and so does a merge over the entries before it. Within a merged list, earlier maps win. */
  put(mapping: Mapping, key: Node, node: Node, offset: number): void {
    if (this.#omits(node)) return;
    const value = this.value(node, offset);
    if (key !== mergeKey) {
      define(mapping, this.#keyText(key === blank ? null : key, offset), value);
      return;
    }
    for (const source of Array.isArray(value) ? value.toReversed() : [value]) {
      if (!isJsonObject(source)) this.#cursor.fail("<< merges only a map or a list of maps", offset);
      const names = Object.keys(source);
      // Merges within merges copy the same entries again at each level.
      this.#aliasedLength += names.length * typicalEntryLength;
      if (this.#aliasedLength > maxAliasedLength) this.#cursor.fail("merges expand to more than 3 MiB", offset);
      for (const name of names) define(mapping, name, source[name] ?? null);
    }
  }

  #omits(node: Node): boolean {
    if (node !== blank || this.#meter?.onBlank === undefined) return false;
    this.#blanks += 1;
    this.#meter.onBlank();
    return true;
  }

  #keyText(key: Json, offset: number): string {
    if (typeof key === "object") this.#cursor.fail("a key must be a string, a number or a boolean", offset);
    if (typeof key === "bigint" && key >= 2n ** 63n) this.#cursor.fail("a key must be quoted if this large", offset);
    return typeof key === "number" ? formatFloatKey(key) : String(key);
  }

  #reach(height: number): void {
    this.#deepest = Math.max(this.#deepest, this.#depth + height);
    if (this.#deepest > maxDepth) this.#cursor.fail(`nested more than ${maxDepth} deep`);
  }
}

function isEmpty(entries: Json[] | Mapping): boolean {
  return (Array.isArray(entries) ? entries : Object.keys(entries)).length === 0;
}

function define(mapping: Mapping, key: string, value: Json): void {
  if (key !== "__proto__") mapping[key] = value;
  else Object.defineProperty(mapping, key, { value, enumerable: true, writable: true, configurable: true });
}
