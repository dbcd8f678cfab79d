import { type Command, InvalidArgumentError } from "commander";
import { parseName, withClusterFlags } from "../common/flags.ts";
import { guarded, reporting, strictFlag } from "./flags.ts";

export function addMigrateCommand(command: Command): void {
  guarded(reporting(withClusterFlags(command.command("migrate-storage"))))
    .description("store every object in the storage version, so that the others can go")
    .argument("<crd>", "its name", parseName)
    .option("--to <version>", "first make this the storage version, as for a rollback", parseName)
    .addOption(strictFlag())
    .option("--qps <number>", "objects to rewrite each second", parseRate, 20)
    .action(async (name, flags) => (await import("./migrate-storage.ts")).migrateStorage(name, flags));
}

function parseRate(text: string): number {
  if (!/^\d+(\.\d+)?$/.test(text) || !(Number(text) >= 0.1))
    throw new InvalidArgumentError("Use a number of at least 0.1.");
  return Number(text);
}
