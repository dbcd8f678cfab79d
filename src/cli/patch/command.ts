import { Command } from "commander";
import { filesFlag, outputFlag, parseName, parseNamespace, withClusterFlags } from "../common/flags.ts";

export function patchCommand(): Command {
  const command = new Command("patch").description("try a Patch or a template before it is applied");
  const add = (name: string, description: string, fallback: string): Command =>
    command
      .command(name)
      .description(description)
      .option("-n, --namespace <name>", `namespace of objects that name none (default: ${fallback})`, parseNamespace);

  add(
    "render",
    "print the objects in the files as their Patches and annotations would leave them; needs no cluster",
    "default",
  )
    .addOption(filesFlag("file, folder or - with Patches, targets, sources and CRDs").makeOptionMandatory())
    .addOption(outputFlag().default("yaml"))
    .action(async (flags) => (await import("./render.ts")).render(flags));
  withClusterFlags(
    add("diff", "show what a Patch would change; exit 0 for nothing, 1 for changes, 2 for an error", "the context's"),
  )
    .argument("[name]", "a Patch in the cluster, instead of files", parseName)
    .addOption(filesFlag("file, folder or - with Patches"))
    .option("--show-secrets", "show values that come from Secrets, and error messages that may quote them")
    .action(async (name, flags) => (await import("./diff.ts")).diff(name, flags));
  withClusterFlags(add("rbac", "print the least roles that each Patch's account needs", "the context's"))
    .addOption(filesFlag("file, folder or - with Patches, and any CRDs that they use").makeOptionMandatory())
    .addOption(outputFlag().default("yaml"))
    .action(async (flags) => (await import("./rbac.ts")).rbac(flags));
  command
    .command("template")
    .description("print exactly the text that a template gives; needs no cluster, and lookups find nothing")
    .argument("<file>", "the template, or - for standard input")
    .option("--data <file>", "JSON or YAML to be the template's dot")
    .option("--inject", "allow the date and random functions, as an inject annotation does")
    .action(async (file, flags) => (await import("./template.ts")).template(file, flags));
  return command;
}
