import { Command, Option } from "commander";
import { filesFlag } from "./flags.ts";
import type * as Actions from "./pipeline-actions.ts";

const actions = (): Promise<typeof Actions> => import("./pipeline-actions.ts");

export function pipelineCommand(): Command {
  const command = new Command("pipeline").description("try an Operator's pipelines, with no cluster");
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
  ).action(async (files, flags) => (await actions()).test(all(files, flags)));
  add(
    "explain",
    "show dialect, join plans, warnings and the least rights; given objects, the rows after each stage",
    "files or folders with Operators, CRDs and objects",
  ).action(async (files, flags) => (await actions()).explain(all(files, flags)));
  add("graph", "draw sources, controllers, views and targets", "files or folders with Operators")
    .addOption(new Option("--format <format>", "what to print").choices(["mermaid", "dot"]).default("mermaid"))
    .action(async (files, flags) => (await actions()).graph(all(files, flags), flags.format));
  return command;
}
