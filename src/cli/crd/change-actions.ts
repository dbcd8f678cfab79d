import type { ClusterChoice } from "../../kube/locate.ts";
import { diffAll } from "../../modules/crds/diff/diff.ts";
import { exitCodeOf, joined, type Report, type Severity } from "../../modules/crds/finding.ts";
import { connected } from "../connected.ts";
import { printProgress as progress } from "../print.ts";
import { conclude, print, type ReportFlags, type WriteFlags, waiversIn, writeOptionsOf } from "./report.ts";
import { readCrds, requireCrds } from "./sources.ts";

export async function diff(
  old: string,
  next: string,
  flags: ReportFlags & { failOn: Severity; partial?: boolean },
): Promise<void> {
  if (old === "-" && next === "-") throw new Error("only one of OLD and NEW can be standard input");
  const waivers = waiversIn(flags);
  const [olds, nexts] = [await readCrds([old]), await requireCrds([next])];
  if (olds.length === 0) progress(`There is no CustomResourceDefinition in ${old}, so all are new.`);
  const report = joined([await diffAll(olds, nexts, flags.partial === true)], waivers);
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
