/** The objects that one target of one controller wants, each with the rows that name it. */
import { covers, type JsonObject, sameJson } from "../../../formats/json.ts";
import type { ObjectRef } from "../../../kube/objects.ts";
import type { FieldPath, RowChange } from "../engine/contract.ts";
import { withValuesFrom } from "./edit.ts";
import { leavesOf, valueAt } from "./leaves.ts";
import type { Claim, Rules } from "./plan.ts";
import { combined, type Shaping, shaped } from "./rows.ts";

interface Row {
  readonly content: JsonObject;
  readonly origin: () => string;
  /** The batch in which it last changed. */
  turn: number;
}

export interface Wish {
  readonly ref: ObjectRef;
  readonly rows: Map<string, Row>;
  /** When its last row went. Absent if it still has one, or never had one in this run. */
  emptySinceMs?: number;
  /** The rows as one, as last worked out. */
  wanted?: JsonObject;
  /** The object itself as the pipeline saw it when a row last changed, if it is among the sources. */
  seen?: JsonObject;
  /** How the rows have changed since: by our own write coming back, or for some other reason. */
  changed?: "by-echo" | "otherwise";
}

export interface TableOptions {
  readonly shaping: Shaping;
  readonly rules: Rules;
  /** The object's key and names, or why a row with this `metadata` cannot be written. */
  readonly locate: (ref: ObjectRef, metadata: JsonObject) => { readonly key: string; readonly ref: ObjectRef } | string;
  readonly seen?: (key: string) => JsonObject | undefined;
  readonly onClash: (wish: Wish) => void;
}

export class Table {
  readonly wishes = new Map<string, Wish>();
  /** By row id. Such a row keeps its last good output. */
  readonly errors = new Map<string, string>();
  readonly #options: TableOptions;
  readonly #keys = new Map<string, string>();
  #turn = 0;

  constructor(options: TableOptions) {
    this.#options = options;
  }

  /** Takes one batch of changes, and yields the key of each object that they affect. */
  *apply(changes: Iterable<RowChange>, isEcho: boolean, nowMs: number): Generator<string> {
    this.#turn += 1;
    for (const { id, row, origin } of changes) {
      const metadata = (row?.metadata ?? {}) as JsonObject & Partial<ObjectRef>;
      const { name, namespace } = metadata;
      const place =
        name === undefined ? undefined : this.#options.locate({ name, namespace: namespace || undefined }, metadata);
      this.errors.delete(id);
      if (typeof place === "string") {
        this.errors.set(id, `the row of ${origin()}: ${place}`);
        continue;
      }
      const oldKey = this.#keys.get(id);
      const old = oldKey === undefined ? undefined : this.wishes.get(oldKey);
      if (old !== undefined && oldKey !== undefined && oldKey !== place?.key) {
        old.rows.delete(id);
        old.changed = "otherwise";
        if (old.rows.size === 0) old.emptySinceMs = nowMs;
        this.#keys.delete(id);
        yield oldKey;
      }
      if (row === undefined || place === undefined) continue;
      const wish = this.wishes.get(place.key) ?? { ref: place.ref, rows: new Map<string, Row>() };
      const content = shaped(row, this.#options.shaping);
      if (sameJson(wish.rows.get(id)?.content, content)) continue;
      wish.rows.set(id, { content, origin, turn: this.#turn });
      wish.emptySinceMs = undefined;
      wish.seen = this.#options.seen?.(place.key);
      wish.changed = isEcho && wish.changed !== "otherwise" ? "by-echo" : "otherwise";
      this.wishes.set(place.key, wish);
      this.#keys.set(id, place.key);
      yield place.key;
    }
  }

  /**
   * What is wanted of an object now. `volatile` fields keep the values that they have if nothing else differs, both when
   * the object is first looked at and when only our own write has come back.
   */
  wanted(
    wish: Wish,
    live: JsonObject | undefined,
    claim: Claim | undefined,
    volatile: readonly FieldPath[],
  ): JsonObject | undefined {
    const { rules, onClash } = this.#options;
    const { wanted: before, changed } = wish;
    if (wish.rows.size === 0) return undefined;
    if (changed === undefined) return before;
    const holds = (content: JsonObject): boolean =>
      leavesOf(content, rules.byPosition).every(({ path, value }) => covers(valueAt(live, path), value));
    // Rows that came together have no last one, so the one that is already in place wins.
    if (before === undefined && live !== undefined && wish.rows.size > 1) {
      for (const row of wish.rows.values())
        if (row.turn === 1 && holds(withValuesFrom(row.content, volatile, live))) row.turn = 1.5;
    }
    const ranked = [...wish.rows].sort(
      ([leftId, left], [rightId, right]) => left.turn - right.turn || (leftId < rightId ? 1 : -1),
    );
    const { wanted, clashes } = combined(
      ranked.map(([, { content }]) => content),
      rules.type,
      rules.byPosition,
    );
    if (clashes) onClash(wish);

    const from = before === undefined ? live : changed === "by-echo" ? before : undefined;
    const pinned = from && volatile.length > 0 ? withValuesFrom(wanted, volatile, from) : undefined;
    const isSame =
      pinned && (before ? sameJson(pinned, before) : claim ? claim.row === rules.digest(pinned) : holds(pinned));
    wish.wanted = isSame ? pinned : wanted;
    wish.changed = undefined;
    return wish.wanted;
  }
}
