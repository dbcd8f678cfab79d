import { createHash } from "node:crypto";
import { canonicalJson } from "./json.ts";

/** The first `digits` hex digits of the SHA-256 of `text`. */
export function hashText(text: string, digits: number): string {
  return createHash("sha256").update(text).digest("hex").slice(0, digits);
}

export function hashJson(value: unknown, digits: number): string {
  return hashText(canonicalJson(value), digits);
}
