/** Stamps are the labels and annotations that a mutating webhook sets on whatever is written. They are not a patch's doing. */

import { type Path, valueAt, withValueAt } from "../../../formats/field-path.ts";
import { isJsonObject, type Json, type JsonObject } from "../../../formats/json.ts";
import type { Subject } from "../observe/object-reader.ts";

const stampedMaps: readonly Path[] = [
  ["metadata"],
  ["spec", "template", "metadata"],
  ["spec", "jobTemplate", "spec", "template", "metadata"],
].flatMap((metadata) => ["labels", "annotations"].map((map) => [...metadata, map]));

/** `after`, with each label and annotation that the write did not ask to change as it was `before`. */
export function withoutStamps(before: Subject, after: Subject, isAsked: (path: Path) => boolean): Subject {
  let result: Json | undefined = after;
  for (const map of stampedMaps) {
    const [old, now] = [mapAt(before, map), mapAt(after, map)];
    const stamps = Object.keys({ ...old, ...now }).filter((key) => old[key] !== now[key] && !isAsked([...map, key]));
    for (const key of stamps) result = withValueAt(result, [...map, key], valueAt(old, [key]));
    if (stamps.length === 0) continue;
    for (const parent of [map, map.slice(0, -1)]) {
      const isLeftOver = Object.keys(mapAt(result, parent)).length === 0 && valueAt(before, parent) === undefined;
      if (isLeftOver) result = withValueAt(result, parent, undefined);
    }
  }
  return result as Subject;
}

/** The parts of `object` that no stamp changes. */
export function unstampedPart(object: JsonObject): Json | undefined {
  return stampedMaps.reduce<Json | undefined>((rest, map) => withValueAt(rest, map, undefined), object);
}

function mapAt(object: Json | undefined, path: Path): JsonObject {
  const found = valueAt(object, path);
  return isJsonObject(found) ? found : {};
}
