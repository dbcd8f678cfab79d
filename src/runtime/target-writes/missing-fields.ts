/** Whether the server holds what was asked for. Its defaults, and the zero values that it leaves out, make no difference. */

import { childAt, type Path } from "../../formats/field-path.ts";
import { isJsonObject, isList, type Json, sameJson } from "../../formats/json.ts";
import { compareQuantities } from "../../formats/quantity.ts";

/**
 * Which further differences are accepted. Each level includes the ones before it.
 *
 * - `spelling`: how a quantity or a time is written.
 * - `items`: the order of a list, and further items in it.
 * - `values`: any value that is there at all. Used on the response to a write, since servers and webhooks normalise, round and
 *   redirect values in more ways than can be listed.
 */
export type Tolerance = "spelling" | "items" | "values";

const writableMetadata = ["labels", "annotations", "finalizers", "ownerReferences"];
const quantityMaps = ["limits", "requests", "hard", "used", "capacity", "allocatable"];
const textMaps = ["data", "labels", "annotations"];
const dateTime = /^\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)$/;
const zeroTime = "0001-01-01T00:00:00Z";

/** The first part of `wanted` that `stored` does not hold. `path` is where the two values are in their objects. */
export function firstMissingField(
  wanted: Json | undefined,
  stored: Json | undefined,
  path: Path,
  tolerance: Tolerance,
): Path | undefined {
  if (wanted === undefined || wanted === stored) return undefined;
  const isServerManaged = path[0] === "metadata" && path.length > 1 && !writableMetadata.includes(String(path[1]));
  if (tolerance === "values" && isServerManaged) return undefined;
  const isAbsent = stored === undefined || stored === null;
  if (isJsonObject(wanted) && (isAbsent || isJsonObject(stored)))
    return firstPath(Object.keys(wanted), (key) =>
      firstMissingField(wanted[key], childAt(stored, key), [...path, key], tolerance),
    );
  if (isAbsent) return !wanted || wanted === zeroTime || (isList(wanted) && wanted.length === 0) ? undefined : path;
  if (isList(wanted) && isList(stored)) return firstMissingItem(wanted, stored, path, tolerance);
  return tolerance === "values" || isSameValue(wanted, stored, path) ? undefined : path;
}

function firstMissingItem(
  wanted: readonly Json[],
  stored: readonly Json[],
  path: Path,
  tolerance: Tolerance,
): Path | undefined {
  const isSameLength = wanted.length === stored.length;
  if (tolerance === "spelling" && !isSameLength) return path;
  return firstPath([...wanted.keys()], (index) => {
    const [item, place] = [wanted[index], [...path, index]];
    const missingIn = (other: Json | undefined): Path | undefined => firstMissingField(item, other, place, tolerance);
    const missing = missingIn(stored[index]);
    if (missing === undefined || tolerance === "spelling") return missing;
    const name = childAt(item, "name");
    const sameName = name === undefined ? [] : stored.filter((other) => childAt(other, "name") === name);
    if ((sameName.length > 0 ? sameName : stored).some((other) => !missingIn(other))) return undefined;
    if (sameName.length > 0) return missingIn(sameName[0]);
    // A list of another length is another value.
    return isSameLength ? missing : tolerance === "values" ? undefined : place;
  });
}

function isSameValue(wanted: Json, stored: Json, path: Path): boolean {
  if (sameJson(wanted, stored)) return true;
  const [left, right, map] = [String(wanted), String(stored), String(path.at(-2))];
  if (quantityMaps.includes(map)) return compareQuantities(left, right) === 0;
  const seconds = (text: string): number => Math.floor(Date.parse(text) / 1000);
  return !textMaps.includes(map) && dateTime.test(left) && dateTime.test(right) && seconds(left) === seconds(right);
}

function firstPath<T>(steps: readonly T[], search: (step: T) => Path | undefined): Path | undefined {
  for (const step of steps) {
    const found = search(step);
    if (found !== undefined) return found;
  }
  return undefined;
}
