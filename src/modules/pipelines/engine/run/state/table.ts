import type { JsonObject } from "../../../../../formats/json.ts";
import { RowLimitError } from "../../contract/errors.ts";
import type { FieldMask } from "../../contract/types.ts";
import { equalUnderMask } from "../../plan/field-mask.ts";
import type { Meter } from "./meter.ts";
import type { Origin } from "./origin.ts";

/** A row that has come, changed or, with no `value`, gone. */
export interface Change {
  readonly id: string;
  readonly value: JsonObject | undefined;
  readonly origin: Origin;
}

export interface Row extends Change {
  value: JsonObject;
  bytes: number;
}

/** Takes one batch's changes to each of its inputs, at most one for each id, and writes each of its own ids at most once. */
export type Operator = (inputs: readonly (readonly Change[])[]) => Generator<void, void>;

/** Where an operator stands in a dataflow. */
export interface Site {
  readonly meter: Meter;
  readonly table: Table;
  readonly location: string;
}

const bytesPerRow = 160;

/** What a stage last gave for each id. Retraction reads it, and a row is passed on only if its readers could tell. */
export class Table {
  readonly rows = new Map<string, Row>();
  readonly #meter: Meter;
  readonly #location: string;
  readonly #demand: FieldMask;
  #changes: Change[] = [];

  constructor(meter: Meter, location: string, demand: FieldMask) {
    this.#meter = meter;
    this.#location = location;
    this.#demand = demand;
  }

  /** `ownBytes` estimates the memory that the row does not share with the rows it was made from. */
  set(id: string, value: JsonObject, origin: Origin, ownBytes: number): void {
    const bytes = bytesPerRow + id.length + ownBytes;
    const known = this.rows.get(id);
    this.#meter.keep(known === undefined ? 1 : 0, bytes - (known?.bytes ?? 0), this.#location);
    if (known === undefined) {
      const row = { id, value, origin, bytes };
      this.rows.set(id, row);
      this.#changes.push(row);
      return;
    }
    if (this.#meter.stubs.areIn(known.value) || !this.#agree(known.value, value)) this.#changes.push(known);
    known.value = value;
    known.bytes = bytes;
  }

  delete(id: string): void {
    const known = this.rows.get(id);
    if (known === undefined) return;
    this.rows.delete(id);
    this.#meter.keep(-1, -known.bytes, this.#location);
    this.#changes.push({ id, value: undefined, origin: known.origin });
  }

  /** Call it when a row fails. It keeps its last output, unless that holds a stub. */
  failed(id: string): void {
    if (this.#meter.stubs.areIn(this.rows.get(id)?.value)) this.delete(id);
  }

  /** The changes since the last call. */
  drain(): readonly Change[] {
    const changes = this.#changes;
    this.#changes = [];
    return changes;
  }

  #agree(before: JsonObject, after: JsonObject): boolean {
    try {
      return equalUnderMask(before, after, this.#demand, this.#meter.refill());
    } catch (error) {
      // Rows too large to compare are passed on, which is always correct.
      if (error instanceof RowLimitError) return false;
      throw error;
    }
  }
}
