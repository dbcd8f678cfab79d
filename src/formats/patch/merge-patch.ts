import { fieldMapOf, isJsonObject, type Json, type JsonObject, withoutNulls } from "../json.ts";
import { checkDepth, PatchError } from "./errors.ts";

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
  if (!isJsonObject(current)) return withoutNulls(patch);
  return isJsonObject(patch) ? mergeMaps(current, patch) : patch;
}

function mergeMaps(current: JsonObject, patch: JsonObject): JsonObject {
  const fields = fieldMapOf(current);
  for (const [key, value] of fieldMapOf(patch)) {
    if (value === null) fields.delete(key);
    else fields.set(key, merge(fields.get(key), value));
  }
  return Object.fromEntries(fields);
}
