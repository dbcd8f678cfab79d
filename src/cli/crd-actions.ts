import { nearest } from "../formats/text.ts";
import type { Client } from "../kube/client.ts";
import type { ClusterChoice } from "../kube/locate.ts";
import { Crd, type LiveCrd } from "../modules/crds/crd.ts";
import { diffAll } from "../modules/crds/diff/diff.ts";
import {
  exitCodeOf,
  joined,
  type Report,
  type Rule,
  rules,
  type Severity,
  type Waiver,
} from "../modules/crds/finding.ts";
import { type Overrides, objectionTo } from "../modules/crds/overrides.ts";
import { asData, asMarkdown, asText } from "../modules/crds/render.ts";
import { connected } from "./connected.ts";
import { readCrds, requireCrds } from "./crd-sources.ts";
import { type Format, printData, printText, printProgress as progress } from "./print.ts";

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
    await import("../modules/crds/check/check.ts"),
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
  const [crds, applying] = [await requireCrds(sources), await import("../modules/crds/apply.ts")];
  conclude(await connected(flags, (client) => applying.apply(client, crds, options)), flags);
}

export async function migrateStorage(name: string, flags: WriteFlags & { qps: number }): Promise<void> {
  const [options, migrating] = [
    { ...writeOptionsOf(flags), qps: flags.qps },
    await import("../modules/crds/migrate-storage.ts"),
  ];
  conclude(await connected(flags, (client) => migrating.migrateStorage(client, name, options)), flags);
}

export async function backup(
  names: string[] | undefined,
  flags: ClusterChoice & { group?: string; backupDir: string; dryRun?: boolean },
): Promise<void> {
  if (!names?.length === (flags.group === undefined)) throw new Error("name CRDs, or give --group, but not both");
  const { backUp } = await import("../modules/crds/backup/backup.ts");
  await connected(flags, async (client) => {
    const crds = await Promise.all(
      [...new Set(names?.length ? names : await namesInGroup(client, flags.group))].map((name) =>
        liveCrd(client, name),
      ),
    );
    if (flags.dryRun) printText(crds.map(({ metadata }) => `${metadata.name} would be saved`).join("\n"));
    else printText((await backUp(client, crds, flags.backupDir, progress)).folder);
  });
}

export async function restore(
  folder: string,
  flags: ClusterChoice & { fields?: boolean; fromVersion?: string; dryRun?: boolean; timeout: number },
): Promise<void> {
  const [{ openBackup }, restoring] = await Promise.all([
    import("../modules/crds/backup/format.ts"),
    import("../modules/crds/backup/restore.ts"),
  ]);
  const saved = await openBackup(folder);
  const options = {
    addsFields: flags.fields === true,
    version: flags.fromVersion,
    isDryRun: flags.dryRun === true,
    timeoutMs: flags.timeout,
    progress,
  };
  const { counts, notes } = await connected(flags, (client) => restoring.restore(client, saved, options));
  const total = `${counts.crds} CRDs and ${counts.created} objects created, ${counts.completed} given fields, ${counts.skipped} skipped, ${counts.failed} failed`;
  printText([...notes, flags.dryRun ? `${total} (dry run)` : total].join("\n"));
  if (counts.failed > 0) process.exitCode = 2;
}

export async function adopt(
  sources: string[],
  flags: ClusterChoice & { release: string; namespace: string; force?: boolean; dryRun?: boolean },
): Promise<void> {
  const [crds, adopting] = [await requireCrds(sources), await import("../modules/crds/adopt.ts")];
  const release = { name: flags.release, namespace: flags.namespace };
  const options = { release, isForced: flags.force === true, isDryRun: flags.dryRun === true, say: printText };
  await connected(flags, (client) =>
    adopting.adopt(
      client,
      crds.map(({ metadata }) => metadata.name),
      options,
    ),
  );
}

async function liveCrd(client: Client, name: string): Promise<LiveCrd> {
  const crd = await client.get(Crd, { name });
  if (crd === undefined) throw new Error(`there is no CRD ${name}`);
  return crd;
}

async function namesInGroup(client: Client, group: string | undefined): Promise<string[]> {
  const all = (await client.list(Crd, { metadataOnly: true })).map(({ metadata }) => metadata.name);
  const names = all.filter((name) => name.slice(name.indexOf(".") + 1) === group);
  if (names.length === 0) throw new Error(`there is no CRD in group ${group}`);
  return names;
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
