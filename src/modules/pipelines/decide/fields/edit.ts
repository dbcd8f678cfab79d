/** Copy-on-write edits of a JSON object. */

import { childAt, type ItemStep, indexOf, type Path, valueAt } from "../../../../formats/field-path.ts";
import { isJsonObject, type Json, type JsonObject } from "../../../../formats/json.ts";
import type { FieldPath } from "../../engine/engine.ts";
import { isEmpty } from "./split.ts";

type Container = Json[] | Record<string, Json | undefined>;

/** A copy of an object that can be edited. It copies only the maps and lists on the way to a change, and each once. */
export class Edit {
  readonly #own = new Set<Container>();
  #root: Container;

  constructor(object: JsonObject) {
    this.#root = this.#writable(object, "");
  }

  get object(): JsonObject {
    return this.#root as JsonObject;
  }

  /** Returns the current object. Later edits do not change it. */
  snapshot(): JsonObject {
    const { object } = this;
    this.#own.clear();
    this.#root = this.#writable(object, "");
    return object;
  }

  /** Moves a list item to just before another, unless it is before it already. */
  moveBefore(item: Path, other: Path): void {
    const [above, list] = [item.slice(0, -1), valueAt(this.#root, item.slice(0, -1))];
    if (!Array.isArray(list)) return;
    const [from = -1, to = -1] = [item, other].map((path) => indexOf(list, path.at(-1) as number | ItemStep));
    if (to >= 0 && from > to) this.set(above, list.toSpliced(from, 1).toSpliced(to, 0, list[from] ?? null));
  }

  /** Makes any missing maps and lists on the way. A list that is too short is padded with nulls. */
  set(path: Path, value: Json): void {
    let parent = this.#root;
    for (const [depth, step] of path.entries()) {
      const next = path[depth + 1];
      const child = next === undefined ? value : this.#writable(childAt(parent, step), next);
      if (Array.isArray(parent)) {
        const index = indexOf(parent, step as number | ItemStep);
        while (parent.length < index) parent.push(null);
        parent[index < 0 ? parent.length : index] = child;
      } else {
        Object.defineProperty(parent, String(step), {
          value: child,
          enumerable: true,
          writable: true,
          configurable: true,
        });
      }
      parent = child as Container;
    }
  }

  /** Removes the value at `path`, and each parent that this leaves empty, except for the first `keptDepth` levels. */
  remove(path: Path, keptDepth: number): void {
    const [above, step] = [path.slice(0, -1), path.at(-1)];
    if (step === undefined || valueAt(this.#root, path) === undefined) return;
    const parent = above.length === 0 ? this.#root : this.#writable(valueAt(this.#root, above), step);
    if (Array.isArray(parent)) parent.splice(indexOf(parent, step as number | ItemStep), 1);
    else delete parent[String(step)];
    if (above.length === 0) return;
    this.set(above, parent);
    if (above.length > keptDepth && isEmpty(parent)) this.remove(above, keptDepth);
  }

  /** Returns a container that this edit may change: a map for a string `step`, otherwise a list. */
  #writable(value: Json | undefined, step: Path[number]): Container {
    const fits = typeof step !== "string" ? Array.isArray(value) : isJsonObject(value);
    if (fits && this.#own.has(value as Container)) return value as Container;
    const copy =
      typeof step !== "string" ? [...(fits ? (value as Json[]) : [])] : { ...(fits && (value as JsonObject)) };
    this.#own.add(copy);
    return copy;
  }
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
