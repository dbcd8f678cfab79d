/** Whether the server has stored what was asked for. Its defaults and its own spellings make no difference. */
import { isJsonObject, isList, type Json, sameJson } from "../../formats/json.ts";
import { compareQuantities } from "../../formats/quantity.ts";
import { childAt, type Path } from "./paths.ts";

const writableMetadata = ["labels", "annotations", "finalizers", "ownerReferences"];
/** In these, 0 asks the server to choose. */
const defaultedNumbers =
  /^(?:(?:node|target|healthCheckNode)Port|(?:timeout|period)Seconds|(?:success|failure)Threshold)$/;
const dateTime = /^\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)$/;

/** The first part of `wanted` that `stored` does not hold. Both are at `path` in their objects. */
export function unmetPart(wanted: Json | undefined, stored: Json | undefined, path: Path): Path | undefined {
  if (wanted === undefined || wanted === null || wanted === stored) return undefined;
  if (path[0] === "metadata" && path.length > 1 && !writableMetadata.includes(String(path[1]))) return undefined;
  if (isJsonObject(wanted))
    return firstPath(Object.keys(wanted), (key) => unmetPart(wanted[key], childAt(stored, key), [...path, key]));
  if (!isList(wanted)) return isHeld(wanted, stored, String(path.at(-1))) ? undefined : path;
  const items = isList(stored) ? stored : [];
  return firstPath([...wanted.keys()], (index) => {
    const [item, place] = [wanted[index], [...path, index]];
    const unmet = unmetPart(item, items[index], place);
    // A webhook may have sorted the items, or added some.
    if (unmet === undefined || items.some((other) => !unmetPart(item, other, place))) return undefined;
    const name = childAt(item, "name");
    const namesake = name === undefined ? undefined : items.find((other) => childAt(other, "name") === name);
    if (namesake !== undefined) return unmetPart(item, namesake, place);
    return items.length === wanted.length ? unmet : place;
  });
}

function isHeld(wanted: Json, stored: Json | undefined, field: string): boolean {
  // Go leaves zero values out, and defaults take their place.
  if (stored === undefined || stored === null) return !wanted;
  if (wanted === "" || (wanted === 0 && defaultedNumbers.test(field)) || sameJson(wanted, stored)) return true;
  const [left, right] = [String(wanted), String(stored)];
  const seconds = (text: string): number => Math.floor(Date.parse(text) / 1000);
  if (dateTime.test(left) && dateTime.test(right)) return seconds(left) === seconds(right);
  // Base64 may come in lines.
  return compareQuantities(left, right) === 0 || (/^[\w+/=\r\n]+$/.test(left) && left.replace(/\s/g, "") === right);
}

export function firstPath<T>(steps: readonly T[], search: (step: T) => Path | undefined): Path | undefined {
  for (const step of steps) {
    const found = search(step);
    if (found !== undefined) return found;
  }
  return undefined;
}
