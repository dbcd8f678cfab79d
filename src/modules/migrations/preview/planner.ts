/** The part of `keelson plan` that says which migrations run, and who waits for them. */
import { sameJson } from "../../../formats/json.ts";
import { inParallel } from "../../../kube/async/parallel.ts";
import { hasCode } from "../../../kube/errors.ts";
import { CronJob, DaemonSet, Deployment, Job, StatefulSet } from "../../../kube/objects/kinds.ts";
import type { Kind } from "../../../kube/objects/object.ts";
import { idOfObject, type StoredObject } from "../../../runtime/overlay/objects.ts";
import type { Overlay } from "../../../runtime/overlay/overlay.ts";
import {
  type Finding,
  type Ledger,
  type ObjectChange,
  plannedObjectOf,
  titleOf,
} from "../../../runtime/plan/ledger.ts";
import { describeRefusal } from "../../../runtime/plan/manifests/refusal.ts";
import { type Install, installFor, notServed, type Planner } from "../../../runtime/plan/planner.ts";
import { intendsToWait } from "../api/annotations/opt-in-mistakes.ts";
import type { Waiter } from "../api/annotations/wait-for.ts";
import type { GateMode } from "../api/gate.ts";
import { isStuck, type Report } from "../api/report.ts";
import { placeholderSettings } from "../api/settings.ts";
import { contentOf } from "../api/stored.ts";
import { profileOf, refTextOf, type Workload } from "../api/workload.ts";
import { pendingAfterRun, reportIfUpToDate } from "../history/record.ts";
import { planFor, type ValidPlan } from "../job/plan.ts";
import { adviceFor } from "../observe/advice.ts";
import type { Observed } from "../observe/observe.ts";
import { fixFor } from "../status/health.ts";
import { commandOf, describeRun } from "./describe-run.ts";
import { foresee } from "./foresee.ts";
import { type Waiting, waitingIn } from "./plan-waiters.ts";
import { observeLive } from "./status.ts";

export interface PlanSettings {
  /** Absent if it is not known. */
  readonly gate: GateMode | undefined;
}

type Note = Pick<Finding, "severity" | "reason" | "summary" | "details">;

export function migrationPlanner(installs: readonly Install<PlanSettings>[]): Planner {
  return {
    async assess(ledger): Promise<void> {
      const changes = ledger.changesOf(...([Deployment, StatefulSet, DaemonSet, CronJob] as Kind<Waiter>[]));
      for (const namespace of new Set(changes.map(({ last }) => last.entry.ref.namespace))) {
        const own = changes.filter(({ last }) => last.entry.ref.namespace === namespace);
        const install = installFor(installs, namespace);
        if (install !== undefined) await assessNamespace(ledger, namespace, own, install.gate);
        for (const { after, last } of install ? [] : own)
          if (after && (hasMigration(after) || intendsToWait(after)))
            ledger.findings.add(notServed("migrations", last));
      }
    },
  };
}

function hasMigration(object: Waiter | undefined): object is Workload {
  const isWorkload = object?.kind === Deployment.kind || object?.kind === StatefulSet.kind;
  return isWorkload && profileOf(object as Workload) !== undefined;
}

async function assessNamespace(
  ledger: Ledger,
  namespace: string | undefined,
  changes: readonly ObjectChange<Waiter>[],
  gate: GateMode | undefined,
): Promise<void> {
  const byRef = new Map(
    changes.flatMap((one) =>
      (one.after ?? one.before) ? [[refTextOf((one.after ?? one.before) as Waiter), one] as const] : [],
    ),
  );
  // Only these can hold another workload, or be held.
  const mayWait = changes.some(
    ({ before, after }) => !after || hasMigration(before) || hasMigration(after) || intendsToWait(after),
  );
  const isConcerned = (waiter: Waiter, awaited: readonly string[]): boolean =>
    [refTextOf(waiter), ...awaited].some((ref) => byRef.has(ref));
  const read = ({ client }: Overlay): Promise<Waiting[]> => waitingIn(client, namespace, gate, isConcerned);
  const waiting = (mayWait && (await ledger.attempt(`the workloads in namespace ${namespace}`, read))) || [];
  for (const { waiter, awaited, report } of waiting) {
    const isChanged = ledger.writesTo(idOfObject(waiter)).length > 0;
    const cause = [refTextOf(waiter), ...awaited].map((ref) => byRef.get(ref)?.last).find(Boolean);
    const isOrphaned = awaited.some((ref) => byRef.has(ref) && byRef.get(ref)?.after === undefined);
    const object = plannedObjectOf(waiter);
    const note = report ? noteOnWaiter(titleOf(object), report, isChanged || isOrphaned) : undefined;
    if (note !== undefined) ledger.findings.add({ ...note, object, cause });
    const summary = `${titleOf(object)} waits for a workload that is deleted, so its next migration will not start`;
    if (!report && !isChanged && isOrphaned)
      ledger.findings.add({ severity: "Attention", reason: "Held", object, summary, cause });
  }
  await inParallel(changes, (change) => assessWorkload(ledger, change, waiting, gate), 16);
}

function noteOnWaiter(title: string, report: Report, isByChange: boolean): Note | undefined {
  if (report.phase === "Succeeded" || !isByChange) return undefined;
  return isBlocked(report)
    ? { severity: "Refused", reason: "MigrationBlocked", summary: `${title} is blocked`, details: [report.message] }
    : { severity: "Attention", reason: "Held", summary: `${title} has to wait`, details: [report.message] };
}

/** The operator gives a missing workload time to arrive. A plan has all that will. */
function isBlocked(report: Report): boolean {
  return isStuck(report) || report.reason === "AwaitedWorkloadMissing";
}

async function assessWorkload(
  ledger: Ledger,
  change: ObjectChange<Waiter>,
  waiting: readonly Waiting[],
  gate: GateMode | undefined,
): Promise<void> {
  const { before, after, writes, last } = change;
  const object = plannedObjectOf(last.entry);
  const title = titleOf(object);
  if (after !== undefined && hasMigration(before) && !hasMigration(after)) {
    const summary = `${title} has no migration any more: its new pods start at once`;
    ledger.findings.add({ severity: "Attention", reason: "MigrationOff", object, summary, cause: last });
  }
  if (!hasMigration(after)) return;
  await ledger.attempt(`the migration of ${title}`, async (fork) => {
    const observed = await observeLive(fork.client, after);
    if (observed === undefined) return;
    const idAfter = (one: StoredObject | undefined): string | undefined =>
      validPlanOf(one as Waiter | undefined)?.identity.id;
    const cause = writes.findLast((write) => idAfter(write.before) !== idAfter(write.entry.object)) ?? last;
    const held = waiting
      .filter(
        ({ waiter, awaited, report }) =>
          awaited.includes(refTextOf(after)) &&
          report?.phase !== "Succeeded" &&
          ledger.writesTo(idOfObject(waiter)).length > 0,
      )
      .map(({ waiter }) => refTextOf(waiter));
    const isNewTemplate = !sameJson((before as Workload | undefined)?.spec.template, after.spec.template);
    const note = await noteOnMigration(fork, observed, { title, held, gate, isNewTemplate });
    const advice = isNewTemplate ? adviceFor(after, observed.plan, gate).map((line) => `Advice: ${line}`) : [];
    ledger.findings.add({ ...note, details: [...(note.details ?? []), ...advice], object, cause });
    if (observed.plan.is === "valid" && note.reason === "MigrationRuns") {
      const { metadata, spec } = observed.plan.job;
      for (const [kind, labels] of [
        ["Job", metadata.labels],
        ["Pod", spec.template.metadata?.labels],
      ] as const)
        ledger.unforeseen.push({ kind, namespace: metadata.namespace, namePrefix: metadata.name, labels, cause });
    }

    // The operator may see the workload before a Patch or a pipeline has changed it again.
    const settled = [before, after].map((one) => validPlanOf(one)?.identity.id);
    for (const write of writes) {
      const passing = validPlanOf(write.entry.object as Waiter | undefined);
      if (
        passing === undefined ||
        settled.includes(passing.identity.id) ||
        reportIfUpToDate(passing, contentOf(observed.record))
      )
        continue;
      settled.push(passing.identity.id);
      const summary = `${title} may start a migration to ${passing.identity.version}, before that is overwritten`;
      ledger.findings.add({ severity: "Attention", reason: "MigrationMayRun", object, summary, cause: write });
    }
  });
}

function validPlanOf(object: Waiter | undefined): ValidPlan | undefined {
  const plan = hasMigration(object) ? planFor(object, placeholderSettings) : undefined;
  return plan?.is === "valid" ? plan : undefined;
}

async function noteOnMigration(
  fork: Overlay,
  observed: Observed,
  context: { title: string; held: readonly string[]; gate: GateMode | undefined; isNewTemplate: boolean },
): Promise<Note> {
  const { title, held, gate, isNewTemplate } = context;
  const { plan } = observed;
  const outlook = await foresee(observed, fork.client, Date.now());
  const report = outlook.is === "stays" ? outlook.report : undefined;
  const fix = report && fixFor(observed, report);
  const details = [report?.message, fix && `Next: ${fix}`].filter((line) => line !== undefined);
  if (plan.is !== "valid" || (report && isBlocked(report))) {
    const severity = isNewTemplate || plan.is !== "valid" ? "Refused" : "Attention";
    return { severity, reason: "MigrationBlocked", summary: `${title} cannot migrate: ${report?.reason}`, details };
  }
  const { version } = plan.identity;
  if (reportIfUpToDate(plan, contentOf(observed.record)) !== undefined) {
    const afterRun = pendingAfterRun(plan, contentOf(observed.record));
    if (afterRun === undefined)
      return { severity: "Change", reason: "MigrationSkipped", summary: `${title} runs no migration`, details };
    const summary = `${title} runs no migration, but its after-command once the old pods are gone`;
    return { severity: "Attention", reason: "AfterCommandRuns", summary, details: [`Command: ${commandOf(afterRun)}`] };
  }
  if (report?.reason.startsWith("Job") || report?.reason === "PodFailed")
    return {
      severity: "Attention",
      reason: "MigrationUnderWay",
      summary: `${title} is migrating to ${version} already`,
      details,
    };

  const refusal = await refusalOfJob(fork, plan);
  if (refusal !== undefined)
    return {
      severity: "Refused",
      reason: "MigrationBlocked",
      summary: `The migration Job of ${title} is refused`,
      details: refusal,
    };
  const lines = [...describeRun(observed, plan, held, gate), ...(outlook.is === "runs" ? outlook.waits : details)];
  return report?.reason === "AwaitingApproval"
    ? {
        severity: "Attention",
        reason: "MigrationNeedsApproval",
        summary: `${title} needs approval to migrate to ${version}`,
        details: lines,
      }
    : {
        severity: "Attention",
        reason: "MigrationRuns",
        summary: `${title} runs a migration to ${version}`,
        details: lines,
      };
}

async function refusalOfJob(fork: Overlay, { job }: ValidPlan): Promise<string[] | undefined> {
  const ref = { namespace: job.metadata.namespace, name: job.metadata.name };
  const live = await fork.get(Job, ref);
  if (live !== undefined) fork.put({ resource: Job, ref, live, object: undefined });
  try {
    await fork.client.create(Job, job, { dryRun: true, strict: true });
    return undefined;
  } catch (error) {
    if (!hasCode(error, 400, 403, 413, 422)) throw error;
    return describeRefusal(error, [job as unknown as StoredObject]);
  }
}
