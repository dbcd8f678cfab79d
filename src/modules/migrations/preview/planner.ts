/** The part of `keelson plan` that says which migrations run, and who waits for them. */
import { sameJson } from "../../../formats/json.ts";
import { inParallel } from "../../../kube/async/parallel.ts";
import { CronJob, DaemonSet, Deployment, StatefulSet } from "../../../kube/objects/kinds.ts";
import type { Kind } from "../../../kube/objects/object.ts";
import { idOfObject, type StoredObject } from "../../../runtime/overlay/objects.ts";
import type { Overlay } from "../../../runtime/overlay/overlay.ts";
import { type Ledger, type ObjectChange, plannedObjectOf, titleOf } from "../../../runtime/plan/ledger.ts";
import { type Install, installFor, notServed, type Planner } from "../../../runtime/plan/planner.ts";
import { intendsToWait } from "../api/annotations/opt-in-mistakes.ts";
import type { Waiter } from "../api/annotations/wait-for.ts";
import type { GateMode } from "../api/gate.ts";
import { placeholderSettings } from "../api/settings.ts";
import { contentOf } from "../api/stored.ts";
import { profileOf, refTextOf, type Workload } from "../api/workload.ts";
import { reportIfUpToDate } from "../history/record.ts";
import { planFor, type ValidPlan } from "../job/plan.ts";
import { adviceFor } from "../observe/advice.ts";
import { quotesOf } from "./describe-run.ts";
import { noteOnMigration, noteOnWaiter } from "./findings.ts";
import { type Waiting, waitingIn } from "./plan-waiters.ts";
import { observeLive } from "./status.ts";

export interface PlanSettings {
  /** Absent if it is not known. */
  readonly gate: GateMode | undefined;
}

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
    const quotes = observed.plan.is === "valid" ? quotesOf(observed.plan) : undefined;
    ledger.findings.add({ ...note, details: [...(note.details ?? []), ...advice], quotes, object, cause });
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
