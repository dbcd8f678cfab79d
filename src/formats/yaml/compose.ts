/** Turns what the grammar finds into JSON: tags, anchors, keys and merges, each within its limit. */
import { maxFileDepth } from "../file-limits.ts";
import { isJsonObject, type Json } from "../json.ts";
import type { Cursor } from "./cursor.ts";
import { formatFloatKey, resolvePlain, resolveTagged } from "./resolve.ts";

/** What each entry that a merge copies counts towards the limit on expansion. */
const bytesPerMergedEntry = 12;

/** An unquoted `<<`, which merges as a key and is a string anywhere else. */
const mergeKey = Symbol("<<");

/** A missing value, as after `key:`. With `onBlank`, also a collection that has only missing values. */
export const blank = Symbol("blank");

/** A node that may yet become a key or a value. A scalar is still as `resolvePlain` gives it. */
export type Node = Json | typeof mergeKey | typeof blank;
export type Mapping = Record<string, Json>;

export interface Properties {
  readonly anchor?: string;
  /** A standard tag without its prefix, `!` for the bare mark, or the empty string for any other. */
  readonly tag?: string;
}

export interface ReadOptions {
  /** Go lets the last one win. A key may override a merged one either way. */
  readonly duplicateKeys: "refuse" | "lastWins";
  /** Takes an integer as a `bigint` and a float as a `number`. Returns undefined to refuse infinity or NaN. */
  readonly toNumber: (value: bigint | number) => bigint | number | undefined;
  readonly aliases: {
    readonly maxCount: number;
    /** What aliases and merges may expand to: their text, plus `bytesPerValue` for every value. */
    readonly maxBytes: number;
    readonly bytesPerValue: number;
    /** If not, an alias and its anchor are the same object in the result. */
    readonly areCopies: boolean;
  };
  /** Leaves every collection empty, for a pass that only counts. */
  readonly discardsValues?: boolean;
}

/** Lets a caller with limits of its own stop the reading, by throwing. */
export interface ReadHooks {
  readonly onValue: (depth: number) => void;
  /** Called before the copy is made. */
  readonly onAlias?: (count: number, copy: Size) => void;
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

interface AnchoredNode extends Size {
  readonly node: Json | typeof blank;
  /** How many levels of collections it has. */
  readonly height: number;
}

/** Builds the values of one document. The grammar calls it for each node that it finds. */
export class Composer {
  readonly #cursor: Cursor;
  readonly #options: ReadOptions;
  readonly #hooks: ReadHooks | undefined;
  readonly #anchors = new Map<string, AnchoredNode | "open">();
  /** The keys of each open map that only a merge has set, and that may therefore still be written once. */
  readonly #mergedKeys = new Map<Mapping, Set<string>>();
  #values = 0;
  #blanks = 0;
  #aliases = 0;
  #aliasedLength = 0;
  #expandedBytes: number;
  #depth = 0;
  #deepest = 0;

  /** `expandedBytes` is what the earlier documents of the same file have used of `aliases.maxBytes`. */
  constructor(cursor: Cursor, options: ReadOptions, hooks: ReadHooks | undefined, expandedBytes = 0) {
    this.#cursor = cursor;
    this.#options = options;
    this.#hooks = hooks;
    this.#expandedBytes = expandedBytes;
  }

  get expandedBytes(): number {
    return this.#expandedBytes;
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
    this.#checkDepth(1);
    this.#depth += 1;
    const filled = read();
    // An array that has grown by `push` has room for 16 more items, and its copy has none.
    const entries = Array.isArray(filled) ? filled.slice() : filled;
    const node = this.#blanks > blanksBefore && isEmpty(entries) ? blank : entries;
    this.#depth -= 1;
    if (this.#mergedKeys.size > 0 && !Array.isArray(entries)) this.#mergedKeys.delete(entries);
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

  alias(name: string, offset: number): Node {
    const anchored = this.#anchors.get(name);
    if (anchored === undefined) this.#cursor.fail("this alias has no anchor; quote a value that starts with *", offset);
    if (anchored === "open") this.#cursor.fail("this alias is inside its own anchor", offset);
    this.#aliases += 1;
    this.#hooks?.onAlias?.(this.#aliases, anchored);
    this.#values += anchored.values;
    const { maxCount, bytesPerValue, areCopies } = this.#options.aliases;
    if (this.#aliases > maxCount) this.#cursor.failLimit(`more than ${maxCount} aliases`, offset);
    this.#expandedBytes += (anchored.values + 1) * bytesPerValue;
    this.#expand("aliases", anchored.length, offset);
    this.#checkDepth(anchored.height);
    return areCopies && anchored.node !== blank ? structuredClone(anchored.node) : anchored.node;
  }

  value(node: Node, offset: number): Json {
    this.#hooks?.onValue(this.#depth);
    this.#values += 1;
    if (node === blank) return null;
    if (node === mergeKey) return "<<";
    if (typeof node !== "bigint" && typeof node !== "number") return node;
    return this.#options.toNumber(node) ?? this.#cursor.fail("JSON has no infinity or NaN", offset);
  }

  push(list: Json[], node: Node, offset: number): void {
    if (this.#omits(node)) return;
    const value = this.value(node, offset);
    if (!this.#options.discardsValues) list.push(value);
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
    if (this.#options.discardsValues) return;
    if (key === mergeKey) {
      for (const source of Array.isArray(value) ? value.toReversed() : [value]) this.#merge(mapping, source, offset);
      return;
    }
    const name = this.#keyText(key === blank ? null : key, offset);
    const isRepeated = this.#options.duplicateKeys === "refuse" && Object.hasOwn(mapping, name);
    if (isRepeated && !this.#mergedKeys.get(mapping)?.delete(name)) this.#cursor.fail("duplicate key", offset);
    define(mapping, name, value);
  }

  #merge(mapping: Mapping, source: Json, offset: number): void {
    if (!isJsonObject(source)) this.#cursor.fail("<< merges only a map or a list of maps", offset);
    const names = Object.keys(source);
    // Merges within merges copy the same entries again at each level.
    this.#expand("merges", names.length * bytesPerMergedEntry, offset);
    if (this.#options.duplicateKeys === "refuse") {
      const merged = this.#mergedKeys.get(mapping) ?? new Set();
      for (const name of names) if (!Object.hasOwn(mapping, name)) merged.add(name);
      this.#mergedKeys.set(mapping, merged);
    }
    for (const name of names) define(mapping, name, source[name] ?? null);
  }

  #expand(what: "aliases" | "merges", length: number, offset: number): void {
    const { maxBytes } = this.#options.aliases;
    this.#aliasedLength += length;
    this.#expandedBytes += length;
    if (this.#expandedBytes > maxBytes)
      this.#cursor.failLimit(`${what} expand to more than ${maxBytes / 2 ** 20} MiB`, offset);
  }

  #omits(node: Node): boolean {
    if (node !== blank || this.#hooks?.onBlank === undefined) return false;
    this.#blanks += 1;
    this.#hooks.onBlank();
    return true;
  }

  #keyText(key: Json, offset: number): string {
    if (typeof key === "object") this.#cursor.fail("a key must be a string, a number or a boolean", offset);
    if (typeof key === "bigint" && key >= 2n ** 63n) this.#cursor.fail("a key must be quoted if this large", offset);
    return typeof key === "number" ? formatFloatKey(key) : String(key);
  }

  #checkDepth(height: number): void {
    this.#deepest = Math.max(this.#deepest, this.#depth + height);
    if (this.#deepest > maxFileDepth) this.#cursor.failLimit(`nested more than ${maxFileDepth} deep`);
  }
}

function isEmpty(entries: Json[] | Mapping): boolean {
  return (Array.isArray(entries) ? entries : Object.keys(entries)).length === 0;
}

function define(mapping: Mapping, key: string, value: Json): void {
  if (key !== "__proto__") mapping[key] = value;
  else Object.defineProperty(mapping, key, { value, enumerable: true, writable: true, configurable: true });
}
