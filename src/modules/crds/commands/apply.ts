import { inParallel } from "../../../kube/async/parallel.ts";
import type { Client } from "../../../kube/client/client.ts";
import { type UpgradeOptions, upgrade } from "../act/apply/upgrade.ts";
import { Stale } from "../act/apply/write.ts";
import { backUp } from "../act/backup/save.ts";
import type { Crd, LiveCrd } from "../api/crd.ts";
import { joined, type Report, withLate } from "../api/finding.ts";
import type { Backup } from "../backup/format.ts";
import { checkArrivals, saveArrivals } from "../check/concurrent-writes.ts";
import { examine, type Plan, plan } from "../check/update.ts";
import { type Outcome, type Stop, stopBeforeWriting } from "../decide/stop.ts";
import { conversionChangesIn } from "../diff/conversion-changes.ts";
import type { Deletions } from "../helm/deletions.ts";
import { ObjectWatch } from "../observe/object-watch.ts";

export interface ApplyOptions extends UpgradeOptions {
  readonly forcesConflicts: boolean;
  readonly isDryRun: boolean;
  /** Absent for no backup. */
  readonly backupFolder: string | undefined;
  /** What the rest of the release would do. Its findings count like those of the CRDs, and the CRDs that it deletes are saved. */
  readonly release?: Omit<Deletions, "keptCount">;
}

export async function apply(client: Client, crds: readonly Crd[], options: ApplyOptions): Promise<Outcome> {
  // The reports of the CRDs that have been written, by name. A new start leaves those out.
  const done = new Map<string, Report>();
  for (let attempt = 1; ; attempt += 1) {
    const watches = new Map<Plan, ObjectWatch>();
    try {
      const plans: Plan[] = [];
      for (const crd of crds.filter(({ metadata }) => !done.has(metadata.name)))
        plans.push(await plan(client, crd, options, options.release?.owners.get(crd.metadata.name)));
      await inParallel(plans, async (one) => {
        if (one.live && touchesObjects(one.live, one))
          watches.set(one, await ObjectWatch.open(client, one.live, { keepsObjects: true }));
      });
      return await applyPlans(client, plans, watches, done, { ...options, asksServer: true });
    } catch (error) {
      if (!(error instanceof Stale) || attempt === 5) throw error;
      options.progress(`${error.message}; starting over`);
    } finally {
      for (const watch of watches.values()) watch.close();
    }
  }
}

function touchesObjects(live: LiveCrd, { next, differences }: Plan): boolean {
  return (
    differences.some(({ severity }) => severity !== "info") || conversionChangesIn(live, next, differences).length > 0
  );
}

async function applyPlans(
  client: Client,
  plans: readonly Plan[],
  watches: ReadonlyMap<Plan, ObjectWatch>,
  done: Map<string, Report>,
  options: ApplyOptions,
): Promise<Outcome> {
  const { waivers, isDryRun, backupFolder, release, progress } = options;
  const earlier = [...done.values(), ...(release ? [release.report] : [])];
  const reports = new Map<Plan, Report>();
  for (const one of plans) reports.set(one, await examine(client, one, { ...options, repairsManagedFields: true }));
  const outcome = (): Outcome => {
    const report = joined([...earlier, ...reports.values()], waivers);
    return { report, stop: stopBeforeWriting(report, options) };
  };
  const note = (one: Plan, late: Report): unknown => reports.set(one, withLate(reports.get(one) ?? joined([]), late));
  if (outcome().stop) return outcome();
  if (!options.forcesConflicts) refuseConflicts(plans);

  const changed = plans.flatMap(({ live, differences }) => (live && differences.length > 0 ? [live] : []));
  const deleted = release?.deleted ?? [];
  const toSave = [...new Map([...deleted, ...changed].map((crd) => [crd.metadata.name, crd])).values()];
  let backup: Promise<Backup> | undefined;
  if (backupFolder !== undefined && toSave.length > 0 && !isDryRun) {
    const owned = { action: "count", of: deleted.map(({ metadata }) => metadata.name) } as const;
    backup = backUp(client, toSave, backupFolder, progress, deleted.length > 0 ? { owned } : {});
    progress(`Backed up to ${(await backup).folder}.`);
  }
  for (const [one, watch] of watches) note(one, await checkArrivals(client, one, watch, options));
  if (outcome().stop || isDryRun) return outcome();

  const stops: Stop[] = [];
  await inParallel(plans, async (one) => {
    if (stops.length > 0) return;
    const [{ live }, watch] = [one, watches.get(one)];
    // Each change of the backup starts from the last.
    const save = async (late: Report): Promise<void> => {
      if (live === undefined || watch === undefined || late.findings.length === 0) return;
      backup = backup?.then((last) => saveArrivals(last, live, watch, late));
      await backup;
    };
    const { late, stop } = await upgrade(
      client,
      { plan: one, report: reports.get(one) ?? joined([]), watch, save },
      options,
    );
    note(one, late);
    done.set(one.next.metadata.name, reports.get(one) ?? late);
    if (stop) stops.push(stop);
  }).catch((error: unknown) => {
    // Starting over would forget what has gone wrong with another CRD.
    if (!(error instanceof Stale) || stops.length === 0) throw error;
  });
  const [worst] = stops.toSorted((a, b) => a.code - b.code);
  const rest = plans.length > 1 ? ["Other CRDs that are not named above were not written."] : [];
  const message = [...stops.map((one) => one.message), ...rest].join("\n");
  return { report: outcome().report, stop: worst && { code: worst.code, message } };
}

function refuseConflicts(plans: readonly Plan[]): void {
  const conflicts = plans.flatMap(({ next, rivals }) =>
    rivals.length > 0 ? [`${next.metadata.name} has fields of ${rivals.join(", ")}`] : [],
  );
  if (conflicts.length > 0)
    throw new Error(`nothing was written: ${conflicts.join("; ")}; --force-conflicts takes them over`);
}
