/** Finalizers and owner references are shared with others, so an Updater treats them as maps and writes only its own. */
import { isJsonObject, type Json, type JsonObject } from "../../../formats/json.ts";

const keyOfItem: Readonly<Record<string, (item: Json) => string>> = {
  finalizers: (item) => String(item),
  ownerReferences: (item) => String(isJsonObject(item) ? item.uid : item),
};

export function keyed(object: JsonObject): JsonObject {
  return converted(object, (value, keyOf) =>
    Array.isArray(value) ? Object.fromEntries(value.map((item) => [keyOf(item), item])) : value,
  );
}

export function unkeyed(object: JsonObject): JsonObject {
  return converted(object, (value) => (isJsonObject(value) ? (Object.values(value) as Json[]) : value));
}

function converted(object: JsonObject, convert: (value: Json, keyOf: (item: Json) => string) => Json): JsonObject {
  let result = object;
  for (const [field, keyOf] of Object.entries(keyOfItem)) {
    const { metadata } = result;
    if (isJsonObject(metadata) && metadata[field] !== undefined)
      result = { ...result, metadata: { ...metadata, [field]: convert(metadata[field], keyOf) } };
  }
  return result;
}
