/** Finds the values of an object that a conversion has dropped or changed. */
import { canonicalJson, isJsonObject, isList, type Json, type JsonObject, sameJson } from "../../../formats/json.ts";
import { compareQuantities } from "../../../formats/quantity.ts";
import { parseDurationMs } from "../../../formats/time.ts";
import { ownField, type ValuePath } from "../api/path.ts";

/** The topmost paths outside the metadata that are absent from `after`, or have another value there. */
export function missingFrom(before: JsonObject, after: JsonObject): ValuePath[] {
  const { apiVersion: _, metadata: __, ...content } = before;
  return missingAt(content, after, []);
}

/** Webhooks keep what a version has no field for in annotations, whose text may change with no value lost. */
export function missingMetadata(before: JsonObject, after: JsonObject): ValuePath[] {
  const mapIn = ({ metadata }: JsonObject, name: string): JsonObject => {
    const map = isJsonObject(metadata) ? metadata[name] : undefined;
    return isJsonObject(map) ? map : {};
  };
  return ["labels", "annotations"].flatMap((name) =>
    Object.keys(mapIn(before, name))
      .filter((key) => ownField(mapIn(after, name), key) === undefined)
      .map((key) => ["metadata", name, key]),
  );
}

function missingAt(before: Json, after: Json | undefined, path: ValuePath): ValuePath[] {
  if (after === undefined || after === null) return holdsNothing(before) ? [] : [path];
  if (isJsonObject(before) && isJsonObject(after))
    return Object.entries(before).flatMap(([key, child = null]) =>
      missingAt(child, ownField(after, key), [...path, key]),
    );
  if (isList(before) && isList(after)) {
    const missing = before.flatMap((item, index) => missingAt(item, after[index], [...path, index]));
    return missing.length > 0 && isReordered(before, after) ? [] : missing;
  }
  return before === null || sameJson(before, after) || isRespelled(before, after) ? [] : [path];
}

/** A webhook written in Go drops nulls and empty collections. */
function holdsNothing(value: Json | undefined): boolean {
  return (
    value === undefined || value === null || (typeof value === "object" && Object.values(value).every(holdsNothing))
  );
}

function isReordered(before: readonly Json[], after: readonly Json[]): boolean {
  return sameJson(before.map(canonicalJson).sort(), after.map(canonicalJson).sort());
}

/** Go writes `1024Mi` back as `1Gi`, and `90s` as `1m30s`. Text with no unit, such as a version, is taken as it is. */
function isRespelled(before: Json, after: Json): boolean {
  if (typeof before !== "string" || typeof after !== "string" || !/[a-zA-Z]$/m.test(`${before}\n${after}`))
    return false;
  const durationMs = parseDurationMs(before);
  return compareQuantities(before, after) === 0 || (durationMs !== undefined && durationMs === parseDurationMs(after));
}
