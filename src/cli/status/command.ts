import { Command } from "commander";
import { outputFlag, parseNamespace, withClusterFlags } from "../common/flags.ts";

export function statusCommand(): Command {
  return withClusterFlags(new Command("status"))
    .description("list every managed object, and say why any is stuck and what to do; exit 1 if one is")
    .option("-n, --namespace <name>", "namespace (default: the context's)", parseNamespace)
    .option("-A, --all-namespaces", "list across all namespaces")
    .option("-w, --watch", "go on, and print each change")
    .addOption(outputFlag())
    .action(async (flags) => (await import("./status.ts")).status(flags));
}
