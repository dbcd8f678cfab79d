import { Command, Option } from "commander";
import { parseNamespace, withClusterFlags } from "../common/flags.ts";
import { withInputFlags } from "./flags.ts";

export function planCommand(): Command {
  return withInputFlags(withClusterFlags(new Command("plan")))
    .description("show what applying manifests would lead to, in every module, and write nothing")
    .option("-n, --namespace <name>", "namespace for manifests that name none (default: the context's)", parseNamespace)
    .addOption(
      new Option("-o, --output <format>", "print the plan in this format").choices(["json", "yaml", "markdown"]),
    )
    .action(async (flags) => (await import("./plan.ts")).plan(flags));
}
