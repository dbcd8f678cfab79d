import { isList, type Json, type JsonObject } from "../json.ts";
import { PatchError } from "./errors.ts";

/** Far deeper than any real object, and shallow enough for every algorithm here to recurse. */
export const maxDepth = 500;

export function checkDepth(value: Json, what: string): void {
  if (!fitsDepth(value, maxDepth)) {
    throw new PatchError("malformed", `${what} is nested more than ${maxDepth} levels deep`);
  }
}

export function fitsDepth(value: Json | undefined, levels: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return levels > 0 && Object.values(value).every((child) => fitsDepth(child, levels - 1));
}

/** Never an inherited member, so `constructor` and `__proto__` are ordinary keys. */
export function own<T>(record: Readonly<Record<string, T>>, key: string): T | undefined {
  return Object.hasOwn(record, key) ? record[key] : undefined;
}

/** The fields that JSON would hold. `Object.fromEntries` turns them back, and is safe for any key. */
export function fieldsOf(object: JsonObject): Map<string, Json> {
  const fields = new Map<string, Json>();
  for (const [key, value] of Object.entries(object)) if (value !== undefined) fields.set(key, value);
  return fields;
}

/** Drops null fields at every depth, inside lists too. Null list items stay. */
export function withoutNullFields(value: Json): Json {
  if (typeof value !== "object" || value === null) return value;
  if (isList(value)) return value.map(withoutNullFields);
  const kept = [...fieldsOf(value)].filter(([, child]) => child !== null);
  return Object.fromEntries(kept.map(([key, child]) => [key, withoutNullFields(child)]));
}
