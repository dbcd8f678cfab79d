import type { Origin } from "./origin.ts";
import type { Stubs } from "./stubs.ts";
import type { Change, Table } from "./table.ts";

/**
 * Tracks the objects of a source that have passed the leading joins and selections. The others are in no output row, so
 * a stub is enough for them.
 */
export class UsedObjects {
  /** The keys that are used, but for which only a stub has been put. */
  readonly stubsInUse = new Set<string>();
  readonly #table: Table;
  readonly #prefix: string;
  /** An object counts as used until it is removed. */
  readonly #used = new Set<string>();
  readonly #removed = new Set<string>();
  readonly #stubs: Stubs;

  constructor(table: Table, kind: string, stubs: Stubs) {
    this.#stubs = stubs;
    this.#table = table;
    this.#prefix = `${kind} `;
  }

  isUsed(key: string): boolean {
    return this.#used.has(key);
  }

  /** Call it when the source's table has taken a new object, or none, for this key. */
  changed(key: string): void {
    if (!this.#used.has(key)) return;
    const object = this.#table.rows.get(key)?.value;
    if (object === undefined) this.#removed.add(key);
    if (this.#stubs.areIn(object)) this.stubsInUse.add(key);
    else this.stubsInUse.delete(key);
  }

  passed({ value, origin }: Change): void {
    if (value !== undefined) this.#use(origin);
  }

  /** Only after a whole batch is a removed object sure to be in no row. */
  endBatch(): void {
    for (const key of this.#removed) if (!this.#table.rows.has(key)) this.#used.delete(key);
    this.#removed.clear();
  }

  /** Groups are skipped, since their members were already marked in an earlier branch. */
  #use(origin: Origin): void {
    if (typeof origin !== "string") {
      if (!("origins" in origin)) for (const part of origin) this.#use(part);
      return;
    }
    const row = origin.startsWith(this.#prefix) ? this.#table.rows.get(origin.slice(this.#prefix.length)) : undefined;
    if (row === undefined || this.#used.has(row.id)) return;
    this.#used.add(row.id);
    this.changed(row.id);
  }
}
