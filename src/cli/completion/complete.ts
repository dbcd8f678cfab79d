/** Answers a shell's request in the protocol of kubectl's plugins: one `WORD<tab>MEANING` a line, then a directive. */
import type { Argument, Command, Option } from "commander";
import { escapeControls } from "../../formats/text.ts";

export interface Wanted {
  /** What may come, with its meaning. */
  readonly words?: readonly (readonly [string, string])[];
  /** What the cluster or the kubeconfig has to be asked for. */
  readonly lookUp?: "contexts" | "namespaces" | "workloads" | "redkeys";
  readonly files?: boolean;
}

export interface Request extends Wanted {
  readonly typed: string;
  /** The flags that came with a value, by their names in camel case. */
  readonly given: Readonly<Record<string, string>>;
}

/** The last of `args` is the word being typed. */
export function requestOf(program: Command, args: readonly string[]): Request {
  let command = program;
  let awaited: Option | undefined;
  let operands = 0;
  const given: Record<string, string> = {};
  // The flags that choose a cluster may come before the command.
  const optionFor = (flag: string): Option | undefined =>
    [...command.options, ...(program.commands[0]?.options.filter(({ required }) => required) ?? [])].find(
      ({ short, long }) => flag === short || flag === long,
    );
  for (const word of args.slice(0, -1)) {
    const [, flag, value] = /^(--?[^=]+)(?:=(.*))?$/s.exec(word) ?? [];
    const option = awaited ?? (flag === undefined ? undefined : optionFor(flag));
    const child = command.commands.find((one) => one.name() === word);
    if (option && (awaited || value !== undefined)) given[option.attributeName()] = awaited ? word : (value ?? "");
    else if (flag === undefined && child !== undefined) command = child;
    else if (flag === undefined) operands += 1;
    awaited = awaited === undefined && value === undefined && option?.required ? option : undefined;
  }

  const typed = args.at(-1) ?? "";
  const [, flag = "", value] = /^(--[^=]+)=(.*)$/s.exec(typed) ?? [];
  if (value !== undefined) return { given, typed: value, ...valuesOf(optionFor(flag)) };
  if (awaited !== undefined) return { given, typed, ...valuesOf(awaited) };
  const help = command.createHelp();
  if (typed.startsWith("-"))
    return { given, typed, words: help.visibleOptions(command).map((one) => [one.long ?? "", one.description]) };
  if (command.commands.length > 0)
    return { given, typed, words: help.visibleCommands(command).map((one) => [one.name(), one.description()]) };
  const last = command.registeredArguments.at(-1);
  return {
    given,
    typed,
    ...operandOf(command, command.registeredArguments[operands] ?? (last?.variadic ? last : undefined)),
  };
}

function choices(all: readonly string[]): Wanted {
  return { words: all.map((one) => [one, ""]) };
}

function valuesOf(option: Option | undefined): Wanted {
  if (option?.argChoices) return choices(option.argChoices);
  if (option?.optional) return choices(["true", "false"]);
  if (option?.long === "--context") return { lookUp: "contexts" };
  if (option?.long?.endsWith("namespace")) return { lookUp: "namespaces" };
  return { files: /<(file|folder|path|dir)/.test(option?.flags ?? "") };
}

function operandOf(command: Command, argument: Argument | undefined): Wanted {
  if (argument?.argChoices) return choices(argument.argChoices);
  if (argument?.name() === "workload") return { lookUp: "workloads" };
  if (argument !== undefined && command.parent?.name() === "redkey") return { lookUp: "redkeys" };
  return { files: argument !== undefined && !/^(name|kind)/.test(argument.name()) };
}

export async function printCompletions(program: Command, args: readonly string[]): Promise<void> {
  const { typed, given, words = [], lookUp, files } = requestOf(program, args);
  // A shell has nowhere to show an error.
  const names = lookUp ? await (await import("./look-up.ts")).namesFor(lookUp, given).catch(() => []) : [];
  const lines = [...words, ...names.map((name) => [name, ""] as const)]
    .filter(([word]) => word.startsWith(typed) && escapeControls(word) === word && !/\s/.test(word))
    .map(([word, meaning]) => `${word}\t${meaning}\n`);
  process.stdout.write(`${lines.join("")}:${files ? 0 : 4}\n`);
}
