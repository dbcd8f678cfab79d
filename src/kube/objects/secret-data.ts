/** A Secret's values as text. */

import type { Secret } from "./kinds.ts";

/** Empty if the Secret or the key is missing. */
export function secretText(secret: Secret | undefined, key: string): string {
  return Buffer.from(secret?.data?.[key] ?? "", "base64").toString();
}

/** A Secret's `data` for these values. */
export function secretDataOf(texts: Readonly<Record<string, string | undefined>>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(texts).map(([key, text = ""]) => [key, Buffer.from(text).toString("base64")]),
  );
}
