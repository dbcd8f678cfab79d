import { isDeepStrictEqual } from "node:util";
import { type KubeObject, keyOf, type ObjectRef } from "../objects/object.ts";

export type Change<T> =
  | {
      readonly type: "added";
      readonly object: T;
      /** The object is from the first list, and so is not new. */
      readonly initial: boolean;
    }
  | { readonly type: "modified"; readonly object: T; readonly previous: T }
  | { readonly type: "deleted"; readonly object: T };

/** The values under which an object is found. The function itself names the index, so define it once. */
export type Index<T> = (object: T) => readonly string[];

export interface Reader<T> {
  get(ref: ObjectRef): T | undefined;
  list(): T[];
  byIndex(index: Index<T>, value: string): T[];
}

/** An object whose version does not say whether it has changed has a digest of its content under this key. */
export const contentDigest: unique symbol = Symbol("contentDigest");

/** Objects by key, with indexes that are built on first use and change in the same step as the objects. */
export class Store<T extends KubeObject> implements Reader<T> {
  #objects = new Map<string, T>();
  readonly #indexes = new Map<Index<T>, Map<string, Set<T>>>();

  get size(): number {
    return this.#objects.size;
  }

  get(ref: ObjectRef): T | undefined {
    return this.#objects.get(keyOf(ref));
  }

  list(): T[] {
    return [...this.#objects.values()];
  }

  byIndex(index: Index<T>, value: string): T[] {
    let entries = this.#indexes.get(index);
    if (entries === undefined) {
      entries = new Map();
      for (const object of this.#objects.values()) addToIndex(entries, index, object);
      this.#indexes.set(index, entries);
    }
    return [...(entries.get(value) ?? [])];
  }

  /** The stored copy of `object` if nothing has changed, so that a relist holds one copy and not two. */
  reuse(object: T): T {
    const stored = this.size > 0 ? this.get(object.metadata) : undefined;
    return stored !== undefined && isUnchanged(stored, object) ? stored : object;
  }

  put(object: T): Change<T>[] {
    const previous = this.get(object.metadata);
    const changes = differences(previous, object, false);
    if (changes.length > 0) this.#swap(keyOf(object.metadata), previous, object);
    return changes;
  }

  remove(object: T): Change<T>[] {
    const previous = this.get(object.metadata);
    if (previous === undefined) return [];
    this.#swap(keyOf(object.metadata), previous, undefined);
    // An object that stops matching a selector leaves with labels that no subscriber would recognise.
    return [{ type: "deleted", object: previous }];
  }

  /** Takes `objects`, keyed by `keyOf`, as the whole contents in one step, and returns what that changed. */
  replace(objects: Map<string, T>, initial: boolean): Change<T>[] {
    const changes: Change<T>[] = [];
    for (const [key, object] of this.#objects) if (!objects.has(key)) changes.push({ type: "deleted", object });
    for (const [key, object] of objects) changes.push(...differences(this.#objects.get(key), object, initial));
    this.#objects = objects;
    if (changes.length > 0) this.#indexes.clear();
    return changes;
  }

  #swap(key: string, previous: T | undefined, next: T | undefined): void {
    if (next === undefined) this.#objects.delete(key);
    else this.#objects.set(key, next);
    for (const [index, entries] of this.#indexes) {
      if (previous !== undefined) removeFromIndex(entries, index, previous);
      if (next !== undefined) addToIndex(entries, index, next);
    }
  }
}

type Digested = KubeObject & { readonly [contentDigest]?: string };

function isUnchanged(left: Digested, right: Digested): boolean {
  if (right[contentDigest] !== undefined) return left[contentDigest] === right[contentDigest];
  // After a restore of etcd, a version is used again for other contents.
  return left.metadata.resourceVersion === right.metadata.resourceVersion && isDeepStrictEqual(left, right);
}

function differences<T extends KubeObject>(previous: T | undefined, object: T, initial: boolean): Change<T>[] {
  if (previous === undefined) return [{ type: "added", object, initial }];
  if (isUnchanged(previous, object)) return [];
  if (previous.metadata.uid === object.metadata.uid) return [{ type: "modified", object, previous }];
  return [
    { type: "deleted", object: previous },
    { type: "added", object, initial },
  ];
}

function addToIndex<T>(entries: Map<string, Set<T>>, index: Index<T>, object: T): void {
  for (const value of index(object)) entries.set(value, (entries.get(value) ?? new Set<T>()).add(object));
}

function removeFromIndex<T>(entries: Map<string, Set<T>>, index: Index<T>, object: T): void {
  for (const value of index(object)) {
    const objects = entries.get(value);
    objects?.delete(object);
    if (objects?.size === 0) entries.delete(value);
  }
}
