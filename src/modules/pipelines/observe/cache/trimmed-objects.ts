/** Source objects as they are cached: with only the fields that pipelines read. */
import { isJsonObject, type Json, type JsonObject } from "../../../../formats/json.ts";
import type { LiveObject } from "../../api/objects.ts";
import { hasOwnership } from "../../decide/fields/ownership-metadata.ts";
import { applyMask, type FieldMask, maskUnder, unionMasks } from "../../engine/engine.ts";

const keptFields = Symbol("keptFields");
type Trimmed = JsonObject & { readonly [keptFields]?: FieldMask };

/** Keep all labels and annotations of an owned object: `withoutOwnership` must know whether a map has other keys. */
const ownershipMaps = unionMasks(["labels", "annotations"].map((field) => maskUnder(["metadata", field], "all")));
const sizes = new WeakMap<JsonObject, number>();
const maxSharedDepth = 64;
const beyondLatin1 = /[\u0100-\uffff]/;

/** The fields that a cached object was trimmed to. */
export function fieldsKeptOf(object: JsonObject): FieldMask {
  return (object as Trimmed)[keptFields] ?? "all";
}

/** Unchanged parts are shared with `previous`. Rows still refer to those, so sharing saves memory. */
export function trimForCache(object: LiveObject, fields: FieldMask, previous?: LiveObject): LiveObject {
  const mask = hasOwnership(object) ? unionMasks([fields, ownershipMaps]) : fields;
  const kept = shared(applyMask(object, mask), previous, 0) as Trimmed;
  if (fields !== "all") return { ...kept, [keptFields]: fields } as unknown as LiveObject;
  const { [keptFields]: _, ...whole } = kept;
  return whole as LiveObject;
}

function shared(value: Json, previous: Json | undefined, depth: number): Json {
  if (typeof value !== "object" || value === null) return value === previous ? previous : value;
  if (typeof previous !== "object" || previous === null || depth > maxSharedDepth) return value;
  if (isJsonObject(value) !== isJsonObject(previous)) return value;
  const [keys, before] = [Object.keys(value), Object.keys(previous)];
  const [now, earlier] = [value as JsonObject, previous as JsonObject];
  const parts = keys.map((key) =>
    shared(now[key] ?? null, Object.hasOwn(earlier, key) ? earlier[key] : undefined, depth + 1),
  );
  if (keys.length === before.length && keys.every((key, at) => key === before[at] && parts[at] === earlier[key]))
    return previous;
  return isJsonObject(value) ? Object.fromEntries(keys.map((key, at) => [key, parts[at]])) : parts;
}

/** An estimate of the memory that a cached object takes. A Secret counts twice, as a pipeline may hold it decoded too. */
export function bytesOf(object: JsonObject | undefined): number {
  if (object === undefined) return 0;
  const bytes = sizes.get(object) ?? measured(object) * (object.kind === "Secret" ? 2 : 1);
  sizes.set(object, bytes);
  return bytes;
}

/** V8 uses two bytes for every character of a string that has one character beyond Latin-1. */
function measured(object: JsonObject): number {
  let bytes = 0;
  const pending: (Json | undefined)[] = [object];
  while (pending.length > 0) {
    const value = pending.pop();
    if (typeof value === "string") bytes += 24 + value.length * (beyondLatin1.test(value) ? 2 : 1);
    if (typeof value !== "object" || value === null) continue;
    bytes += 56;
    for (const part of Object.values(value)) {
      bytes += 16;
      pending.push(part);
    }
  }
  return bytes;
}
