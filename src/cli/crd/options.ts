/** Turns the flags that several subcommands share into the module's options. */

import type { ClusterChoice } from "../../kube/config/locate.ts";
import { type Overrides, parseWaiver, type ReleaseChoice, type Waiver } from "../../modules/crds/commands.ts";
import { type Format, printProgress } from "../common/print.ts";

export interface ReportFlags {
  readonly output: Format | "text" | "markdown";
  readonly ignore?: readonly string[];
  readonly strict?: boolean;
}

export interface WriteFlags extends ClusterChoice, ReportFlags, Overrides {
  readonly dryRun?: boolean;
  readonly backup: boolean;
  readonly backupDir: string;
}

export interface ReleaseFlags {
  readonly release?: string;
  readonly namespace?: string;
}

export function writeOptionsOf(flags: WriteFlags): Overrides & {
  waivers: Waiver[];
  isStrict?: boolean;
  isDryRun: boolean;
  backupFolder: string | undefined;
  progress: (text: string) => void;
} {
  const { allowDataLoss, allowInvalid, allowUnverified, strict: isStrict } = flags;
  const backupFolder = flags.backup ? flags.backupDir : undefined;
  return {
    allowDataLoss,
    allowInvalid,
    allowUnverified,
    isStrict,
    waivers: waiversIn(flags),
    isDryRun: flags.dryRun === true,
    backupFolder,
    progress: printProgress,
  };
}

export function waiversIn({ ignore = [] }: ReportFlags): Waiver[] {
  return ignore.map(parseWaiver);
}

/** `effective` is the namespace of the flags, or else of the context. */
export function releaseChoiceOf({ release, namespace }: ReleaseFlags, effective: string): ReleaseChoice {
  return release === undefined ? { namespace } : { name: release, namespace: effective };
}
