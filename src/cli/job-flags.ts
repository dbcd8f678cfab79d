import type { Command } from "commander";
import type { Settings } from "../modules/migrations/plan.ts";
import { booleanFlag, parseCount } from "./flags.ts";

export interface JobFlags {
  readonly backoffLimit: number;
  readonly activeDeadlineSeconds: number;
  readonly ttlSecondsAfterFinished: number;
  readonly migrationLogTail: boolean;
}

export function withJobFlags(command: Command): Command {
  return command
    .option("--backoff-limit <count>", "pod retries within one migration Job", parseCount, 3)
    .option("--active-deadline-seconds <seconds>", "time limit of a migration Job; 0 is none", parseCount, 0)
    .option("--ttl-seconds-after-finished <seconds>", "how long a recorded Job is kept", parseCount, 300)
    .addOption(booleanFlag("--migration-log-tail", "quote the end of a failed migration's output", true));
}

export function settingsFrom(flags: JobFlags): Settings {
  const { backoffLimit, activeDeadlineSeconds, ttlSecondsAfterFinished, migrationLogTail } = flags;
  return { backoffLimit, activeDeadlineSeconds, ttlSecondsAfterFinished, logTail: migrationLogTail };
}
