import type { JsonObject } from "../../../../../formats/json.ts";
import { RowLimitError } from "../../api/errors.ts";
import type { FieldMask } from "../../api/types.ts";
import { equalUnderMask } from "../../plan/field-mask.ts";
import type { Meter } from "./meter.ts";
import type { Origin } from "./origin.ts";

/** A row that was added, changed or (with no `value`) removed. */
export interface Change {
  readonly id: string;
  readonly value: JsonObject | undefined;
  readonly origin: Origin;
}

export interface Row extends Change {
  value: JsonObject;
  bytes: number;
}

/** Runs one node for one batch. It gets at most one change per input and id, and writes each id at most once. */
export type NodeOperator = (inputs: readonly (readonly Change[])[]) => Generator<void, void>;

/** What a node's operator works with. `table` holds the node's output. */
export interface NodeContext {
  readonly meter: Meter;
  readonly table: Table;
  readonly location: string;
}

const bytesPerRow = 160;

/** A node's current output rows. A change is passed on only if it affects a field that later nodes read. */
export class Table {
  readonly rows = new Map<string, Row>();
  readonly #meter: Meter;
  readonly #location: string;
  readonly #mask: FieldMask;
  #changes: Change[] = [];

  constructor(meter: Meter, location: string, mask: FieldMask) {
    this.#meter = meter;
    this.#location = location;
    this.#mask = mask;
  }

  /** `ownBytes` estimates the memory that the row does not share with the rows it was made from. */
  set(id: string, value: JsonObject, origin: Origin, ownBytes: number): void {
    const bytes = bytesPerRow + id.length + ownBytes;
    const known = this.rows.get(id);
    this.#meter.account(known === undefined ? 1 : 0, bytes - (known?.bytes ?? 0), this.#location);
    if (known === undefined) {
      const row = { id, value, origin, bytes };
      this.rows.set(id, row);
      this.#changes.push(row);
      return;
    }
    if (this.#meter.stubs.areIn(known.value) || !this.#equalToReaders(known.value, value)) this.#changes.push(known);
    known.value = value;
    known.bytes = bytes;
  }

  delete(id: string): void {
    const known = this.rows.get(id);
    if (known === undefined) return;
    this.rows.delete(id);
    this.#meter.account(-1, -known.bytes, this.#location);
    this.#changes.push({ id, value: undefined, origin: known.origin });
  }

  /** Call it when a row fails. The row keeps its last good output, unless that output contains a stub. */
  dropIfStub(id: string): void {
    if (this.#meter.stubs.areIn(this.rows.get(id)?.value)) this.delete(id);
  }

  /** The changes since the last call. */
  drain(): readonly Change[] {
    const changes = this.#changes;
    this.#changes = [];
    return changes;
  }

  #equalToReaders(before: JsonObject, after: JsonObject): boolean {
    try {
      return equalUnderMask(before, after, this.#mask, this.#meter.refill());
    } catch (error) {
      // Rows too large to compare are passed on, which is always correct.
      if (error instanceof RowLimitError) return false;
      throw error;
    }
  }
}
