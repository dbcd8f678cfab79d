import type { Command } from "commander";

import { booleanFlag, parseCount } from "./flags.ts";

/** The flags that configure a migration Job, shared by `run` and `migration render`. */
export interface JobFlags {
  readonly backoffLimit: number;
  readonly activeDeadlineSeconds: number;
  readonly migrationLogTail: boolean;
}

export function withJobFlags(command: Command): Command {
  return command
    .option("--backoff-limit <count>", "pod retries within one Job of the OpenFGA profile", parseCount, 3)
    .option("--active-deadline-seconds <seconds>", "time limit of a migration Job; 0 is none", parseCount, 0)
    .addOption(
      booleanFlag("--migration-log-tail", "quote the end of a failed migration's output in Events and status", false),
    );
}
