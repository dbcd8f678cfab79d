import { Command } from "commander";
import { filesFlag, outputFlag, parseName, parseNamespace, withClusterFlags } from "../common/flags.ts";

export function redkeyCommand(): Command {
  const command = new Command("redkey").description("see a Redis or Valkey cluster, and what a change would do to it");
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
  return command;
}
