/** The places in an object that a row speaks for. */
import { isJsonObject, type Json, type JsonObject } from "../../../formats/json.ts";
import type { FieldPath } from "../engine/contract.ts";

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

function childAt(parent: Json | undefined, step: Path[number]): Json | undefined {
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

export function isUnder(path: Path, field: FieldPath): boolean {
  return field.length <= path.length && field.every((step, index) => step === null || step === path[index]);
}

type Container = Json[] | Record<string, Json | undefined>;

/** A copy of an object that can be edited. It copies only the maps and lists on the way to a change, and each once. */
export class Edit {
  readonly #own = new Set<Container>();
  readonly #root: Container;

  constructor(object: JsonObject) {
    this.#root = this.#writable(object, "");
  }

  get object(): JsonObject {
    return this.#root as JsonObject;
  }

  /** Makes any missing maps and lists on the way. An index past a list's end appends. */
  set(path: Path, value: Json): void {
    let parent = this.#root;
    for (const [depth, step] of path.entries()) {
      const next = path[depth + 1];
      const child = next === undefined ? value : this.#writable(childAt(parent, step), next);
      if (Array.isArray(parent)) parent[Math.min(Number(step), parent.length)] = child;
      else Object.defineProperty(parent, step, { value: child, enumerable: true, writable: true, configurable: true });
      parent = child as Container;
    }
  }

  /** Takes out what is at `path`, and each map or list that this leaves empty, but for the first `keptDepth`. */
  remove(path: Path, keptDepth: number): void {
    const [above, step] = [path.slice(0, -1), path.at(-1)];
    if (step === undefined || valueAt(this.#root, path) === undefined) return;
    const parent = above.length === 0 ? this.#root : this.#writable(valueAt(this.#root, above), step);
    if (Array.isArray(parent)) parent.splice(Number(step), 1);
    else delete parent[step];
    if (above.length === 0) return;
    this.set(above, parent);
    if (above.length > keptDepth && isEmpty(parent)) this.remove(above, keptDepth);
  }

  /** A container of our own, of the type that `step` needs. */
  #writable(value: Json | undefined, step: Path[number]): Container {
    const fits = typeof step === "number" ? Array.isArray(value) : isJsonObject(value);
    if (fits && this.#own.has(value as Container)) return value as Container;
    const copy =
      typeof step === "number" ? [...(fits ? (value as Json[]) : [])] : { ...(fits && (value as JsonObject)) };
    this.#own.add(copy);
    return copy;
  }
}

export function isEmpty(value: Json | undefined): boolean {
  if (typeof value !== "object" || value === null) return false;
  for (const _ in value) return false;
  return true;
}

/** `row` with the values that `from` has at `fields`. */
export function withValuesFrom(row: JsonObject, fields: readonly FieldPath[], from: JsonObject): JsonObject {
  const edit = new Edit(row);
  const visit = (value: Json | undefined, path: Path, [step, ...rest]: FieldPath): void => {
    if (typeof value === "undefined") return;
    if (step === undefined) {
      const theirs = valueAt(from, path);
      if (theirs !== undefined && path.length > 0) edit.set(path, theirs);
      return;
    }
    const all = Array.isArray(value) ? [...value.keys()] : isJsonObject(value) ? Object.keys(value) : [];
    for (const one of step === null ? all : [step]) visit(childAt(value, one), [...path, one], rest);
  };
  for (const field of fields) visit(row, [], field);
  return edit.object;
}
