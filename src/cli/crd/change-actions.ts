import { nearest } from "../../formats/text.ts";
import type { ClusterChoice } from "../../kube/locate.ts";
import { diffAll } from "../../modules/crds/diff/diff.ts";
import {
  exitCodeOf,
  joined,
  type Report,
  type Rule,
  rules,
  type Severity,
  type Waiver,
} from "../../modules/crds/finding.ts";
import { type Overrides, objectionTo } from "../../modules/crds/overrides.ts";
import { asData, asMarkdown, asText } from "../../modules/crds/render.ts";
import { connected } from "../connected.ts";
import { type Format, printData, printText, printProgress as progress } from "../print.ts";
import { readCrds, requireCrds } from "./sources.ts";

interface ReportFlags {
  readonly output: Format | "text" | "markdown";
  readonly ignore?: readonly string[];
  readonly strict?: boolean;
}

interface WriteFlags extends ClusterChoice, ReportFlags, Overrides {
  readonly dryRun?: boolean;
  readonly backup: boolean;
  readonly backupDir: string;
}

export async function diff(
  old: string,
  next: string,
  flags: ReportFlags & { failOn: Severity; partial?: boolean },
): Promise<void> {
  if (old === "-" && next === "-") throw new Error("only one of OLD and NEW can be standard input");
  const waivers = waiversIn(flags);
  const [olds, nexts] = [await readCrds([old]), await requireCrds([next])];
  if (olds.length === 0) progress(`There is no CustomResourceDefinition in ${old}, so all are new.`);
  const report = joined([diffAll(olds, nexts, flags.partial === true)], waivers);
  print(report, flags);
  process.exitCode = exitCodeOf(report, flags.failOn);
}

export async function check(
  sources: string[],
  flags: ClusterChoice & ReportFlags & { failOn: Severity; serverValidate?: boolean },
): Promise<void> {
  const [waivers, crds, checks] = [
    waiversIn(flags),
    await requireCrds(sources),
    await import("../../modules/crds/check/check.ts"),
  ];
  const options = { isStrict: flags.strict, asksServer: flags.serverValidate, progress };
  const reports: Report[] = [];
  await connected(flags, async (client) => {
    for (const crd of crds) reports.push((await checks.check(client, crd, options)).report);
  });
  const report = joined(reports, waivers);
  print(report, flags);
  process.exitCode = exitCodeOf(report, flags.failOn);
}

export async function apply(
  sources: string[],
  flags: WriteFlags & { forceConflicts?: boolean; timeout: number },
): Promise<void> {
  const options = {
    ...writeOptionsOf(flags),
    forcesConflicts: flags.forceConflicts === true,
    timeoutMs: flags.timeout,
  };
  const [crds, applying] = [await requireCrds(sources), await import("../../modules/crds/apply.ts")];
  conclude(await connected(flags, (client) => applying.apply(client, crds, options)), flags);
}

export async function migrateStorage(name: string, flags: WriteFlags & { qps: number }): Promise<void> {
  const [options, migrating] = [
    { ...writeOptionsOf(flags), qps: flags.qps },
    await import("../../modules/crds/migrate-storage.ts"),
  ];
  conclude(await connected(flags, (client) => migrating.migrateStorage(client, name, options)), flags);
}

function writeOptionsOf(flags: WriteFlags): Overrides & {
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

function conclude(report: Report, flags: WriteFlags): void {
  print(report, flags);
  const objection = objectionTo(report, flags);
  if (objection) progress(`Stopped before writing: ${objection.message}.`);
  else if (flags.dryRun) progress("It would go ahead. This was a dry run.");
  process.exitCode = objection?.code ?? 0;
}

function waiversIn({ ignore = [] }: ReportFlags): Waiver[] {
  return ignore.map((text) => {
    const [rule = "", crd, ...path] = text.split(":");
    if (Object.hasOwn(rules, rule))
      return { rule: rule as Rule, crd, path: path.length > 0 ? path.join(":") : undefined };
    const meant = nearest(rule, Object.keys(rules));
    throw new Error(`--ignore: there is no rule "${rule}"${meant ? `; did you mean ${meant}?` : ""}`);
  });
}

function print(report: Report, { output }: ReportFlags): void {
  if (output === "text" || output === "markdown") printText((output === "text" ? asText : asMarkdown)(report));
  else printData(asData(report), output);
}
