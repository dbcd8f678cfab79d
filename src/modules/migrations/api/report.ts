import type { Phase, Report } from "./stored.ts";

export function say(phase: Phase, reason: string, message: string): Report {
  return { phase, reason, message };
}

/** It will not get further without a person. */
export function isStuck({ phase, reason }: Report): boolean {
  return phase === "Failed" || phase === "Blocked" || reason === "MigrationStuck";
}

/** A report that holds for now, and when to look again if time alone changes it. */
export interface TimedReport {
  readonly report: Report;
  readonly forMs?: number;
}

/** `Pending` for `patienceMs` after `sinceMs`, and `Blocked` from then on. */
export function overdueAfter(
  patienceMs: number,
  { reason, message }: Omit<Report, "phase">,
  sinceMs: number,
  nowMs: number,
): TimedReport {
  const forMs = sinceMs + patienceMs - nowMs;
  if (forMs <= 0 || patienceMs === 0) return { report: say("Blocked", reason, message) };
  return { report: say("Pending", reason, message), forMs: Number.isFinite(forMs) ? forMs : undefined };
}
