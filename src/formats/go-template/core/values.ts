/**
 * Go's values, as a template sees them.
 *
 * | Go                            | Here                                     |
 * | ----------------------------- | ---------------------------------------- |
 * | nil                           | `null`                                   |
 * | bool                          | `boolean`                                |
 * | string                        | `Bytes`, one byte in each code unit      |
 * | float64                       | `number`                                 |
 * | int64                         | `bigint`                                 |
 * | int, uint8, uint64 and so on  | `Integer`; make an int with `int(3)`     |
 * | []T                           | `Slice`                                  |
 * | map[string]T                  | `GoMap`                                  |
 * | structs and other named types | a subclass of `Opaque`                   |
 *
 * An absent key is `undefined` inside the executor. Functions never see that: they are given nil, as in Go.
 * Values may share structure and maps may contain themselves, so every recursive walk calls `budget.visit`.
 */

import type { Json, JsonObject } from "../../json.ts";
import type { Budget } from "./budget.ts";
import { type Bytes, encodeUtf8 } from "./bytes.ts";

export type Value = null | boolean | Bytes | number | bigint | Integer | Slice | GoMap | Opaque;

export type IntegerType = "int" | "int32" | "uint8" | "uint32" | "uint64";

/** An integer of any type but int64. */
export class Integer {
  readonly type: IntegerType;
  readonly value: bigint;

  constructor(type: IntegerType, value: bigint) {
    this.type = type;
    this.value = value;
  }
}

export function int(value: number | bigint): Integer {
  return new Integer("int", BigInt(value));
}

export const anyType = "interface {}";

/** What an absent value prints as. */
export const noValue = "<no value>";

export class Slice {
  /** Go's name for the type of the items, such as `string`. */
  readonly itemType: string;
  /** A nil slice is empty, and is `null` in JSON and YAML. */
  readonly isNil: boolean;
  #items: readonly Value[] | (() => readonly Value[]);

  /** `null` makes a nil slice. A function is called when the items are first read. */
  constructor(items: readonly Value[] | (() => readonly Value[]) | null, itemType: string = anyType) {
    this.itemType = itemType;
    this.isNil = items === null;
    this.#items = items ?? [];
  }

  get items(): readonly Value[] {
    if (typeof this.#items === "function") this.#items = this.#items();
    return this.#items;
  }
}

export class GoMap {
  /** Go's name for the type of the values, such as `string`. Keys are always strings. */
  readonly itemType: string;
  /** A nil map is empty, cannot be written to, and is `null` in JSON and YAML. */
  readonly isNil: boolean;
  #entries: Map<Bytes, Value> | (() => Map<Bytes, Value>);

  /** `null` makes a nil map. A function is called when the entries are first read. */
  constructor(entries: Map<Bytes, Value> | (() => Map<Bytes, Value>) | null = new Map(), itemType: string = anyType) {
    this.itemType = itemType;
    this.isNil = entries === null;
    this.#entries = entries ?? new Map();
  }

  /** In no particular order, and shared by everything that holds this map. */
  get entries(): Map<Bytes, Value> {
    if (typeof this.#entries === "function") this.#entries = this.#entries();
    return this.#entries;
  }

  /** In the byte order of the keys, which is how Go prints a map and ranges over one. */
  sorted(): [Bytes, Value][] {
    return [...this.entries].sort(([left], [right]) => (left < right ? -1 : 1));
  }
}

export interface CallContext {
  readonly budget: Budget;
  /** Milliseconds since 1970. */
  readonly nowMs: () => number;
  /** Fit for keys and passwords. */
  readonly randomBytes: (count: number) => Uint8Array;
  readonly signal: AbortSignal | undefined;
}

export interface Parameter<T> {
  /** Go's name for the type. A number written in the template takes this type if it can, as in Go. */
  readonly type: string;
  /** The argument as the function wants it, or `undefined` if it is of another type. */
  readonly accept: (value: Value) => T | undefined;
}

export interface TemplateFunction {
  readonly parameters: readonly Parameter<unknown>[];
  readonly rest?: Parameter<unknown>;
  /** The result is an argument or a part of one, so it is not charged as new memory. */
  readonly returnsArgument?: boolean;
  readonly run: (args: readonly unknown[], context: CallContext) => Value | Promise<Value>;
}

/** An immutable value of a named Go type, such as a time, a version or a certificate. */
export abstract class Opaque {
  /** What `%T` prints, such as `time.Time` or `*semver.Version`. */
  abstract readonly type: string;

  /** Exported fields in the order they are declared. Without `text`, the value prints as `{first second}`. */
  fields(): ReadonlyMap<string, Value> {
    return new Map();
  }

  /** What `.Name` or `.Name argument` calls. */
  method(_name: string): TemplateFunction | undefined {
    return undefined;
  }

  /** Go's `String()`, if the type has one. `.String` calls it without an entry in `method`. */
  text(): Bytes | undefined {
    return undefined;
  }

  /** For a named integer such as `time.Month` or `time.Duration`, the number that `eq`, `lt`, `if` and `%d` see. */
  underlying(): bigint | Integer | undefined {
    return undefined;
  }

  /** What JSON and YAML hold for it: Go's `MarshalJSON`. */
  marshal(): Value {
    return this.underlying() ?? new GoMap(new Map(this.fields()));
  }
}

/** What `%T` prints. */
export function typeOf(value: Value): string {
  if (value === null) return "<nil>";
  if (value instanceof Slice) return `[]${value.itemType}`;
  if (value instanceof GoMap) return `map[string]${value.itemType}`;
  if (typeof value === "object") return value.type;
  if (typeof value === "string") return "string";
  return typeof value === "boolean" ? "bool" : typeof value === "number" ? "float64" : "int64";
}

/** The name of Go's `reflect.Kind`. */
export function kindOf(value: Value): string {
  if (value === null) return "invalid";
  if (value instanceof Slice) return "slice";
  if (value instanceof GoMap) return "map";
  if (!(value instanceof Opaque)) return typeOf(value);
  const underlying = value.underlying();
  if (underlying !== undefined) return typeOf(underlying);
  return value.type.startsWith("*") ? "ptr" : "struct";
}

/** The number in an integer of any type, named ones included. */
export function integerOf(value: Value): bigint | undefined {
  const plain = value instanceof Opaque ? value.underlying() : value;
  return typeof plain === "bigint" ? plain : plain instanceof Integer ? plain.value : undefined;
}

export function isNil(value: Value): boolean {
  return value === null || ((value instanceof GoMap || value instanceof Slice) && value.isNil);
}

/** What `if` makes of a value: false when it is absent, nil, zero or empty. */
export function isTrue(value: Value | undefined): boolean {
  if (value === null || value === undefined) return false;
  if (typeof value === "number") return value !== 0;
  if (typeof value !== "object") return Boolean(value);
  if (value instanceof Slice) return value.items.length > 0;
  if (value instanceof GoMap) return value.entries.size > 0;
  return integerOf(value) !== 0n;
}

/** A private copy, made level by level as it is read. Whole numbers that fit are int64; other numbers are float64. */
export function fromJson(json: Json): Value {
  if (typeof json === "string") return encodeUtf8(json);
  if (typeof json === "number") return Number.isInteger(json) ? fromWholeNumber(BigInt(json)) : json;
  if (typeof json === "bigint") return fromWholeNumber(json);
  if (json === null || typeof json === "boolean") return json;
  if (Array.isArray(json)) return new Slice(() => json.map((item) => fromJson(item ?? null)));
  return fromJsonObject(json as JsonObject);
}

export function fromJsonObject(json: JsonObject): GoMap {
  return new GoMap(() => {
    const entries = new Map<Bytes, Value>();
    for (const key of Object.keys(json)) {
      const item = json[key];
      if (item !== undefined) entries.set(encodeUtf8(key), fromJson(item));
    }
    return entries;
  });
}

export function fromWholeNumber(whole: bigint): bigint | number {
  return BigInt.asIntN(64, whole) === whole ? whole : Number(whole);
}
