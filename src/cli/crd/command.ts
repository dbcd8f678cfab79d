import { Command } from "commander";
import { parseName, parseNamespace, withClusterFlags } from "../common/flags.ts";
import {
  dryRunFlag,
  parseRate,
  strictFlag,
  timeoutFlag,
  withBackupFlags,
  withFailOnFlag,
  withReleaseFlags,
  withReportFlags,
  withSafetyFlags,
} from "./flags.ts";

const sources = "file, folder, kustomization, chart, URL, - or git:REF:PATH";

export function crdCommand(): Command {
  const command = new Command("crd").description("upgrade and roll back any CRD without losing data");
  const online = (name: string, description: string): Command =>
    withClusterFlags(command.command(name)).description(description);

  withFailOnFlag(withReportFlags(command.command("diff")))
    .description("compare two sets of CRDs, with no cluster")
    .argument("<old>", sources)
    .argument("<new>", sources)
    .option("--partial", "do not take a CRD that only OLD has for removed")
    .action(async (old, next, flags) => (await import("./diff.ts")).diff(old, next, flags));
  withReleaseFlags(
    withFailOnFlag(withReportFlags(online("check", "name the objects and fields that new CRDs would lose or break"))),
  )
    .argument("<new...>", sources)
    .addOption(strictFlag())
    .option("--server-validate", "have the server decide the rules that cannot be run here, on a throwaway CRD")
    .action(async (next, flags) => (await import("./check.ts")).check(next, flags));
  withReleaseFlags(withSafetyFlags(withReportFlags(online("apply", "check, back up, and only then apply"))))
    .argument("<new...>", sources)
    .addOption(strictFlag())
    .option("--allow-invalid", "go ahead though objects or clients would break")
    .option("--force-conflicts", "take fields over from other managers")
    .addOption(timeoutFlag())
    .action(async (next, flags) => (await import("./apply.ts")).apply(next, flags));
  withBackupFlags(online("backup", "save CRDs and their objects, and print the folder"))
    .argument("[crd...]", "names, as in widgets.example.com", (name: string, earlier: string[] = []) => [
      ...earlier,
      parseName(name),
    ])
    .option("--group <name>", "every CRD of this API group", parseName)
    .option("--owned", "also save the Secrets, ConfigMaps and PersistentVolumeClaims that the objects own")
    .action(async (names, flags) => (await import("./backup.ts")).backup(names, flags));
  online("restore", "bring back the CRDs and objects that a backup has and the cluster lacks")
    .argument("<folder>", "a backup")
    .option("--fields", "also give existing objects the fields that they lack")
    .option("--from-version <name>", "take the objects as they were saved in this version")
    .option("--allow-invalid", "also bring back objects that break a rule which the CRD has gained since")
    .option("--allow-race", "go ahead though a controller could act on an object before it is whole")
    .addOption(timeoutFlag())
    .addOption(dryRunFlag())
    .action(async (folder, flags) => (await import("./restore.ts")).restore(folder, flags));
  online("adopt", "hand existing CRDs to a Helm release")
    .argument("<new...>", sources)
    .requiredOption("--release <name>", "the release", parseName)
    .requiredOption("-n, --namespace <name>", "its namespace", parseNamespace)
    .option("--force", "take them from another release, or from OLM")
    .addOption(dryRunFlag())
    .action(async (next, flags) => (await import("./adopt.ts")).adopt(next, flags));
  withSafetyFlags(
    withReportFlags(online("migrate-storage", "store every object in the storage version, so that the others can go")),
  )
    .argument("<crd>", "its name", parseName)
    .option("--to <version>", "first make this the storage version, as for a rollback", parseName)
    .addOption(strictFlag())
    .option("--qps <number>", "objects to rewrite each second", parseRate, 20)
    .action(async (name, flags) => (await import("./migrate-storage.ts")).migrate(name, flags));
  return command;
}
