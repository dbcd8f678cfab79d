/** The rows of one target, grouped by the object that they name. */

import { valueAt } from "../../../../formats/field-path.ts";
import { covers, isJsonObject, type Json, type JsonObject, sameJson } from "../../../../formats/json.ts";
import type { ObjectRef } from "../../../../kube/objects/object.ts";
import type { Ownership } from "../../api/ownership.ts";
import { EvaluationError, type FieldPath, type RowChange } from "../../engine/engine.ts";
import { withValuesFrom } from "../fields/edit.ts";
import { splitFields } from "../fields/split.ts";
import type { Rules } from "../plan.ts";
import { type ContentRules, mergeRows, writableContent } from "./content.ts";
import type { SecretValue } from "./secret-data.ts";

interface Row {
  readonly content: JsonObject;
  readonly origin: RowChange["origin"];
  readonly sources: RowChange["sources"];
  readonly mayCreate: boolean;
  /** The batch in which it last changed. */
  batch: number;
}

export interface DesiredObject {
  readonly ref: ObjectRef;
  readonly rows: Map<string, Row>;
  /** When its last row went. Absent if it still has one, or never had one in this run. */
  emptySinceMs?: number;
  /** The last row to go went because of an edit of another controller, which writes its source. */
  followsEdit?: boolean;
  /** The cached result of merging the rows. */
  wanted?: JsonObject;
  /** The object itself as the pipeline saw it when a row last changed, if it is among the sources. */
  seen?: JsonObject;
  /** Set if the rows have changed since `wanted` was computed. An echo is the watch event for our own write. */
  changed?: "by-echo" | "otherwise";
}

/** Why a batch ran. */
export interface BatchCause {
  /** It ran only because of the watch events for our own writes. */
  readonly isEcho?: boolean;
  readonly followsEdit?: boolean;
}

export interface RowTableOptions {
  readonly contentRules: ContentRules;
  /** Throws `EvaluationError`. */
  readonly createWhen?: (row: JsonObject) => boolean;
  /** The values of the Secrets that these source objects were made from. */
  readonly secretValues?: (sources: Iterable<string>) => readonly SecretValue[];
  /** The object's key and names, or why a row with this `metadata` cannot be written. */
  readonly locate: (ref: ObjectRef, metadata: JsonObject) => { readonly key: string; readonly ref: ObjectRef } | string;
  readonly seen?: (key: string) => JsonObject | undefined;
  readonly onClash: (desired: DesiredObject) => void;
}

export class RowTable {
  readonly objects = new Map<string, DesiredObject>();
  /** Errors by row id. A failing row keeps its last good output. */
  readonly errors = new Map<string, string>();
  /** Some row has had a list, so the kind's merge keys matter. */
  hasLists = false;
  readonly #options: RowTableOptions;
  readonly #keys = new Map<string, string>();
  #batch = 0;

  constructor(options: RowTableOptions) {
    this.#options = options;
  }

  /** Takes one batch of changes, and yields the key of each object that they affect. */
  *apply(changes: Iterable<RowChange>, { isEcho, followsEdit }: BatchCause, nowMs: number): Generator<string> {
    const { contentRules, secretValues, locate } = this.#options;
    this.#batch += 1;
    for (const { id, row, origin, sources } of changes) {
      const metadata = (row?.metadata ?? {}) as JsonObject & Partial<ObjectRef>;
      const { name, namespace } = metadata;
      const place = name === undefined ? undefined : locate({ name, namespace: namespace || undefined }, metadata);
      this.errors.delete(id);
      if (typeof place === "string") {
        this.errors.set(id, `the row of ${origin()}: ${place}`);
        continue;
      }
      const mayCreate = row === undefined || this.#mayCreate(row);
      if (typeof mayCreate === "string") {
        this.errors.set(id, `the row of ${origin()}: ${mayCreate}`);
        continue;
      }
      const oldKey = this.#keys.get(id);
      const old = oldKey === undefined ? undefined : this.objects.get(oldKey);
      if (old !== undefined && oldKey !== undefined && oldKey !== place?.key) {
        old.rows.delete(id);
        old.changed = "otherwise";
        if (old.rows.size === 0) old.emptySinceMs = nowMs;
        old.followsEdit = followsEdit;
        this.#keys.delete(id);
        yield oldKey;
      }
      if (row === undefined || place === undefined) continue;
      const desired = this.objects.get(place.key) ?? { ref: place.ref, rows: new Map<string, Row>() };
      const content = writableContent(row, contentRules, () => secretValues?.(sources()) ?? []);
      const known = desired.rows.get(id);
      if (known?.mayCreate === mayCreate && sameJson(known.content, content)) continue;
      desired.rows.set(id, { content, origin, sources, mayCreate, batch: this.#batch });
      this.hasLists ||= hasList(content);
      desired.emptySinceMs = undefined;
      desired.seen = this.#options.seen?.(place.key);
      desired.changed = isEcho && desired.changed !== "otherwise" ? "by-echo" : "otherwise";
      this.objects.set(place.key, desired);
      this.#keys.set(id, place.key);
      yield place.key;
    }
  }

  /**
   * The content that the object should have. If only `volatile` fields (from `@now` or `@rnd`) differ, they keep their
   * values on the first reconcile and after an echo, so that they cause no write loop.
   */
  wanted(
    desired: DesiredObject,
    live: JsonObject | undefined,
    ownership: Ownership | undefined,
    volatile: readonly FieldPath[],
    rules: Rules,
  ): JsonObject | undefined {
    const { onClash } = this.#options;
    const { wanted: before, changed } = desired;
    if (desired.rows.size === 0) return undefined;
    if (changed === undefined) return before;
    const holds = (content: JsonObject): boolean =>
      splitFields(content, rules).every(({ path, value }) => covers(valueAt(live, path), value));
    // Rows of the first batch have no order, so the one that the object already matches wins.
    if (before === undefined && live !== undefined && desired.rows.size > 1) {
      for (const row of desired.rows.values())
        if (row.batch === 1 && holds(withValuesFrom(row.content, volatile, live))) row.batch = 1.5;
    }
    const ranked = [...desired.rows].sort(
      ([leftId, left], [rightId, right]) => left.batch - right.batch || (leftId < rightId ? 1 : -1),
    );
    const contents = ranked.map(([, { content }]) => content);
    const { wanted, clashes } = mergeRows(contents, rules);
    if (clashes) onClash(desired);

    const from = before === undefined ? live : changed === "by-echo" ? before : undefined;
    const pinned = from && volatile.length > 0 ? withValuesFrom(wanted, volatile, from) : undefined;
    const isSame =
      pinned && (before ? sameJson(pinned, before) : ownership?.row === rules.digest(pinned) || holds(pinned));
    desired.wanted = isSame ? pinned : wanted;
    desired.changed = undefined;
    return desired.wanted;
  }

  /** The result of `createWhen`, or its error message. */
  #mayCreate(row: JsonObject): boolean | string {
    try {
      return this.#options.createWhen?.(row) ?? true;
    } catch (error) {
      if (error instanceof EvaluationError) return error.message;
      throw error;
    }
  }
}

export function mayCreate({ rows }: DesiredObject): boolean {
  return [...rows.values()].some((row) => row.mayCreate);
}

/** The names of the source objects that its rows come from. */
export function* sourcesOf(desired: DesiredObject | undefined): Iterable<string> {
  for (const row of desired?.rows.values() ?? []) yield* row.sources();
}

function hasList(value: Json | undefined): boolean {
  return Array.isArray(value) || (isJsonObject(value) && Object.values(value).some(hasList));
}
