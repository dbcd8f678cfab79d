/** JSON as Kubernetes stores it. An integer that a double cannot hold exactly is a `bigint`. */
export type Json = null | boolean | number | bigint | string | readonly Json[] | JsonObject;
export interface JsonObject {
  readonly [key: string]: Json | undefined;
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Unlike `Array.isArray`, keeps the type of the items. */
export function isList(value: Json | undefined): value is readonly Json[] {
  return Array.isArray(value);
}

// Every integer of up to 15 digits is exact as a double.
const longNumber = /(?:^|[\s:,[])-?\d{16}/;
// Spelt out, so that the search can skip ahead. It is several times faster than the pattern that it screens for.
const manyDigits = new RegExp("\\d".repeat(16));

/** `JSON.parse`, except that integers beyond 2^53 keep every digit. */
export function parseJson(text: string): Json {
  const rounded = JSON.parse(text) as Json;
  if (!manyDigits.test(text) || !longNumber.test(text)) return rounded;
  const quoted = withLongIntegersQuoted(text);
  return quoted.length === text.length ? rounded : restoreIntegers(rounded, JSON.parse(quoted) as Json);
}

/** Strings are stepped over by a loop, since a pattern for them overflows its stack on millions of escapes. */
function withLongIntegersQuoted(text: string): string {
  const quoteOrNumber = /"|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/g;
  let [quoted, copiedTo] = ["", 0];
  for (let match = quoteOrNumber.exec(text); match !== null; match = quoteOrNumber.exec(text)) {
    const { 0: token, index } = match;
    if (token === '"') quoteOrNumber.lastIndex = closingQuote(text, index) + 1;
    else if (/^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token))) {
      quoted += `${text.slice(copiedTo, index)}"${token}"`;
      copiedTo = index + token.length;
    }
  }
  return quoted + text.slice(copiedTo);
}

/** Where the JSON string that starts at `opening` ends; at or past the end of `text` if it does not. */
export function closingQuote(text: string, opening: number): number {
  let at = opening + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
  return at;
}

/** The two trees have one shape; where one holds a number and the other a string, the string has the true digits. */
function restoreIntegers(rounded: Json, quoted: Json): Json {
  type Parent = Record<string, Json>;
  const root = { value: rounded };
  // No recursion, as `JSON.parse` takes any depth.
  const pending: [Parent, Parent][] = [[root, { value: quoted }]];
  for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
    const [target, quotedParent] = next;
    for (const [key, quotedValue] of Object.entries(quotedParent)) {
      const value = target[key];
      if (typeof value === "number" && typeof quotedValue === "string") target[key] = BigInt(quotedValue);
      else if (typeof value === "object" && value !== null) pending.push([value as Parent, quotedValue as Parent]);
    }
  }
  return root.value;
}

/** `JSON.stringify`, except that a `bigint` is written as an integer. */
export function stringifyJson(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    return serialize(value, (keys) => keys);
  }
}

/** JSON with sorted keys, so that equal values give equal text. Every hash is made from this. */
export function canonicalJson(value: unknown): string {
  return serialize(value, (keys) => keys.sort());
}

function serialize(value: unknown, order: (keys: string[]) => string[]): string {
  if (typeof value === "bigint") return value.toString();
  if (Array.isArray(value)) return `[${value.map((item) => serialize(item, order)).join(",")}]`;
  if (!isJsonObject(value)) return JSON.stringify(value ?? null);
  const keys = order(Object.keys(value).filter((key) => value[key] !== undefined));
  return `{${keys.map((key) => `${JSON.stringify(key)}:${serialize(value[key], order)}`).join(",")}}`;
}

/** Equality of the JSON that two values stand for: key order and `undefined` fields do not count. */
export function sameJson(left: unknown, right: unknown): boolean {
  return left === right || canonicalJson(left) === canonicalJson(right);
}

/** Whether `live` has every field of `wanted`. It may have more, such as defaults. A null in `wanted` means absent. */
export function covers(live: Json | undefined, wanted: Json | undefined): boolean {
  if (wanted === null || wanted === undefined) return live === null || live === undefined;
  if (Array.isArray(wanted))
    return (
      Array.isArray(live) && live.length === wanted.length && wanted.every((item, index) => covers(live[index], item))
    );
  if (!isJsonObject(wanted)) return live !== undefined && sameJson(live, wanted);
  if (!isJsonObject(live)) return false;
  return Object.entries(wanted).every(
    ([key, value]) => value === undefined || covers(Object.hasOwn(live, key) ? live[key] : undefined, value),
  );
}

export function deepFreeze<T>(value: T): T {
  if (typeof value === "object" && value !== null) {
    for (const child of Object.values(value)) deepFreeze(child);
    Object.freeze(value);
  }
  return value;
}

/** Far deeper than any real object, and shallow enough for recursive code. */
export const maxDepth = 500;

export function fitsDepth(value: Json | undefined, levels: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return levels > 0 && Object.values(value).every((child) => fitsDepth(child, levels - 1));
}

/** Never reads an inherited property, so `constructor` and `__proto__` are ordinary keys. */
export function ownValue<T>(record: Readonly<Record<string, T>>, key: string): T | undefined {
  return Object.hasOwn(record, key) ? record[key] : undefined;
}

/** The fields that are not `undefined`. `Object.fromEntries` turns them back into an object, and is safe for any key. */
export function fieldMapOf(object: JsonObject): Map<string, Json> {
  const fields = new Map<string, Json>();
  for (const [key, value] of Object.entries(object)) if (value !== undefined) fields.set(key, value);
  return fields;
}

/** Drops null fields at every depth, inside lists too. Null list items stay. */
export function withoutNulls(value: Json): Json {
  if (typeof value !== "object" || value === null) return value;
  if (isList(value)) return value.map(withoutNulls);
  const kept = [...fieldMapOf(value)].filter(([, child]) => child !== null);
  return Object.fromEntries(kept.map(([key, child]) => [key, withoutNulls(child)]));
}

/** The map under `key`, or an empty one if `parent` has no such map. */
export function mapAt(parent: Json | undefined, key: string): JsonObject {
  const child = isJsonObject(parent) ? ownValue(parent, key) : undefined;
  return isJsonObject(child) ? child : {};
}
