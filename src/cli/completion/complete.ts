/** Answers a shell's request in the protocol of kubectl's plugins: one `WORD<tab>MEANING` a line, then a directive. */
import type { Argument, Command, Option } from "commander";
import { escapeControls } from "../../formats/text.ts";
import type { NameSource } from "./look-up.ts";

export interface Candidates {
  /** The candidate words, each with its description. */
  readonly words?: readonly (readonly [string, string])[];
  /** The names to look up in the cluster or the kubeconfig. */
  readonly lookUp?: NameSource;
  readonly files?: boolean;
}

export interface CompletionRequest extends Candidates {
  readonly typed: string;
  /** The flags that came with a value, by their names in camel case. */
  readonly given: Readonly<Record<string, string>>;
}

/** The last of `args` is the word being typed. */
export function parseRequest(program: Command, args: readonly string[]): CompletionRequest {
  let command = program;
  let pendingOption: Option | undefined;
  let operands = 0;
  const given: Record<string, string> = {};
  // The flags that choose a cluster may come before the command.
  const optionFor = (flag: string): Option | undefined =>
    [...command.options, ...(program.commands[0]?.options.filter(({ required }) => required) ?? [])].find(
      ({ short, long }) => flag === short || flag === long,
    );
  for (const word of args.slice(0, -1)) {
    const [, flag, value] = /^(--?[^=]+)(?:=(.*))?$/s.exec(word) ?? [];
    const option = pendingOption ?? (flag === undefined ? undefined : optionFor(flag));
    const child = command.commands.find((one) => one.name() === word);
    if (option && (pendingOption || value !== undefined))
      given[option.attributeName()] = pendingOption ? word : (value ?? "");
    else if (flag === undefined && child !== undefined) command = child;
    else if (flag === undefined) operands += 1;
    pendingOption = pendingOption === undefined && value === undefined && option?.required ? option : undefined;
  }

  const typed = args.at(-1) ?? "";
  const [, flag = "", value] = /^(--[^=]+)=(.*)$/s.exec(typed) ?? [];
  if (value !== undefined) return { given, typed: value, ...valuesOf(optionFor(flag)) };
  if (pendingOption !== undefined) return { given, typed, ...valuesOf(pendingOption) };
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

function choices(all: readonly string[]): Candidates {
  return { words: all.map((one) => [one, ""]) };
}

function valuesOf(option: Option | undefined): Candidates {
  if (option?.argChoices) return choices(option.argChoices);
  if (option?.optional) return choices(["true", "false"]);
  if (option?.long === "--context") return { lookUp: "contexts" };
  if (option?.long?.endsWith("namespace")) return { lookUp: "namespaces" };
  return { files: /<(file|folder|path|dir)/.test(option?.flags ?? "") };
}

function operandOf(command: Command, argument: Argument | undefined): Candidates {
  if (argument?.argChoices) return choices(argument.argChoices);
  if (argument?.name() === "workload") return { lookUp: "workloads" };
  if (argument !== undefined && command.parent?.name() === "redkey") return { lookUp: "redkeys" };
  return { files: argument !== undefined && !/^(name|kind)/.test(argument.name()) };
}

export async function printCompletions(program: Command, args: readonly string[]): Promise<void> {
  const { typed, given, words = [], lookUp, files } = parseRequest(program, args);
  // A shell has nowhere to show an error.
  const names = lookUp ? await (await import("./look-up.ts")).lookUpNames(lookUp, given).catch(() => []) : [];
  const lines = [...words, ...names.map((name) => [name, ""] as const)]
    .filter(([word]) => word.startsWith(typed) && escapeControls(word) === word && !/\s/.test(word))
    .map(([word, meaning]) => `${word}\t${meaning}\n`);
  process.stdout.write(`${lines.join("")}:${files ? 0 : 4}\n`);
}
