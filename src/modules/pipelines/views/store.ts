/** Views: schemaless objects that exist only in memory. */

import { createHash } from "node:crypto";
import { type JsonObject, sameJson } from "../../../formats/json.ts";
import type { Labels } from "../../../formats/selector.ts";
import type { ObjectRef } from "../../../kube/objects/object.ts";
import type { SourceObject } from "../api/objects.ts";

export const viewVersion = "v1alpha1";
const groupSuffix = ".view.dcontroller.io";

export function viewGroup(operator: string): string {
  return `${operator}${groupSuffix}`;
}

/** The Operator whose views are in `group`, if it is a group of views. */
export function operatorOfGroup(group: string): string | undefined {
  return group.endsWith(groupSuffix) ? group.slice(0, -groupSuffix.length) : undefined;
}

/** Kinds are told apart without regard to case, as their resource names are. */
export function viewId({ group, kind }: Pick<View, "group" | "kind">): string {
  return `${group}/${kind.toLowerCase()}`;
}

/** As pipelines see it: with no `uid` or `resourceVersion`. */
export type ViewObject = JsonObject & {
  readonly metadata: JsonObject & ObjectRef & { readonly labels?: Labels; readonly annotations?: Labels };
};

export interface ViewEntry {
  readonly object: ViewObject;
  /** The value of `Views.version` when it was last written. */
  readonly version: number;
  readonly createdMs: number;
}

/** `outside` is the server or a program that uses the library. */
export type Writer = "pipeline" | "outside";

/** `before` is absent for a new object, and `after` for a deleted one. */
export interface ViewChange {
  readonly key: string;
  readonly version: number;
  readonly by: Writer;
  readonly before: ViewEntry | undefined;
  readonly after: ViewEntry | undefined;
}

/** Namespaces and names are arbitrary here, so either may hold a slash. */
export function viewKey({ namespace = "", name }: ObjectRef): string {
  return `${namespace.replace(/[%/]/g, encodeURIComponent)}/${name}`;
}

export function viewUid({ group, kind }: View, { namespace = "", name }: ObjectRef): string {
  const hex = createHash("sha256").update([group, viewVersion, kind, namespace, name].join("/")).digest("hex");
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}

/** The objects of one kind. */
export class View {
  readonly group: string;
  readonly kind: string;
  /** The targets that write it. */
  readonly writers = new Set<{ originObjects(key: string, visited: Set<object>): Iterable<SourceObject> }>();
  readonly #views: Views;
  readonly #entries = new Map<string, ViewEntry>();
  readonly #listeners = new Set<(change: ViewChange) => void>();

  constructor(views: Views, group: string, kind: string) {
    this.#views = views;
    this.group = group;
    this.kind = kind;
  }

  get entries(): ReadonlyMap<string, ViewEntry> {
    return this.#entries;
  }

  /** Stores `object` under this view's `apiVersion` and `kind`. An equal object is no change. */
  put(object: ViewObject, by: Writer): ViewEntry {
    const { uid: _, resourceVersion: __, managedFields: ___, creationTimestamp, ...rest } = object.metadata;
    // A client only echoes the `creationTimestamp` that the server showed, so drop it. From a pipeline it is data.
    const metadata = by === "pipeline" && creationTimestamp !== undefined ? { ...rest, creationTimestamp } : rest;
    const stored = { ...object, apiVersion: `${this.group}/${viewVersion}`, kind: this.kind, metadata } as ViewObject;
    const key = viewKey(object.metadata);
    const before = this.#entries.get(key);
    if (before !== undefined && sameJson(before.object, stored)) return before;
    const after = { object: stored, version: this.#views.advance(), createdMs: before?.createdMs ?? Date.now() };
    this.#entries.set(key, after);
    this.#notify({ key, version: after.version, by, before, after });
    return after;
  }

  delete(key: string, by: Writer): ViewEntry | undefined {
    const before = this.#entries.get(key);
    if (!this.#entries.delete(key)) return undefined;
    this.#notify({ key, version: this.#views.advance(), by, before, after: undefined });
    return before;
  }

  /** `listener` is called during each write, and must not throw. Returns the function that ends the subscription. */
  subscribe(listener: (change: ViewChange) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  #notify(change: ViewChange): void {
    for (const listener of [...this.#listeners]) listener(change);
  }
}

/** All views of a process. One exists for as long as some Operator names it, and its own Operator exists. */
export class Views {
  readonly #views = new Map<string, View>();
  readonly #onRemoved = new Set<(view: View) => void>();
  /** It starts from the clock, so that a version from before a restart is never taken for a current one. */
  #version = Date.now() * 1000;

  get version(): number {
    return this.#version;
  }

  advance(): number {
    this.#version += 1;
    return this.#version;
  }

  all(): View[] {
    return [...this.#views.values()];
  }

  find(group: string, kind: string): View | undefined {
    return this.#views.get(viewId({ group, kind }));
  }

  declare(group: string, kind: string): View {
    const view = this.find(group, kind) ?? new View(this, group, kind);
    this.#views.set(viewId(view), view);
    return view;
  }

  /** Sends no delete events for its objects: readers must not mistake a removed view for an empty one. */
  remove(view: View): void {
    this.#views.delete(viewId(view));
    for (const listener of [...this.#onRemoved]) listener(view);
  }

  onRemoved(listener: (view: View) => void): () => void {
    this.#onRemoved.add(listener);
    return () => this.#onRemoved.delete(listener);
  }
}
