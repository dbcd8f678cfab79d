/** The places in an object that a row speaks for. */
import { isJsonObject, type Json, type JsonObject } from "../../../formats/json.ts";

export type Path = readonly (string | number)[];

export interface Leaf {
  readonly path: Path;
  readonly value: Json;
}

/** A list is one leaf, unless `byPosition`. So is an empty map, and whatever lies at `maxDepth`. */
export function leavesOf(row: JsonObject, byPosition: boolean, maxDepth = Number.POSITIVE_INFINITY): Leaf[] {
  const leaves: Leaf[] = [];
  const visit = (value: Json, path: Path): void => {
    const isOpened = path.length < maxDepth && (isJsonObject(value) || (byPosition && Array.isArray(value)));
    const children = !isOpened ? [] : Array.isArray(value) ? [...value.entries()] : Object.entries(value as JsonObject);
    if (children.length === 0 && path.length > 0) leaves.push({ path, value });
    for (const [step, child] of children) {
      // Null deletes a key, but a list has no key to delete.
      if (child !== undefined && (child !== null || typeof step === "string")) visit(child, [...path, step]);
    }
  };
  visit(row, []);
  return leaves;
}

export function valueAt(root: Json | undefined, path: Path): Json | undefined {
  return path.reduce(childAt, root);
}

export function childAt(parent: Json | undefined, step: Path[number]): Json | undefined {
  if (typeof step === "number") return Array.isArray(parent) ? parent[step] : undefined;
  return isJsonObject(parent) && Object.hasOwn(parent, step) ? parent[step] : undefined;
}

/** Whether a list on the way is too short even to be appended to. */
export function leavesGap(root: JsonObject, path: Path): boolean {
  return path.some((step, depth) => {
    const list = typeof step === "number" && step > 0 ? (valueAt(root, path.slice(0, depth)) ?? []) : undefined;
    return list !== undefined && Number(step) > (Array.isArray(list) ? list.length : 0);
  });
}

export function isUnder(path: Path, field: readonly (Path[number] | null)[]): boolean {
  return field.length <= path.length && field.every((step, index) => step === null || step === path[index]);
}

export function isEmpty(value: Json | undefined): boolean {
  if (typeof value !== "object" || value === null) return false;
  for (const _ in value) return false;
  return true;
}
