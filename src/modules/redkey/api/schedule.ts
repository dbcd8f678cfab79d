/** The cron expression of `spec.backups.schedule`, in UTC. */

import { Cron } from "croner";

function cronOf(schedule: string): Cron {
  // The library would take a date as a schedule with one run.
  if (schedule.includes(":")) throw new Error("not a cron expression");
  return new Cron(schedule.trim(), { utcOffset: 0, mode: "5-part" });
}

export function scheduleProblem(schedule: string): string | undefined {
  try {
    return cronOf(schedule).nextRun(new Date(0)) ? undefined : "names a day that never comes";
  } catch {
    return 'must have cron\'s five fields, as in "0 3 * * *"';
  }
}

/** The last time that is due by `nowMs`, and the one after it. */
export function runsAround(schedule: string, nowMs: number): { lastMs: number; nextMs: number } {
  const cron = cronOf(schedule);
  const next = cron.nextRun(new Date(nowMs));
  const [last] = next ? cron.previousRuns(1, next) : [];
  return { lastMs: last?.getTime() ?? 0, nextMs: next?.getTime() ?? Number.POSITIVE_INFINITY };
}
