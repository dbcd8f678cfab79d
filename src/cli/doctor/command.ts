import { Command } from "commander";
import { outputFlag, parseNamespace, withClusterFlags } from "../common/flags.ts";

export function doctorCommand(): Command {
  return withClusterFlags(new Command("doctor"))
    .description("check the cluster and Keelson's installs in it, changing nothing; exit 1 if a check fails")
    .option("-n, --namespace <name>", "check only the installs in this namespace (default: all)", parseNamespace)
    .addOption(outputFlag())
    .action(async (flags) => (await import("./doctor.ts")).doctor(flags));
}
