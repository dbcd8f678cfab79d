import { Command, InvalidArgumentError, Option } from "commander";
import { parseName, parseNamespace, withClusterFlags } from "../flags.ts";
import { addBackupCommands } from "./backup-commands.ts";
import type * as Actions from "./change-actions.ts";
import { dryRunFlag, saving, timeoutFlag } from "./flags.ts";

const actions = (): Promise<typeof Actions> => import("./change-actions.ts");
const sources = "file, folder, - or git:REF:PATH";

export function crdCommand(): Command {
  const command = new Command("crd").description("upgrade and roll back any CRD without losing data");
  const online = (name: string, description: string): Command =>
    withClusterFlags(command.command(name)).description(description);
  const strict = ["--strict", "count pruning of a status, or of a default, as a loss too"] as const;

  failing(reporting(command.command("diff")))
    .description("compare two sets of CRDs, with no cluster")
    .argument("<old>", sources)
    .argument("<new>", sources)
    .option("--partial", "do not take a CRD that only OLD has for removed")
    .action(async (old, next, flags) => (await actions()).diff(old, next, flags));
  failing(reporting(online("check", "name the objects and fields that new CRDs would lose or break")))
    .argument("<new...>", sources)
    .option(...strict)
    .option("--server-validate", "have the server decide the rules that cannot be run here, on a throwaway CRD")
    .action(async (next, flags) => (await actions()).check(next, flags));
  guarded(reporting(online("apply", "check, back up, and only then apply")))
    .argument("<new...>", sources)
    .option(...strict)
    .option("--allow-invalid", "go ahead though objects or clients would break")
    .option("--force-conflicts", "take fields over from other managers")
    .addOption(timeoutFlag())
    .action(async (next, flags) => (await actions()).apply(next, flags));
  addBackupCommands(command);
  online("adopt", "hand existing CRDs to a Helm release")
    .argument("<new...>", sources)
    .requiredOption("--release <name>", "the release", parseName)
    .requiredOption("-n, --namespace <name>", "its namespace", parseNamespace)
    .option("--force", "take them from another release, or from OLM")
    .addOption(dryRunFlag())
    .action(async (next, flags) => (await import("./adopt-action.ts")).adopt(next, flags));
  guarded(
    reporting(online("migrate-storage", "store every object in the storage version, so that earlier ones can go")),
  )
    .argument("<crd>", "its name", parseName)
    .option(...strict)
    .option("--qps <number>", "objects to rewrite each second", parseRate, 20)
    .action(async (name, flags) => (await actions()).migrateStorage(name, flags));
  return command;
}

function reporting(command: Command): Command {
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

function failing(command: Command): Command {
  return command.addOption(
    new Option("--fail-on <severity>", "the least severity that exits 1")
      .choices(["loss", "error", "warn"])
      .default("error"),
  );
}

function guarded(command: Command): Command {
  return saving(command)
    .option("--no-backup", "save nothing first")
    .option("--allow-data-loss", "go ahead though data would be lost")
    .option("--allow-unverified", "go ahead though not everything could be checked");
}

function parseRate(text: string): number {
  if (!/^\d+(\.\d+)?$/.test(text) || !(Number(text) >= 0.1))
    throw new InvalidArgumentError("Use a number of at least 0.1.");
  return Number(text);
}
