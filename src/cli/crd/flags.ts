import { type Command, Option } from "commander";
import { parseTimeout } from "../flags.ts";

export function saving(command: Command): Command {
  return command
    .option("--backup-dir <folder>", "where each backup gets a new folder", "./keelson-backups")
    .addOption(dryRunFlag());
}

export function dryRunFlag(): Option {
  return new Option("--dry-run", "say what would happen, and change nothing");
}

export function timeoutFlag(): Option {
  return new Option("--timeout <duration>", "how long a CRD may take to be served")
    .argParser(parseTimeout)
    .default(60_000, "60s");
}
