import { EvaluationError } from "../../api/errors.ts";
import type { Meter } from "./meter.ts";
import { describeOrigin, type Origin } from "./origin.ts";

const bytesPerError = 640;

/** The rows of one stage that currently fail. Each counts toward the row limit, so errors cannot pile up. */
export class RowErrors {
  readonly #keys = new Map<string, string>();
  readonly #meter: Meter;
  readonly #location: string;

  constructor(meter: Meter, location: string) {
    this.#meter = meter;
    this.#location = location;
  }

  /** Rethrows any error that is not an `EvaluationError`. */
  record(id: string, origin: Origin, error: unknown): void {
    if (!(error instanceof EvaluationError)) throw error;
    const meter = this.#meter;
    let key = this.#keys.get(id);
    if (key === undefined) {
      meter.account(1, bytesPerError, this.#location);
      key = meter.nextErrorKey();
      this.#keys.set(id, key);
    }
    meter.errors.set(key, `${meter.messagePrefix}, ${error.message} (from ${describeOrigin(origin)})`);
  }

  clear(id: string): void {
    const key = this.#keys.size === 0 ? undefined : this.#keys.get(id);
    if (key === undefined) return;
    this.#keys.delete(id);
    this.#meter.errors.delete(key);
    this.#meter.account(-1, -bytesPerError, this.#location);
  }
}
