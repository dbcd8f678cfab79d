import { Command, Option } from "commander";
import { filesFlag, parseName, withClusterFlags } from "../common/flags.ts";

export function pipelineCommand(): Command {
  const command = new Command("pipeline").description("try an Operator's pipelines, and remove its orphans");
  const add = (name: string, description: string, files: string): Command =>
    command
      .command(name)
      .description(description)
      .argument("[files...]", files)
      .addOption(filesFlag("the same, as kubectl takes it"));
  const all = (files: string[], { filename = [] }: { filename?: string[] }): string[] => [...files, ...filename];

  add(
    "test",
    "run steps against Operators; exit 1 with a diff if one fails",
    "files or folders with Operators, CRDs and tests",
  ).action(async (files, flags) => (await import("./test.ts")).test(all(files, flags)));
  add(
    "explain",
    "show dialect, join plans, warnings and the least rights; given objects, the rows after each stage",
    "files or folders with Operators, CRDs and objects",
  ).action(async (files, flags) => (await import("./explain.ts")).explain(all(files, flags)));
  add("graph", "draw sources, controllers, views and targets", "files or folders with Operators")
    .addOption(new Option("--format <format>", "what to print").choices(["mermaid", "dot"]).default("mermaid"))
    .action(async (files, flags) => (await import("./graph.ts")).graph(all(files, flags), flags.format));
  withClusterFlags(
    add(
      "diff",
      "show what Operators would create, change and delete; exit 0 for nothing, 1 for changes, 2 for an error, 3 if it cannot tell",
      "files or folders with Operators",
    ),
  )
    .option("--show-secrets", "show values that may come from Secrets")
    .action(async (files, flags) => (await import("./diff.ts")).diff(all(files, flags), flags));
  withClusterFlags(command.command("prune"))
    .description("delete or give back the objects that lost their rows through an edit")
    .argument("<name>", "an Operator in the cluster", parseName)
    .option("--dry-run", "only list them")
    .action(async (name, flags) => (await import("./prune.ts")).prune(name, flags));
  return command;
}
