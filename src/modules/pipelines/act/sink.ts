import type { Rules } from "../decide/plan.ts";
import type { Shaping } from "../decide/rows.ts";
import type { Clock } from "../host/clock.ts";
import type { Meter } from "../status/meter.ts";

/** What a target of either sort needs of its controller. */
export interface SinkSurroundings {
  readonly shaping: Shaping;
  readonly rules: Rules;
  readonly retractDelayMs: number;
  /** The text of the pipeline. Whatever stands in it is no secret. */
  readonly program: string;
  readonly clock: Clock;
  readonly meter: Meter;
  readonly isPaused: () => boolean;
  /** Whether an object that has had no row in this run is sure to get none. */
  readonly maySweep: () => boolean;
  /** No row fails or waits for a trigger, in this controller or in one whose view it reads. */
  readonly hasAllRows: () => boolean;
  /** Of this controller, or of one whose view it reads. */
  readonly anyRowFails: () => boolean;
  /** A Secret feeds the controller, directly or through views. */
  readonly isSensitive: () => boolean;
  /** For a controller that has been removed: the marks of those that its Operator has now. */
  readonly heirs: () => readonly string[];
  /** Asks for a batch. */
  readonly wake: () => void;
  readonly onStanding: () => void;
  readonly onClash: (object: string) => void;
  readonly onBug: (error: unknown) => void;
}
