/** The flags that several `keelson crd` subcommands share. */
import { type Command, InvalidArgumentError, Option } from "commander";
import { parseName, parseNamespace, parseTimeout } from "../common/flags.ts";

export function withBackupFlags(command: Command): Command {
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

export function withReportFlags(command: Command): Command {
  return command
    .addOption(
      new Option("-o, --output <format>", "how to print the findings")
        .choices(["text", "json", "yaml", "markdown"])
        .default("text"),
    )
    .option(
      "--ignore <rule[:crd[:path]]>",
      "waive findings, which stay listed",
      (text: string, earlier: string[] = []) => [...earlier, text],
    );
}

export function withFailOnFlag(command: Command): Command {
  return command.addOption(
    new Option("--fail-on <severity>", "the least severity that exits 1")
      .choices(["loss", "error", "warn"])
      .default("error"),
  );
}

export function withSafetyFlags(command: Command): Command {
  return withBackupFlags(command)
    .option("--no-backup", "save nothing first")
    .option("--allow-data-loss", "go ahead though data would be lost")
    .option("--allow-unverified", "go ahead though not everything could be checked");
}

export function strictFlag(): Option {
  return new Option("--strict", "count pruning of a value that equals its old default as a loss too");
}

export function withReleaseFlags(command: Command): Command {
  return command
    .option("--release <name>", "the Helm release that the input is all of, where that cannot be found", parseName)
    .option("-n, --namespace <name>", "the release's namespace", parseNamespace);
}

export function parseRate(text: string): number {
  if (!/^\d+(\.\d+)?$/.test(text) || !(Number(text) >= 0.1))
    throw new InvalidArgumentError("Use a number of at least 0.1.");
  return Number(text);
}
