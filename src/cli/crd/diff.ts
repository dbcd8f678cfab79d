import type { ClusterChoice } from "../../kube/config/locate.ts";
import { exitCodeOf, joined, type Severity } from "../../modules/crds/api/finding.ts";
import { diffAll } from "../../modules/crds/diff/diff.ts";
import { diffDeletions } from "../../modules/crds/helm/deletions.ts";
import type { ReleaseChoice } from "../../modules/crds/helm/release-finder.ts";
import { readForRelease } from "../../modules/crds/preview/release.ts";
import { connected } from "../common/connected.ts";
import { printProgress as progress } from "../common/print.ts";
import { nameOf } from "../input/files.ts";
import { noCrdError, readInput } from "./input/read.ts";
import { conclude, print, type ReportFlags, type WriteFlags, waiversIn, writeOptionsOf } from "./report.ts";

interface ReleaseFlags {
  readonly release?: string;
  readonly namespace?: string;
}

export async function diff(
  old: string,
  next: string,
  flags: ReportFlags & { failOn: Severity; partial?: boolean },
): Promise<void> {
  if (old === "-" && next === "-") throw new Error("only one of OLD and NEW can be standard input");
  const [waivers, isPartial] = [waiversIn(flags), flags.partial === true];
  const [before, after] = [await readInput([old]), await readInput([next])];
  const [olds, nexts] = [before.outputs, after.outputs];
  const oldCrds = [...before.crds, ...before.unlisted.map(({ crd }) => crd)];
  // A CRD that a kustomization stops listing is removed, though its file stays.
  const wasListed = new Set(before.crds.map(({ metadata }) => metadata.name));
  const nextCrds = [
    ...after.crds,
    ...after.unlisted.flatMap(({ crd }) => (wasListed.has(crd.metadata.name) ? [] : crd)),
  ];
  const dropsAll = !isPartial && oldCrds.length > 0 && olds.length > 0 && nexts.length > 0;
  if (nextCrds.length === 0 && !dropsAll) throw noCrdError([next], after);
  if (oldCrds.length === 0) progress(`There is no CustomResourceDefinition in ${nameOf(old)}, so all are new.`);
  const changes = await diffAll(oldCrds, nextCrds, isPartial);
  const report = joined([changes, diffDeletions(olds, nexts), before.report, after.report], waivers);
  print(report, flags);
  process.exitCode = exitCodeOf(report, flags.failOn);
}

export async function check(
  inputs: string[],
  flags: ClusterChoice & ReportFlags & ReleaseFlags & { failOn: Severity; serverValidate?: boolean },
): Promise<void> {
  const [waivers, checks] = [waiversIn(flags), await import("../../modules/crds/check/update.ts")];
  const options = { isStrict: flags.strict, asksServer: flags.serverValidate, progress };
  const report = await connected(flags, async (client, namespace) => {
    const { crds, services, release } = await readForRelease(client, inputs, choiceIn(flags, namespace), "check");
    const reports = [release.report];
    for (const crd of crds) reports.push(await checks.check(client, crd, { ...options, services }));
    return joined(reports, waivers);
  });
  print(report, flags);
  process.exitCode = exitCodeOf(report, flags.failOn);
}

export async function apply(
  inputs: string[],
  flags: WriteFlags & ReleaseFlags & { forceConflicts?: boolean; timeout: number },
): Promise<void> {
  const options = {
    ...writeOptionsOf(flags),
    forcesConflicts: flags.forceConflicts === true,
    timeoutMs: flags.timeout,
  };
  const applying = await import("../../modules/crds/commands/apply.ts");
  const outcome = await connected(flags, async (client, namespace) => {
    const { crds, services, release } = await readForRelease(client, inputs, choiceIn(flags, namespace), "apply");
    return applying.apply(client, crds, { ...options, services, release });
  });
  conclude(outcome, flags);
}

/** `chosen` is the namespace of the flags, or else of the context. */
function choiceIn({ release, namespace }: ReleaseFlags, chosen: string): ReleaseChoice {
  return release === undefined ? { namespace } : { name: release, namespace: chosen };
}
