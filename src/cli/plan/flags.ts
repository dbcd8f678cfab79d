import { type Command, Option } from "commander";
import { filesFlag, parseName } from "../common/flags.ts";

export interface InputFlags {
  readonly filename?: readonly string[];
  readonly kustomize?: readonly string[];
  readonly base?: readonly string[];
  readonly release?: string;
}

/** The flags that say what to plan. `keelson plan` and `keelson ui` share them. */
export function withInputFlags(command: Command): Command {
  const repeated = (flag: string, description: string): Option =>
    new Option(flag, description).argParser((path, earlier: string[] = []) => [...earlier, path]);
  return command
    .addOption(
      filesFlag("manifests: a file, a folder with its subfolders, a URL, git:REF:PATH, or - for standard input"),
    )
    .addOption(repeated("-k, --kustomize <folder>", "a kustomization to build"))
    .addOption(repeated("--base <path>", "the manifests as they were; what only these have is planned as deleted"))
    .addOption(
      new Option(
        "--release <name>",
        "the Helm release that the manifests are all of; what it loses is planned as deleted",
      )
        .argParser(parseName)
        .conflicts("base"),
    );
}
