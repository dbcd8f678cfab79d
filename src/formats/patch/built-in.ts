import { ownValue } from "../json.ts";
import { builtInKinds, builtInTypes } from "./merge-keys.generated.ts";
import { type KindName, type KindSchema, mergeSchema } from "./schema.ts";

/** The schema of a built-in kind, for use with no cluster to ask; `undefined` for any other kind. */
export function builtInSchema({ apiVersion, kind }: KindName): KindSchema | undefined {
  const type = ownValue(ownValue(builtInKinds, apiVersion) ?? {}, kind);
  return type === undefined ? undefined : { root: mergeSchema({ type }, builtInTypes), custom: false };
}
