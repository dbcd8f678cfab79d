/** Finds where an object differs from its copy in the backup. */

import { valueAt } from "../../../../formats/field-path.ts";
import { isJsonObject, isList, type Json, type JsonObject, sameJson } from "../../../../formats/json.ts";
import { awaitingAnnotation, isSameOrRestored, restoringAnnotation } from "../../api/annotations.ts";
import { asJson, schemaOf } from "../../api/crd.ts";
import { ownField, type ValuePath } from "../../api/path.ts";
import { resourceFields } from "../../api/schema.ts";
import type { CustomObject, RestoreItem } from "../../observe/restore.ts";
import { pruneAndDefault } from "../../schema/prune.ts";
import { withSavedFields } from "./requests.ts";

/**
 * The topmost paths at which `live` lacks a value of `saved`, or has another. With `countsExtra`, also where it has
 * more.
 */
export function differences(saved: Json | undefined, live: Json | undefined, countsExtra: boolean): ValuePath[] {
  const below = (step: string | number, left: Json | undefined, right: Json | undefined): ValuePath[] =>
    differences(left, right, countsExtra).map((path) => [step, ...path]);
  if (isJsonObject(saved) && isJsonObject(live))
    return Object.keys(countsExtra ? { ...saved, ...live } : saved).flatMap((key) =>
      below(key, ownField(saved, key), ownField(live, key)),
    );
  if (isList(saved) && isList(live) && saved.length === live.length)
    return saved.flatMap((item, index) => below(index, item, live[index]));
  return saved === live || (saved !== undefined && live !== undefined && sameJson(saved, live)) ? [] : [[]];
}

export function bodyOf(object: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([key]) => !resourceFields.includes(key)));
}

/** Labels, annotations and finalizers that were saved and are not there. Others may add their own. */
function metadataDifferences(saved: CustomObject, live: CustomObject): ValuePath[] {
  const metadataOf = ({ metadata }: CustomObject): JsonObject => ({
    labels: { ...metadata.labels },
    annotations: { ...metadata.annotations, [restoringAnnotation]: "", [awaitingAnnotation]: "" },
    finalizers: Object.fromEntries((metadata.finalizers ?? []).map((name) => [name, true])),
  });
  return differences(metadataOf(saved), metadataOf(live), false).map((path) => ["metadata", ...path]);
}

/** The paths at which `now` is not as the object was saved. `ownerUids` are the owners that it should refer to. */
export function differingPaths(
  { target, saved }: RestoreItem,
  now: CustomObject,
  ownerUids: readonly string[],
): ValuePath[] {
  const schema = target && schemaOf(target.version);
  const paths = differences(bodyOf(asJson(saved)), bodyOf(asJson(now)), schema !== undefined);
  // A default that the CRD has gained since is no difference.
  const expected = schema ? pruneAndDefault(asJson(saved), schema).value : {};
  const isDefault = (path: ValuePath): boolean =>
    valueAt(asJson(saved), path) === undefined &&
    differences(valueAt(expected, path), valueAt(asJson(now), path), true).length === 0;
  const linked = now.metadata.ownerReferences?.map(({ uid }) => uid) ?? [];
  return [
    ...paths.filter((path) => !isDefault(path)),
    ...metadataDifferences(saved, now),
    ...(ownerUids.some((uid) => !linked.includes(uid)) ? [["metadata", "ownerReferences"]] : []),
  ];
}

/** The object as it will be read once its planned write is done. */
export function predictedObject(item: RestoreItem, addsFields: boolean): CustomObject {
  const { target, saved, live } = item;
  if (target === undefined) return live ?? saved;
  const written = live && addsFields ? withSavedFields(live, item).value : asJson(live ?? saved);
  return pruneAndDefault(written, schemaOf(target.version)).value as unknown as CustomObject;
}

/** Whether someone else has created an object with the saved one's name. */
export function isReplaced({ action, live, saved }: RestoreItem): boolean {
  return action === "keep" && live !== undefined && !isSameOrRestored(live, saved);
}
