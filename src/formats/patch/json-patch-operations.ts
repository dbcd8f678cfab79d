import { isJsonObject, isList, type Json, ownValue } from "../json.ts";
import { headBytes } from "../text.ts";
import { checkDepth, PatchError } from "./errors.ts";

export interface Pointer {
  readonly text: string;
  /** Empty for the whole object. */
  readonly keys: readonly string[];
}

export type Operation = { readonly label: string; readonly path: Pointer } & (
  | { readonly op: "add" | "replace" | "test"; readonly value: Json }
  | { readonly op: "move" | "copy"; readonly from: Pointer }
  | { readonly op: "remove" }
);

/** The API server's limit. */
export const maxOperations = 10_000;

/** Reads a whole JSON Patch before any of it runs, so that a false `test` cannot hide a mistake after it. */
export function parseOperations(patch: Json): Operation[] {
  if (!isList(patch)) throw new PatchError("malformed", "a JSON Patch must be a list of operations");
  if (patch.length > maxOperations) {
    throw new PatchError("malformed", `a JSON Patch may hold at most ${maxOperations} operations`);
  }
  checkDepth(patch, "the patch");
  return patch.map(parseOperation);
}

function parseOperation(item: Json, index: number): Operation {
  const malformed = (problem: string): PatchError => new PatchError("malformed", `operation ${index}: ${problem}`);
  if (!isJsonObject(item)) throw malformed("must be a map with op and path");
  const op = ownValue(item, "op");
  if (op !== "add" && op !== "remove" && op !== "replace" && op !== "move" && op !== "copy" && op !== "test") {
    throw malformed("op must be add, remove, replace, move, copy or test");
  }
  const pointer = (field: string): Pointer => {
    const text = ownValue(item, field);
    if (text === "" && (op === "replace" || op === "test")) return { text, keys: [] };
    if (typeof text !== "string" || !text.includes("/")) throw malformed(`${field} must be a string starting with /`);
    // The server ignores whatever comes before the first slash.
    return { text, keys: text.split("/").slice(1).map(unescapeKey) };
  };
  const path = pointer("path");
  const label = `operation ${index} (${op} ${headBytes(path.text, 200) || "the whole object"})`;
  if (op === "remove") return { op, label, path };
  if (op === "move" || op === "copy") return { op, label, path, from: pointer("from") };
  const value = ownValue(item, "value");
  if (value === undefined && (op === "test" || path.text === "")) throw malformed("value is missing");
  // The server writes null for an omitted value.
  return { op, label, path, value: value ?? null };
}

function unescapeKey(key: string): string {
  return key.replaceAll("~1", "/").replaceAll("~0", "~");
}

export function escapeKey(key: string): string {
  return key.replaceAll("~", "~0").replaceAll("/", "~1");
}
