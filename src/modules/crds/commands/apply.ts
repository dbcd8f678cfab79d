/** `keelson crd apply`: checks CRDs, backs up those that change, and then writes them. */

import { messageOf } from "../../../formats/text.ts";
import { inParallel } from "../../../kube/async/parallel.ts";
import type { Client } from "../../../kube/client/client.ts";
import { retryingConflicts } from "../../../kube/client/conflicts.ts";
import { backUpBeforeApply } from "../act/apply/backup.ts";
import { type CrdWriteOptions, writeAndVerify } from "../act/apply/write-and-verify.ts";
import type { Crd } from "../api/crd.ts";
import { StaleCrdError } from "../api/errors.ts";
import { addLateFindings, mergeReports, type Report } from "../api/finding.ts";
import type { InputReader } from "../api/input.ts";
import { checkConcurrentWrites } from "../check/concurrent-writes.ts";
import { type CheckedPlan, checkDefinition, checkUpdate } from "../check/update.ts";
import { combineStops, type Outcome, type Stop, stopBeforeWriting } from "../decide/stop.ts";
import { canAffectObjects, refuseConflicts } from "../decide/update.ts";
import type { Deletions } from "../helm/deletions.ts";
import { ObjectWatch } from "../observe/object-watch.ts";
import { previewRelease, type ReleaseOptions } from "../preview/release.ts";

export interface ApplyOptions extends CrdWriteOptions {
  readonly forcesConflicts: boolean;
  readonly isDryRun: boolean;
  /** Absent for no backup. */
  readonly backupFolder: string | undefined;
  /**
   * What the rest of the release would do. Its findings count like those of the CRDs, and the CRDs that it deletes are
   * saved.
   */
  readonly release?: Omit<Deletions, "keptCount">;
}

/** The state of one attempt. `apply` starts over if someone else changes a CRD after its check. */
interface ApplyRun {
  readonly plans: readonly CheckedPlan[];
  /** For the plans that can affect objects. Each was opened before its objects were checked. */
  readonly watches: ReadonlyMap<CheckedPlan, ObjectWatch>;
  /** The reports of the CRDs that have been written, by name. Later attempts skip those CRDs. */
  readonly written: Map<string, Report>;
}

export async function applyInput(
  client: Client,
  read: InputReader,
  options: ApplyOptions & ReleaseOptions,
): Promise<Outcome> {
  const { crds, services, release } = await previewRelease(client, read, { ...options, command: "apply" });
  return apply(client, crds, { ...options, services, release });
}

export async function apply(client: Client, crds: readonly Crd[], options: ApplyOptions): Promise<Outcome> {
  const written = new Map<string, Report>();
  const attempt = async (): Promise<Outcome> => {
    const watches = new Map<CheckedPlan, ObjectWatch>();
    try {
      const plans: CheckedPlan[] = [];
      for (const crd of crds.filter(({ metadata }) => !written.has(metadata.name)))
        plans.push(await checkDefinition(client, crd, options, options.release?.owners.get(crd.metadata.name)));
      await inParallel(plans, async (one) => {
        if (one.live && canAffectObjects(one.live, one))
          watches.set(one, await ObjectWatch.open(client, one.live, { keepsObjects: true }));
      });
      return await applyPlans(client, { plans, watches, written }, { ...options, usesServerValidation: true });
    } finally {
      for (const watch of watches.values()) watch.close();
    }
  };
  return retryingConflicts(5, attempt, {
    isConflict: (error) => error instanceof StaleCrdError,
    onRetry: (error) => options.progress(`${messageOf(error)}; starting over`),
  });
}

/** Checks the plans and, unless that stops the command or this is a dry run, carries them out. */
async function applyPlans(client: Client, run: ApplyRun, options: ApplyOptions): Promise<Outcome> {
  const { plans, watches, written } = run;
  const { waivers, release } = options;
  const earlier = [...written.values(), ...(release ? [release.report] : [])];
  const reports = new Map<CheckedPlan, Report>();
  for (const plan of plans)
    reports.set(plan, await checkUpdate(client, plan, { ...options, repairsManagedFields: true }));

  const reportOf = (plan: CheckedPlan): Report => reports.get(plan) ?? mergeReports([]);
  const outcome = (): Outcome => {
    const report = mergeReports([...earlier, ...reports.values()], waivers);
    return { report, stop: stopBeforeWriting(report, options) };
  };
  const recheck = async (): Promise<Outcome> => {
    for (const [plan, watch] of watches)
      reports.set(plan, addLateFindings(reportOf(plan), await checkConcurrentWrites(client, plan, watch, options)));
    return outcome();
  };

  if (outcome().stop) return outcome();
  if (!options.forcesConflicts) refuseConflicts(plans);
  if (options.isDryRun) return recheck();

  const addToBackup = await backUpBeforeApply(client, plans, options);
  if ((await recheck()).stop) return outcome();

  const stops: Stop[] = [];
  await inParallel(plans, async (plan) => {
    if (stops.length > 0) return;
    const watch = watches.get(plan);
    const save = (late: Report): Promise<void> => addToBackup(plan, watch, late);
    const { late, stop } = await writeAndVerify(client, { plan, report: reportOf(plan), watch, save }, options);
    reports.set(plan, addLateFindings(reportOf(plan), late));
    written.set(plan.next.metadata.name, reportOf(plan));
    if (stop) stops.push(stop);
  }).catch((error: unknown) => {
    // Starting over would hide the failure of another CRD.
    if (!(error instanceof StaleCrdError) || stops.length === 0) throw error;
  });
  return { report: outcome().report, stop: combineStops(stops, plans.length) };
}
