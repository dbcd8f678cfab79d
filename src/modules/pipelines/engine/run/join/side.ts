import type { JsonObject } from "../../../../../formats/json.ts";
import { EvaluationError } from "../../api/errors.ts";
import type { EvalContext, Predicate } from "../../expressions/values/context.ts";
import type { Meter } from "../state/meter.ts";
import type { Origin } from "../state/origin.ts";
import { RowErrors } from "../state/row-errors.ts";
import type { Change } from "../state/table.ts";
import { compositeKeys, countOf, type Keys } from "./keys.ts";
import { Multimap } from "./multimap.ts";

export interface CompiledSide {
  /** The side's key in a joined row. The left side of a left join has none, since its rows are already joined. */
  readonly name: string | undefined;
  readonly filters: readonly Predicate[];
  readonly terms: readonly ((row: JsonObject, context: EvalContext) => Keys)[];
  /** For each index, the positions of its terms in `terms`. */
  readonly indexes: readonly (readonly number[])[];
}

export interface Entry {
  readonly id: string;
  readonly origin: Origin;
  value: JsonObject;
  /** The keys of each term. A row that can match nothing has none, and is in no index. */
  keys: readonly Keys[] | undefined;
  /** The last batch that changed it. */
  batch: number;
  bytes: number;
}

const bytesPerEntry = 160;
const bytesPerKey = 90;

/** The rows of one side of a join, and their indexes. */
export class JoinSide {
  readonly entries = new Map<string, Entry>();
  readonly #compiled: CompiledSide;
  readonly #indexes: readonly { readonly terms: readonly number[]; readonly rows: Multimap<string, Entry> }[];
  readonly #meter: Meter;
  readonly #location: string;
  readonly #rowErrors: RowErrors;

  constructor(compiled: CompiledSide, meter: Meter, location: string) {
    this.#compiled = compiled;
    this.#indexes = compiled.indexes.map((terms) => ({ terms, rows: new Multimap() }));
    this.#meter = meter;
    this.#location = location;
    this.#rowErrors = new RowErrors(meter, location);
  }

  find(index: number, key: string): Iterable<Entry> {
    return this.#indexes[index]?.rows.get(key) ?? [];
  }

  /** Returns the entry that changed. A row whose keys fail keeps its previous entry, unless that was a stub. */
  apply(change: Change, batch: number): Entry | undefined {
    const { id, value, origin } = change;
    let keys: readonly Keys[] | undefined;
    try {
      keys = value && this.#keysOf(value);
      this.#rowErrors.clear(id);
    } catch (error) {
      this.#rowErrors.record(id, origin, error);
      const isStub = this.#meter.stubs.areIn(this.entries.get(id)?.value);
      return isStub ? this.#enter({ id, value: undefined, origin }, undefined, batch) : undefined;
    }
    return this.#enter(change, keys, batch);
  }

  #enter({ id, value, origin }: Change, keys: readonly Keys[] | undefined, batch: number): Entry | undefined {
    let entry = this.entries.get(id);
    if (entry === undefined) {
      if (value === undefined) return undefined;
      entry = { id, origin, value, keys: undefined, batch, bytes: 0 };
      this.entries.set(id, entry);
    }
    const bytes = value === undefined ? 0 : this.#bytesOf(keys);
    this.#meter.account(0, bytes - entry.bytes, this.#location);
    entry.bytes = bytes;
    entry.batch = batch;
    if (!sameKeys(entry.keys, keys)) {
      this.#index("delete", entry);
      entry.keys = keys;
      this.#index("add", entry);
    }
    if (value === undefined) this.entries.delete(id);
    else entry.value = value;
    return entry;
  }

  #keysOf(value: JsonObject): readonly Keys[] | undefined {
    const { name, terms } = this.#compiled;
    const row = name === undefined ? value : { [name]: value };
    if (!this.#mayMatch(row, this.#meter.startEvaluation())) return undefined;
    const context = this.#meter.refill();
    let possible = true;
    const keys = terms.map((term) => {
      const own = possible ? term(row, context) : [];
      possible = countOf(own) > 0;
      return own;
    });
    return possible ? keys : undefined;
  }

  /** A filter's error is left for the check of each tuple, so it is reported only if the row has a match. */
  #mayMatch(row: JsonObject, context: EvalContext): boolean {
    try {
      return this.#compiled.filters.every((holds) => holds(row, context));
    } catch (error) {
      if (error instanceof EvaluationError) return true;
      throw error;
    }
  }

  #index(action: "add" | "delete", entry: Entry): void {
    const { keys } = entry;
    if (keys === undefined) return;
    for (const { terms, rows } of this.#indexes) {
      for (const key of compositeKeys(terms.map((term) => keys[term] ?? []))) rows[action](key, entry);
    }
  }

  #bytesOf(keys: readonly Keys[] | undefined): number {
    if (keys === undefined) return bytesPerEntry;
    let bytes = bytesPerEntry;
    for (const own of keys) if (typeof own !== "string") bytes += bytesPerKey * own.length;
    for (const { terms } of this.#indexes) {
      let count = 1;
      let length = 0;
      for (const term of terms) {
        const own = keys[term] ?? [];
        if (typeof own === "string") length += own.length;
        else count = own.length;
      }
      bytes += count * (bytesPerKey + length);
    }
    return bytes;
  }
}

function sameKeys(left: readonly Keys[] | undefined, right: readonly Keys[] | undefined): boolean {
  if (left === undefined || right === undefined) return left === right;
  return left.every((keys, term) => {
    const others = right[term] ?? [];
    if (typeof keys === "string" || typeof others === "string") return keys === others;
    return keys.length === others.length && keys.every((key, index) => key === others[index]);
  });
}
