import { nearest } from "../../formats/text.ts";
import type { ClusterChoice } from "../../kube/config/locate.ts";
import { type Report, type Rule, rules, type Waiver } from "../../modules/crds/api/finding.ts";
import type { Outcome, Overrides } from "../../modules/crds/decide/stop.ts";
import { asData, asMarkdown, asText } from "../../modules/crds/report/render.ts";
import { type Format, printData, printText, printProgress as progress } from "../common/print.ts";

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
    progress,
  };
}

export function conclude({ report, stop }: Outcome, flags: WriteFlags): void {
  print(report, flags);
  if (stop) progress(stop.message);
  else if (flags.dryRun) progress("It would go ahead. This was a dry run.");
  process.exitCode = stop?.code ?? 0;
}

export function waiversIn({ ignore = [] }: ReportFlags): Waiver[] {
  return ignore.map((text) => {
    const [rule = "", crd, ...path] = text.split(":");
    if (Object.hasOwn(rules, rule))
      return { rule: rule as Rule, crd, path: path.length > 0 ? path.join(":") : undefined };
    const meant = nearest(rule, Object.keys(rules));
    throw new Error(`--ignore: there is no rule "${rule}"${meant ? `; did you mean ${meant}?` : ""}`);
  });
}

export function print(report: Report, { output }: ReportFlags): void {
  if (output === "text" || output === "markdown") printText((output === "text" ? asText : asMarkdown)(report));
  else printData(asData(report), output);
}
