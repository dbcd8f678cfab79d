export type Phase = "Pending" | "Running" | "Succeeded" | "Failed" | "Blocked";

export interface Report {
  readonly phase: Phase;
  readonly reason: string;
  readonly message: string;
}

export function newReport(phase: Phase, reason: string, message: string): Report {
  return { phase, reason, message };
}

/** It will not get further without a person. */
export function isStuck({ phase, reason }: Report): boolean {
  return phase === "Failed" || phase === "Blocked" || reason === "MigrationStuck";
}

/** A report that holds for now, and when to look again if time alone changes it. */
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
