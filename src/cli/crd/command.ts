import { Command } from "commander";
import { parseName, parseNamespace, withClusterFlags } from "../common/flags.ts";
import { addBackupCommands } from "./backup-commands.ts";
import type * as Actions from "./diff.ts";
import { dryRunFlag, failing, guarded, reporting, strictFlag, timeoutFlag } from "./flags.ts";
import { addMigrateCommand } from "./migrate-command.ts";

const actions = (): Promise<typeof Actions> => import("./diff.ts");
const sources = "file, folder, kustomization, chart, URL, - or git:REF:PATH";

export function crdCommand(): Command {
  const command = new Command("crd").description("upgrade and roll back any CRD without losing data");
  const online = (name: string, description: string): Command =>
    withClusterFlags(command.command(name)).description(description);

  failing(reporting(command.command("diff")))
    .description("compare two sets of CRDs, with no cluster")
    .argument("<old>", sources)
    .argument("<new>", sources)
    .option("--partial", "do not take a CRD that only OLD has for removed")
    .action(async (old, next, flags) => (await actions()).diff(old, next, flags));
  upgrading(failing(reporting(online("check", "name the objects and fields that new CRDs would lose or break"))))
    .argument("<new...>", sources)
    .addOption(strictFlag())
    .option("--server-validate", "have the server decide the rules that cannot be run here, on a throwaway CRD")
    .action(async (next, flags) => (await actions()).check(next, flags));
  upgrading(guarded(reporting(online("apply", "check, back up, and only then apply"))))
    .argument("<new...>", sources)
    .addOption(strictFlag())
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
    .action(async (next, flags) => (await import("./adopt.ts")).adopt(next, flags));
  addMigrateCommand(command);
  return command;
}

function upgrading(command: Command): Command {
  return command
    .option("--release <name>", "the Helm release that the input is all of, where that cannot be found", parseName)
    .option("-n, --namespace <name>", "the release's namespace", parseNamespace);
}
