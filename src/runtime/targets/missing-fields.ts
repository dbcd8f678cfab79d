/** Whether the server holds what was asked for. Its defaults, and the zero values that it leaves out, make no difference. */

import { childAt, type Path } from "../../formats/field-path.ts";
import { isJsonObject, isList, type Json, sameJson } from "../../formats/json.ts";
import { compareQuantities } from "../../formats/quantity.ts";

/**
 * What else may differ. Each allows the one before too.
 *
 * - `spelling`: how a quantity or a time is written.
 * - `items`: the order of a list, and further items in it.
 * - `values`: any value that is there at all. For the answer to a write, since servers and webhooks normalise, round and
 *   redirect values in more ways than can be listed.
 */
export type Leeway = "spelling" | "items" | "values";

const writableMetadata = ["labels", "annotations", "finalizers", "ownerReferences"];
const quantityMaps = ["limits", "requests", "hard", "used", "capacity", "allocatable"];
const textMaps = ["data", "labels", "annotations"];
const dateTime = /^\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)$/;
const zeroTime = "0001-01-01T00:00:00Z";

/** The first part of `wanted` that `stored` does not hold. Both are at `path` in their objects. */
export function unmetPart(
  wanted: Json | undefined,
  stored: Json | undefined,
  path: Path,
  leeway: Leeway,
): Path | undefined {
  if (wanted === undefined || wanted === stored) return undefined;
  const isServers = path[0] === "metadata" && path.length > 1 && !writableMetadata.includes(String(path[1]));
  if (leeway === "values" && isServers) return undefined;
  const isAbsent = stored === undefined || stored === null;
  if (isJsonObject(wanted) && (isAbsent || isJsonObject(stored)))
    return firstPath(Object.keys(wanted), (key) =>
      unmetPart(wanted[key], childAt(stored, key), [...path, key], leeway),
    );
  if (isAbsent) return !wanted || wanted === zeroTime || (isList(wanted) && wanted.length === 0) ? undefined : path;
  if (isList(wanted) && isList(stored)) return unmetItem(wanted, stored, path, leeway);
  return leeway === "values" || isSameValue(wanted, stored, path) ? undefined : path;
}

function unmetItem(wanted: readonly Json[], stored: readonly Json[], path: Path, leeway: Leeway): Path | undefined {
  const isPaired = wanted.length === stored.length;
  if (leeway === "spelling" && !isPaired) return path;
  return firstPath([...wanted.keys()], (index) => {
    const [item, place] = [wanted[index], [...path, index]];
    const unmetIn = (other: Json | undefined): Path | undefined => unmetPart(item, other, place, leeway);
    const unmet = unmetIn(stored[index]);
    if (unmet === undefined || leeway === "spelling") return unmet;
    const name = childAt(item, "name");
    const namesakes = name === undefined ? [] : stored.filter((other) => childAt(other, "name") === name);
    if ((namesakes.length > 0 ? namesakes : stored).some((other) => !unmetIn(other))) return undefined;
    if (namesakes.length > 0) return unmetIn(namesakes[0]);
    // A list of another length is another value.
    return isPaired ? unmet : leeway === "values" ? undefined : place;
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
