import type { JsonObject } from "../../formats/json.ts";
import type { Next } from "./workers.ts";

export interface ConditionReport {
  readonly type: string;
  readonly status: "True" | "False" | "Unknown";
  readonly reason: string;
  readonly message?: string;
}

export interface StatusReport {
  readonly conditions: readonly ConditionReport[];
  /** All of the status but `conditions` and `observedGeneration`. Absent keeps what is there. */
  readonly fields?: JsonObject;
}

/** What a reconcile found, and when to look again. Make one with the functions below. */
export interface Outcome {
  readonly next: Next;
  readonly report?: StatusReport;
}

export interface Extras {
  readonly requeueAfterMs?: number;
  readonly status?: JsonObject;
  /** Conditions beside `Ready`. Those of the controller's types that are left out are removed. */
  readonly conditions?: readonly ConditionReport[];
}

/** Nothing to report. Without `requeueAfterMs`, the next run comes with the next change. */
export function done(requeueAfterMs?: number): Outcome {
  return { next: requeueAfterMs === undefined ? { do: "rest" } : { do: "runAgain", afterMs: requeueAfterMs } };
}

/** Try again after a growing delay; the cause has been reported some other way. */
export function retry(): Outcome {
  return { next: { do: "retry" } };
}

export function ready(reason: string, message = "", extras: Extras = {}): Outcome {
  return reporting({ type: "Ready", status: "True", reason, message }, extras);
}

export function progressing(reason: string, message: string, extras: Extras = {}): Outcome {
  return reporting({ type: "Ready", status: "False", reason, message }, extras);
}

/** Only a change can help, so there is no retry unless `requeueAfterMs` asks for one. */
export function stalled(reason: string, message: string, extras: Extras = {}): Outcome {
  const outcome = progressing(reason, message, extras);
  return extras.requeueAfterMs === undefined ? { ...outcome, next: { do: "fail", terminal: true } } : outcome;
}

function reporting(condition: ConditionReport, { requeueAfterMs, status, conditions = [] }: Extras): Outcome {
  return { ...done(requeueAfterMs), report: { conditions: [condition, ...conditions], fields: status } };
}
