import { Command, InvalidArgumentError, Option } from "commander";
import type * as Actions from "./crd-actions.ts";
import { parseName, parseNamespace, parseTimeout, withClusterFlags } from "./flags.ts";

const actions = (): Promise<typeof Actions> => import("./crd-actions.ts");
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
  saving(online("backup", "save CRDs and their objects, and print the folder"))
    .argument("[crd...]", "names, as in widgets.example.com", (name: string, earlier: string[] = []) => [
      ...earlier,
      parseName(name),
    ])
    .option("--group <name>", "every CRD of this API group", parseName)
    .action(async (names, flags) => (await actions()).backup(names, flags));
  online("restore", "bring back the CRDs and objects that a backup has and the cluster lacks")
    .argument("<folder>", "a backup")
    .option("--fields", "also give existing objects the fields that they lack")
    .option("--from-version <name>", "take the objects as they were saved in this version")
    .addOption(timeoutFlag())
    .addOption(dryRunFlag())
    .action(async (folder, flags) => (await actions()).restore(folder, flags));
  online("adopt", "hand existing CRDs to a Helm release")
    .argument("<new...>", sources)
    .requiredOption("--release <name>", "the release", parseName)
    .requiredOption("-n, --namespace <name>", "its namespace", parseNamespace)
    .option("--force", "take them from another release, or from OLM")
    .addOption(dryRunFlag())
    .action(async (next, flags) => (await actions()).adopt(next, flags));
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

function saving(command: Command): Command {
  return command
    .option("--backup-dir <folder>", "where each backup gets a new folder", "./keelson-backups")
    .addOption(dryRunFlag());
}

function guarded(command: Command): Command {
  return saving(command)
    .option("--no-backup", "save nothing first")
    .option("--allow-data-loss", "go ahead though data would be lost")
    .option("--allow-unverified", "go ahead though not everything could be checked");
}

function dryRunFlag(): Option {
  return new Option("--dry-run", "say what would happen, and change nothing");
}

function timeoutFlag(): Option {
  return new Option("--timeout <duration>", "how long a CRD may take to be served")
    .argParser(parseTimeout)
    .default(60_000, "60s");
}

function parseRate(text: string): number {
  if (!/^\d+(\.\d+)?$/.test(text) || !(Number(text) >= 0.1))
    throw new InvalidArgumentError("Use a number of at least 0.1.");
  return Number(text);
}
