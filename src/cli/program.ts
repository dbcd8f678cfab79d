import { Command, CommanderError } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { escapeControls, messageOf } from "../formats/text.ts";
import { crdCommand } from "./crd.ts";
import { manifestsCommand } from "./manifests.ts";
import { migrationCommand } from "./migration.ts";
import { patchCommand } from "./patch.ts";
import { pipelineCommand } from "./pipeline.ts";
import { redkeyCommand } from "./redkey.ts";
import { runCommand } from "./run.ts";
import { viewCommand } from "./view.ts";

/** Resolves to the exit code: 0 for success, 1 for a finding or a failed outcome, 2 for bad input or a failed operation. */
export async function runCommandLine(args: readonly string[]): Promise<number> {
  const program = new Command("keelson")
    .description(`${manifest.description}.`)
    .version(manifest.version)
    .enablePositionalOptions()
    .addCommand(runCommand())
    .addCommand(migrationCommand())
    .addCommand(patchCommand())
    .addCommand(pipelineCommand())
    .addCommand(viewCommand())
    .addCommand(redkeyCommand())
    .addCommand(crdCommand())
    .addCommand(manifestsCommand());
  throwInsteadOfExiting(program);
  try {
    await program.parseAsync(withDefaultCommand(withCommandFirst(args.flatMap(splitShortFlag))), { from: "user" });
    return Number(process.exitCode ?? 0);
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
    printError(messageOf(error));
    return 2;
  }
}

/** kubectl takes `-o=json`, where commander would take the equals sign for part of the value. */
function splitShortFlag(arg: string): string[] {
  return /^-[fno]=/.test(arg) ? [arg.slice(0, 2), arg.slice(3)] : [arg];
}

/** As with kubectl, the flags that choose a cluster may come before the command. */
function withCommandFirst(args: readonly string[]): readonly string[] {
  let start = 0;
  while (/^(-n|--(namespace|context|kubeconfig)(=.*)?)$/.test(args[start] ?? ""))
    start += args[start]?.includes("=") ? 1 : 2;
  return args[start] === undefined || args[start]?.startsWith("-")
    ? args
    : [...args.slice(start), ...args.slice(0, start)];
}

/** OpenFGA's chart starts its operator with flags and no command. */
function withDefaultCommand(args: readonly string[]): readonly string[] {
  const [first = ""] = args;
  if (!first.startsWith("-") || ["-h", "--help", "-V", "--version"].includes(first)) return args;
  return args.some((arg) => /^--modules(=|$)/.test(arg)) ? ["run", ...args] : ["run", "--modules=migrations", ...args];
}

function throwInsteadOfExiting(command: Command): void {
  const outputError = (message: string): void => printError(message.replace(/^error: /, "").replace(/\n(?=\()/, " "));
  command.exitOverride().configureOutput({ outputError });
  for (const child of command.commands) throwInsteadOfExiting(child);
}

function printError(message: string): void {
  process.stderr.write(`keelson: ${escapeControls(message.trimEnd())}\n`);
}
