/** A report is what users see of a workload's migration: in its state, its conditions and the command line. */

export type Phase = "Pending" | "Running" | "Succeeded" | "Failed" | "Blocked";

export interface Report {
  readonly phase: Phase;
  readonly reason: string;
  readonly message: string;
}

export function newReport(phase: Phase, reason: string, message: string): Report {
  return { phase, reason, message };
}

/** Whether it needs a person in order to go on. */
export function isStuck({ phase, reason }: Report): boolean {
  return phase === "Failed" || phase === "Blocked" || reason === "MigrationStuck";
}

/** A report, and when to reconcile again if the passing of time alone changes it. */
export interface TimedReport {
  readonly report: Report;
  readonly requeueAfterMs?: number;
}

/** `Pending` for `blockAfterMs` after `sinceMs`, and `Blocked` from then on. */
export function pendingThenBlocked(
  blockAfterMs: number,
  { reason, message }: Omit<Report, "phase">,
  sinceMs: number,
  nowMs: number,
): TimedReport {
  const requeueAfterMs = sinceMs + blockAfterMs - nowMs;
  if (requeueAfterMs <= 0 || blockAfterMs === 0) return { report: newReport("Blocked", reason, message) };
  return {
    report: newReport("Pending", reason, message),
    requeueAfterMs: Number.isFinite(requeueAfterMs) ? requeueAfterMs : undefined,
  };
}
