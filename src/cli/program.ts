import { basename } from "node:path";
import { Command, CommanderError } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { escapeControls, messageOf } from "../formats/text.ts";
import { normalised } from "./common/arguments.ts";
import { completionCommand } from "./completion/command.ts";
import { crdCommand } from "./crd/command.ts";
import { doctorCommand } from "./doctor/command.ts";
import { manifestsCommand } from "./manifests/command.ts";
import { migrationCommand } from "./migration/command.ts";
import { patchCommand } from "./patch/command.ts";
import { pipelineCommand } from "./pipeline/command.ts";
import { planCommand } from "./plan/command.ts";
import { redkeyCommand } from "./redkey/command.ts";
import { runCommand } from "./run/command.ts";
import { statusCommand } from "./status/command.ts";
import { uiCommand } from "./ui/command.ts";
import { viewCommand } from "./view/command.ts";

/** `name` is the name by which the user called the program. */
export function commandTree(name = "keelson"): Command {
  return new Command(name)
    .description(`${manifest.description}.`)
    .version(manifest.version)
    .enablePositionalOptions()
    .addCommand(planCommand())
    .addCommand(statusCommand())
    .addCommand(doctorCommand())
    .addCommand(uiCommand())
    .addCommand(migrationCommand())
    .addCommand(patchCommand())
    .addCommand(pipelineCommand())
    .addCommand(viewCommand())
    .addCommand(redkeyCommand())
    .addCommand(crdCommand())
    .addCommand(runCommand())
    .addCommand(manifestsCommand())
    .addCommand(completionCommand());
}

/** Resolves to the exit code: 0 for success, 1 for a finding or a failed outcome, 2 for bad input or a failed operation. */
export async function runCommandLine(executable: string, args: readonly string[]): Promise<number> {
  const program = commandTree(basename(executable) === "kubectl-keelson" ? "kubectl keelson" : "keelson");
  if (args[0] === "__complete") {
    await (await import("./completion/complete.ts")).printCompletions(program, args.slice(1));
    return 0;
  }
  throwInsteadOfExiting(program);
  try {
    await program.parseAsync(normalised(args), { from: "user" });
    return Number(process.exitCode ?? 0);
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
    printError(messageOf(error));
    return 2;
  }
}

function throwInsteadOfExiting(command: Command): void {
  const outputError = (message: string): void => printError(message.replace(/^error: /, "").replace(/\n(?=\()/, " "));
  command.exitOverride().configureOutput({ outputError });
  for (const child of command.commands) throwInsteadOfExiting(child);
}

function printError(message: string): void {
  process.stderr.write(`keelson: ${escapeControls(message.trimEnd())}\n`);
}
