import type { JsonObject } from "../../../../formats/json.ts";
import { timestamp } from "../../../../formats/time.ts";
import type { Dialect } from "../../engine/engine.ts";
import type { SourceConfig } from "../../spec/parse.ts";
import { viewVersion } from "../../views/store.ts";
import type { Clock } from "../clock.ts";
import type { SourceInput } from "./source.ts";

/** A OneShot, which fires as it starts, or a Periodic, which first fires after one period. */
export class TriggerSource implements SourceInput {
  readonly notReady = undefined;
  /** If true, a tick adds no row, but has all rows evaluated again. */
  readonly refreshes: boolean;
  hasChanges: boolean;
  readonly #config: SourceConfig;
  readonly #dialect: Dialect;
  readonly #clock: Clock;
  #hasFired = false;
  #cancel: (() => void) | undefined;

  constructor(config: SourceConfig, dialect: Dialect, clock: Clock, onChange: () => void) {
    this.#config = config;
    this.#dialect = dialect;
    this.#clock = clock;
    this.hasChanges = config.type === "OneShot";
    this.refreshes = config.type === "Periodic" && dialect.triggers === "objects";
    const wait = (): void => {
      this.#cancel = clock.after(config.periodMs, () => {
        this.hasChanges = true;
        wait();
        onChange();
      });
    };
    if (config.type === "Periodic") wait();
  }

  /** The trigger's row is still to come, so nothing may be swept yet. */
  get isAwaited(): boolean {
    return !this.refreshes && !this.#hasFired;
  }

  take(): Iterable<readonly [string, JsonObject]> {
    const { type, kind, group, namespace } = this.#config;
    const fires = this.hasChanges && !this.refreshes;
    this.hasChanges = false;
    if (!fires) return [];
    this.#hasFired = true;
    const name = type === "OneShot" ? "one-shot-trigger" : "periodic-trigger";
    const triggeredAt = timestamp(this.#clock.nowMs());
    if (this.#dialect.triggers === "rows")
      return [[name, { type, kind, name, triggeredAt, ...(namespace && { namespace }) }]];
    const metadata = { name, labels: { "dcontroller.io/last-triggered": triggeredAt } };
    return [[name, { apiVersion: `${group}/${viewVersion}`, kind, metadata }]];
  }

  close(): void {
    this.#cancel?.();
  }
}
