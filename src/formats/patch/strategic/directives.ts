/** The `$patch`, `$retainKeys`, `$setElementOrder` and `$deleteFromPrimitiveList` directives. */
import { fieldMapOf, isJsonObject, isList, type Json, type JsonObject, ownValue } from "../../json.ts";
import { type Position, refuse } from "./position.ts";

export type Directive = "replace" | "delete";

/** One map of a strategic merge patch, with its directives told apart from its data. */
export interface MapPatch {
  readonly values: ReadonlyMap<string, Json>;
  /** `$retainKeys`. */
  readonly retained: ReadonlySet<Json> | undefined;
  /** `$setElementOrder/FIELD`, by field. */
  readonly orders: ReadonlyMap<string, readonly Json[]>;
  /** `$deleteFromPrimitiveList/FIELD`, by field. */
  readonly deletions: ReadonlyMap<string, Json>;
}

export function hasDirective(value: Json): value is JsonObject & { readonly $patch: Json } {
  return isJsonObject(value) && ownValue(value, "$patch") !== undefined;
}

export function directiveOf(value: Json, at: Position): Directive | undefined {
  if (!hasDirective(value)) return undefined;
  const { $patch } = value;
  return $patch === "replace" || $patch === "delete" ? $patch : refuse(at, "$patch must be replace or delete");
}

export function parseMapPatch(patch: JsonObject, at: Position): MapPatch {
  const values = new Map<string, Json>();
  const orders = new Map<string, readonly Json[]>();
  const deletions = new Map<string, Json>();
  for (const [key, value] of fieldMapOf(patch)) {
    const ordered = fieldAfter("$setElementOrder", key, at);
    const deletedFrom = fieldAfter("$deleteFromPrimitiveList", key, at);
    if (ordered !== undefined) orders.set(ordered, isList(value) ? value : refuse(at, "$setElementOrder needs a list"));
    else if (deletedFrom !== undefined) deletions.set(deletedFrom, value);
    else if (key !== "$retainKeys") values.set(key, value);
  }
  return { values, orders, deletions, retained: retainedKeys(ownValue(patch, "$retainKeys"), values, at) };
}

function fieldAfter(prefix: string, key: string, at: Position): string | undefined {
  if (!key.startsWith(prefix)) return undefined;
  return key[prefix.length] === "/" ? key.slice(prefix.length + 1) : refuse(at, `${prefix} needs /FIELD after it`);
}

function retainedKeys(listed: Json | undefined, values: MapPatch["values"], at: Position): Set<Json> | undefined {
  if (listed === undefined) return undefined;
  if (!isList(listed) || listed.some((key) => typeof key === "object" && key !== null)) {
    refuse(at, "$retainKeys must be a list of field names");
  }
  const retained = new Set(listed);
  for (const [key, value] of values) {
    if (value !== null && !retained.has(key)) refuse(at, "$retainKeys must list every field that the patch sets");
  }
  return retained;
}

/** Drops every map that holds `$patch`, whatever it says: the server does this to a value with nothing to merge into. */
export function withoutDirectiveMaps(value: Json): Json {
  if (typeof value !== "object" || value === null) return value;
  if (isList(value)) return value.filter((item) => !hasDirective(item)).map(withoutDirectiveMaps);
  const kept = [...fieldMapOf(value)].filter(([, child]) => !hasDirective(child));
  return Object.fromEntries(kept.map(([key, child]) => [key, withoutDirectiveMaps(child)]));
}
