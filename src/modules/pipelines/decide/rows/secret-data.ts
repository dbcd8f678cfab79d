/** Writes a value copied from a source Secret as the same bytes, whether the dialect showed it as text or as base64. */

import { valueAt } from "../../../../formats/field-path.ts";
import { type Json, type JsonObject, mapAt } from "../../../../formats/json.ts";
import { withStringDataEncoded } from "../../../../kube/objects/secrets.ts";
import type { SourceObject } from "../../api/objects.ts";

/** One value of a source Secret. */
export interface SecretValue {
  readonly key: string;
  /** As the pipeline was given it. */
  readonly seen: string;
  readonly stored: string;
}

export function secretValuesOf({ stored, seen }: SourceObject): SecretValue[] {
  return Object.entries(mapAt(seen, "data")).map(([key, value]) => ({
    key,
    seen: String(value),
    stored: String(valueAt(stored, ["data", key])),
  }));
}

/** `row` with all its values under `data`, in base64. `sources` are those that the row came from. */
export function withSecretData(row: JsonObject, sources: readonly SecretValue[]): JsonObject {
  const bySeen = new Map<Json | undefined, SecretValue[]>();
  for (const source of sources) bySeen.set(source.seen, [...(bySeen.get(source.seen) ?? []), source]);
  const storedValueOf = (key: string, value: Json | undefined): string | undefined => {
    const alike = bySeen.get(value);
    return (alike?.find((source) => source.key === key) ?? alike?.[0])?.stored;
  };
  const [data, texts] = [Object.entries(mapAt(row, "data")), Object.entries(mapAt(row, "stringData"))];
  // Text can look like base64, and base64 can contain a very short text by chance. Hence the length test.
  const isBuiltFromText = (value: string): boolean =>
    sources.some(
      ({ seen, stored }) => seen !== stored && value.includes(seen) && (seen.length > 3 || !isBase64(value)),
    );
  const encoded = [
    ...data.map(([key, value]) => [
      key,
      storedValueOf(key, value) ??
        (typeof value === "string" && isBuiltFromText(value) ? Buffer.from(value).toString("base64") : value),
    ]),
    ...texts.flatMap(([key, value]) =>
      storedValueOf(key, value) === undefined ? [] : [[key, storedValueOf(key, value)]],
    ),
  ];
  return withStringDataEncoded({
    ...row,
    ...(encoded.length > 0 && { data: Object.fromEntries(encoded) }),
    ...(texts.length > 0 && {
      stringData: Object.fromEntries(texts.filter(([key, value]) => storedValueOf(key, value) === undefined)),
    }),
  });
}

function isBase64(text: string): boolean {
  return Buffer.from(text, "base64").toString("base64") === text.replace(/[\r\n]/g, "");
}
