import type { Command } from "commander";
import { parseName, withClusterFlags } from "../common/flags.ts";
import { dryRunFlag, saving, timeoutFlag } from "./flags.ts";
import type * as Actions from "./restore.ts";

const actions = (): Promise<typeof Actions> => import("./restore.ts");

export function addBackupCommands(command: Command): void {
  const online = (name: string, description: string): Command =>
    withClusterFlags(command.command(name)).description(description);
  saving(online("backup", "save CRDs and their objects, and print the folder"))
    .argument("[crd...]", "names, as in widgets.example.com", (name: string, earlier: string[] = []) => [
      ...earlier,
      parseName(name),
    ])
    .option("--group <name>", "every CRD of this API group", parseName)
    .option("--owned", "also save the Secrets, ConfigMaps and PersistentVolumeClaims that the objects own")
    .action(async (names, flags) => (await actions()).backup(names, flags));
  online("restore", "bring back the CRDs and objects that a backup has and the cluster lacks")
    .argument("<folder>", "a backup")
    .option("--fields", "also give existing objects the fields that they lack")
    .option("--from-version <name>", "take the objects as they were saved in this version")
    .option("--allow-invalid", "also bring back objects that break a rule which the CRD has gained since")
    .option("--allow-race", "go ahead though a controller could act on an object before it is whole")
    .addOption(timeoutFlag())
    .addOption(dryRunFlag())
    .action(async (folder, flags) => (await actions()).restore(folder, flags));
}
