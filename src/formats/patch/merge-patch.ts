import { isJsonObject, type Json, type JsonObject } from "../json.ts";
import { PatchError } from "./errors.ts";
import { checkDepth, fieldsOf, withoutNullFields } from "./tree.ts";

/**
 * RFC 7386 as the API server applies it. It departs from the RFC twice: the patch must be a map, and null fields are
 * dropped even inside a list, unless that list takes the place of a map.
 */
export function applyMergePatch(object: Json, patch: Json): Json {
  if (!isJsonObject(patch)) throw new PatchError("malformed", "a merge patch must be a map");
  checkDepth(patch, "the patch");
  return merge(object, patch);
}

function merge(current: Json | undefined, patch: Json): Json {
  if (!isJsonObject(current)) return withoutNullFields(patch);
  return isJsonObject(patch) ? mergeMaps(current, patch) : patch;
}

function mergeMaps(current: JsonObject, patch: JsonObject): JsonObject {
  const fields = fieldsOf(current);
  for (const [key, value] of fieldsOf(patch)) {
    if (value === null) fields.delete(key);
    else fields.set(key, merge(fields.get(key), value));
  }
  return Object.fromEntries(fields);
}
