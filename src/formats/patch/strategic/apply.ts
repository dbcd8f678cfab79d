import { isJsonObject, type Json, type JsonObject } from "../../json.ts";
import { checkDepth, PatchError } from "../errors.ts";
import type { KindSchema } from "../schema.ts";
import { mergeBuiltIn } from "./merge-built-in.ts";
import { mergeCustom } from "./merge-custom.ts";

/** Applies a strategic merge patch. As with `kubectl patch --local`, nothing is defaulted, validated or pruned. */
export function applyStrategicPatch(object: JsonObject, patch: Json, { root, custom }: KindSchema): JsonObject {
  if (!isJsonObject(patch)) throw new PatchError("malformed", "a strategic merge patch must be a map");
  checkDepth(object, "the object");
  checkDepth(patch, "the patch");
  return (custom ? mergeCustom : mergeBuiltIn)(object, patch, { schema: root, custom, path: "" });
}
