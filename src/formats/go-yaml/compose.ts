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

/** A value whose place is not yet known. A scalar is still as `resolvePlain` gives it. */
export type Node = Json | typeof mergeKey;
export type Mapping = Record<string, Json>;

export interface Properties {
  readonly anchor?: string;
  /** A standard tag without its prefix, `!` for the bare mark, or the empty string for any other. */
  readonly tag?: string;
}

/** Lets a caller with limits of its own stop the reading, by throwing. */
export interface Meter {
  readonly onValue: (depth: number) => void;
  readonly onAlias: (count: number) => void;
}

interface Anchored {
  readonly node: Json;
  /** The characters that it would take to write out, aliases included. */
  readonly length: number;
  readonly height: number;
}

export class Composer {
  readonly #cursor: Cursor;
  readonly #meter: Meter | undefined;
  readonly #anchors = new Map<string, Anchored | "open">();
  #aliases = 0;
  #aliasedLength = 0;
  #depth = 0;
  #deepest = 0;

  constructor(cursor: Cursor, meter: Meter | undefined) {
    this.#meter = meter;
    this.#cursor = cursor;
  }

  scalar(text: string, plain: boolean, { anchor, tag }: Properties, offset: number): Node {
    let node: Json | undefined = text;
    if (tag !== undefined) node = resolveTagged(tag, text);
    else if (plain) node = resolvePlain(text);
    if (node === undefined) this.#cursor.fail("the value does not fit its tag", offset);
    if (anchor !== undefined) this.#anchors.set(anchor, { node, length: text.length, height: 0 });
    return text === "<<" && (tag === undefined ? plain : tag === "merge" || tag === "!") ? mergeKey : node;
  }

  collection(anchor: string | undefined, read: () => Json): Json {
    const start = this.#cursor.offset + this.#aliasedLength;
    const deepestOutside = this.#deepest;
    if (anchor !== undefined) this.#anchors.set(anchor, "open");
    this.#deepest = 0;
    this.#reach(1);
    this.#depth += 1;
    const node = read();
    this.#depth -= 1;
    if (anchor !== undefined && this.#anchors.get(anchor) === "open") {
      const length = this.#cursor.offset + this.#aliasedLength - start;
      this.#anchors.set(anchor, { node, length, height: this.#deepest - this.#depth });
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
    this.#meter?.onAlias(this.#aliases);
    this.#aliasedLength += anchored.length;
    if (this.#aliases > maxAliases) this.#cursor.fail(`more than ${maxAliases} aliases`, offset);
    if (this.#aliasedLength > maxAliasedLength) this.#cursor.fail("aliases expand to more than 3 MiB", offset);
    this.#reach(anchored.height);
    return structuredClone(anchored.node);
  }

  value(node: Node, offset: number): Json {
    this.#meter?.onValue(this.#depth);
    if (node === mergeKey) return "<<";
    if (typeof node === "bigint") return Number.isSafeInteger(Number(node)) ? Number(node) : node;
    if (typeof node === "number" && !Number.isFinite(node)) this.#cursor.fail("JSON has no infinity or NaN", offset);
    return node;
  }

  /** Later entries win, and so does a merge over the entries before it. Within a merged list, earlier maps win. */
  put(mapping: Mapping, key: Node, node: Node, offset: number): void {
    const value = this.value(node, offset);
    if (key !== mergeKey) {
      define(mapping, this.#keyText(key, offset), value);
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

function define(mapping: Mapping, key: string, value: Json): void {
  if (key !== "__proto__") mapping[key] = value;
  else Object.defineProperty(mapping, key, { value, enumerable: true, writable: true, configurable: true });
}
