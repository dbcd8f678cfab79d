/** Row ids. Different rows of a stream get different ids, which sort part by part and do not depend on history. */
import { createHash } from "node:crypto";

const maxIdLength = 1024;

/** Hashes the excess of a long id. Long strings are slow `Map` keys, and nested ids could double at every stage. */
export function shorten(text: string, maxLength = maxIdLength): string {
  if (text.length <= maxLength) return text;
  return text.slice(0, maxLength) + createHash("sha256").update(text, "utf16le").digest("base64");
}

export function tupleId(parts: readonly string[]): string {
  return shorten(parts.map((part) => (part.includes("\0") ? part.replaceAll("\0", "\0\x01") : part)).join("\0\0"));
}

/** An index as part of an id. It is prefixed with its length, so that 10 sorts after 9. */
export function ordinal(index: number): string {
  const digits = String(index);
  return String.fromCharCode(0x60 + digits.length) + digits;
}

export function byId(left: { readonly id: string }, right: { readonly id: string }): number {
  return left.id < right.id ? -1 : left.id > right.id ? 1 : 0;
}
