/** A mutating webhook may set labels and annotations on every write. These functions keep those apart from a patch. */

import { type Path, valueAt, withValueAt } from "../../../formats/field-path.ts";
import { isJsonObject, type Json, type JsonObject } from "../../../formats/json.ts";
import type { Unstructured } from "../api/object.ts";

const metadataMaps: readonly Path[] = [
  ["metadata"],
  ["spec", "template", "metadata"],
  ["spec", "jobTemplate", "spec", "template", "metadata"],
].flatMap((metadata) => ["labels", "annotations"].map((map) => [...metadata, map]));

/** `after`, with each label and annotation that the write did not ask to change as it was `before`. */
export function withoutWebhookChanges(
  before: Unstructured,
  after: Unstructured,
  isAsked: (path: Path) => boolean,
): Unstructured {
  let result: Json | undefined = after;
  for (const map of metadataMaps) {
    const [old, now] = [mapAt(before, map), mapAt(after, map)];
    const unasked = Object.keys({ ...old, ...now }).filter((key) => old[key] !== now[key] && !isAsked([...map, key]));
    for (const key of unasked) result = withValueAt(result, [...map, key], valueAt(old, [key]));
    if (unasked.length === 0) continue;
    for (const parent of [map, map.slice(0, -1)]) {
      const isLeftOver = Object.keys(mapAt(result, parent)).length === 0 && valueAt(before, parent) === undefined;
      if (isLeftOver) result = withValueAt(result, parent, undefined);
    }
  }
  return result as Unstructured;
}

export function withoutLabelsAndAnnotations(object: JsonObject): Json | undefined {
  return metadataMaps.reduce<Json | undefined>((rest, map) => withValueAt(rest, map, undefined), object);
}

function mapAt(object: Json | undefined, path: Path): JsonObject {
  const found = valueAt(object, path);
  return isJsonObject(found) ? found : {};
}
