import { hasCode } from "../../../kube/errors.ts";
import { Job } from "../../../kube/objects/kinds.ts";
import type { StoredObject } from "../../../runtime/overlay/objects.ts";
import type { Overlay } from "../../../runtime/overlay/overlay.ts";
import type { Finding } from "../../../runtime/plan/ledger.ts";
import { describeRefusal } from "../../../runtime/plan/manifests/refusal.ts";
import type { GateMode } from "../api/gate.ts";
import { isStuck, type Report } from "../api/report.ts";
import { contentOf } from "../api/stored.ts";
import { pendingAfterRun, reportIfUpToDate } from "../history/record.ts";
import type { ValidPlan } from "../job/plan.ts";
import type { Observed } from "../observe/observe.ts";
import { fixFor } from "../status/health.ts";
import { commandOf, describeRun } from "./describe-run.ts";
import { foresee } from "./foresee.ts";

type Note = Pick<Finding, "severity" | "reason" | "summary" | "details">;

export function noteOnWaiter(title: string, report: Report, isByChange: boolean): Note | undefined {
  if (report.phase === "Succeeded" || !isByChange) return undefined;
  return isBlocked(report)
    ? { severity: "Refused", reason: "MigrationBlocked", summary: `${title} is blocked`, details: [report.message] }
    : { severity: "Attention", reason: "Held", summary: `${title} has to wait`, details: [report.message] };
}

/** The operator gives a missing workload time to arrive. A plan has all that will. */
function isBlocked(report: Report): boolean {
  return isStuck(report) || report.reason === "AwaitedWorkloadMissing";
}

export async function noteOnMigration(
  fork: Overlay,
  observed: Observed,
  context: { title: string; held: readonly string[]; gate: GateMode | undefined; isNewTemplate: boolean },
): Promise<Note> {
  const { title, held, gate, isNewTemplate } = context;
  const { plan } = observed;
  const forecast = await foresee(observed, fork.client, Date.now());
  const report = forecast.is === "stays" ? forecast.report : undefined;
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
  const lines = [...describeRun(observed, plan, held, gate), ...(forecast.is === "runs" ? forecast.waits : details)];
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
