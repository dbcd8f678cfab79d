import type { Command, Option } from "commander";
import { commandTree } from "../../src/cli/program.ts";
import { code, page, table } from "./markdown.ts";

const conventions = `Results go to stdout and progress to stderr. Exit 0 is success, 1 a finding or a failed outcome, and 2 bad input or a
failed operation. A boolean flag of \`run\` also takes \`=true\` or \`=false\`. Commands that reach a cluster take \`--kubeconfig FILE\`
and \`--context NAME\`, and find it [as kubectl does](../operator.md#credentials).`;

export function cliReference(): string {
  return page(
    "Command line",
    conventions,
    ...commandTree().commands.flatMap((command) => sectionsOf(command, "keelson")),
  );
}

function sectionsOf(command: Command, parent: string): string[] {
  const name = `${parent} ${command.name()}`;
  if (command.commands.length > 0) return command.commands.flatMap((child) => sectionsOf(child, name));
  const operands = command.registeredArguments.map((argument) => {
    const word = `${argument.name().toUpperCase()}${argument.variadic ? "..." : ""}`;
    const choices = argument.argChoices ? `: ${argument.argChoices.join(", ")}` : "";
    return [code(argument.required ? word : `[${word}]`), argument.description + choices, ""];
  });
  const flags = command.options.filter(
    ({ long, hidden }) => !hidden && long !== "--kubeconfig" && long !== "--context",
  );
  const rows = [...operands, ...flags.map(rowOf)];
  const description = `${command.description().replace(/^./, (first) => first.toUpperCase())}.`;
  return [`## ${name}`, description, rows.length > 0 ? table(["Takes", "Meaning", "Default"], rows) : ""];
}

function rowOf({ flags, description, argChoices, defaultValue, defaultValueDescription }: Option): string[] {
  const [, text = description, statedDefault] = /^(.*) \(default: (.*)\)$/.exec(description) ?? [];
  const fallback = defaultValue === undefined ? "" : code(defaultValueDescription ?? String(defaultValue));
  return [code(flags), text + (argChoices ? `: ${argChoices.join(", ")}` : ""), statedDefault ?? fallback];
}
