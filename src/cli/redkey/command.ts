import { Command } from "commander";
import { filesFlag, outputFlag, parseName, parseNamespace, parseTimeout, withClusterFlags } from "../common/flags.ts";

export function redkeyCommand(): Command {
  const command = new Command("redkey").description("see a Redis or Valkey cluster, preview a change, or back it up");
  const add = (name: string, description: string): Command =>
    withClusterFlags(command.command(name))
      .description(description)
      .option("-n, --namespace <name>", "namespace (default: the context's)", parseNamespace)
      .addOption(outputFlag());

  add("status", "draw its shards, its slots and the progress of an operation")
    .argument("<name>", "the Redkey", parseName)
    .option("-w, --watch", "draw it again at each change")
    .action(async (name, flags) => (await import("./status.ts")).status(name, flags));
  add("plan", "preview a change; exit 1 if it would or might lose data, or would be refused, and 3 if it cannot tell")
    .addOption(filesFlag("file, folder or - with Redkeys").makeOptionMandatory())
    .action(async (flags) => (await import("./plan.ts")).plan(flags));
  add("backup", "take a backup to the storage in spec.backups, and show its progress; exit 3 if the wait times out")
    .argument("<name>", "the Redkey", parseName)
    .option("--timeout <duration>", "how long to wait; the backup goes on after that", parseTimeout)
    .action(async (name, flags) => (await import("./backups.ts")).backup(name, flags));
  add("backups", "list backups, the newest first, with the progress of those under way")
    .argument("[name]", "only those of this Redkey", parseName)
    .option("-A, --all-namespaces", "list across all namespaces")
    .action(async (name, flags) => (await import("./backups.ts")).backups(name, flags));
  return command;
}
