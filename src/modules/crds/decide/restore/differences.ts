/** Where a live object is not as it was saved. */
import { isJsonObject, isList, type Json, type JsonObject, sameJson } from "../../../../formats/json.ts";
import { own, type ValuePath } from "../../api/path.ts";
import { resourceFields } from "../../api/schema.ts";
import { awaitingAnnotation, type Custom, restoringAnnotation } from "../../observe/restore.ts";

/** The topmost paths at which `live` lacks a value of `saved`, or has another. With `countsExtra`, also where it has more. */
export function differences(saved: Json | undefined, live: Json | undefined, countsExtra: boolean): ValuePath[] {
  const below = (step: string | number, left: Json | undefined, right: Json | undefined): ValuePath[] =>
    differences(left, right, countsExtra).map((path) => [step, ...path]);
  if (isJsonObject(saved) && isJsonObject(live))
    return Object.keys(countsExtra ? { ...saved, ...live } : saved).flatMap((key) =>
      below(key, own(saved, key), own(live, key)),
    );
  if (isList(saved) && isList(live) && saved.length === live.length)
    return saved.flatMap((item, index) => below(index, item, live[index]));
  return saved === live || (saved !== undefined && live !== undefined && sameJson(saved, live)) ? [] : [[]];
}

export function bodyOf(object: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([key]) => !resourceFields.includes(key)));
}

/** Labels, annotations and finalizers that were saved and are not there. Others may add their own. */
export function metadataDifferences(saved: Custom, live: Custom): ValuePath[] {
  const marksOf = ({ metadata }: Custom): JsonObject => ({
    labels: { ...metadata.labels },
    annotations: { ...metadata.annotations, [restoringAnnotation]: "", [awaitingAnnotation]: "" },
    finalizers: Object.fromEntries((metadata.finalizers ?? []).map((name) => [name, true])),
  });
  return differences(marksOf(saved), marksOf(live), false).map((path) => ["metadata", ...path]);
}
