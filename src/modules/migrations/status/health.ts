/** Turns a report into health, with the fix that `keelson status` suggests. */
import { awaitingOperator, type Health } from "../../../runtime/status/health.ts";
import { waitForKey } from "../api/annotations/wait-for.ts";
import { isStuck, type Report } from "../api/report.ts";
import { contentOf } from "../api/stored.ts";
import { childNames, refTextOf } from "../api/workload.ts";
import type { Observed } from "../observe/observe.ts";

const waitFixes: Readonly<Record<string, string>> = {
  AwaitedWorkloadMissing: `Create it, or correct ${waitForKey}`,
  WaitCycle: `Take one of them out of the others' ${waitForKey}`,
  AwaitedMigrationStuck: "See to that workload",
  AwaitingWorkload: "If this lasts, see why that workload's pods are not ready",
  ReleaseWithdrawn: "Revert this workload too. If its image suits the schema as it is, delete its held pods",
  PodsHeld: "If this lasts, see the pod's Events, and check with keelson doctor that the gate is running",
  AwaitingRelease: "Give both workloads the same image",
};

/** What a person can do about a report. */
export function fixFor({ workload, plan, record, state }: Observed, { reason }: Report): string | undefined {
  const where = `-n ${workload.metadata.namespace}`;
  const command = (verb: string): string => `keelson migration ${verb} ${refTextOf(workload)} ${where}`;
  const hasNeverRun = !contentOf(state)?.history.some(({ outcome }) => outcome === "Succeeded");
  const isInherited = record.is === "usable" && record.earlier !== undefined;
  const mayNeedWait = plan.is === "valid" && plan.options.waitFor.length === 0 && hasNeverRun;
  const fixes: Readonly<Record<string, string | undefined>> = {
    ...waitFixes,
    MigrationStuck: "Supply what the Job's pod lacks, or correct the workload",
    MigrationJobFailed: `Remove the cause or ship a corrected image. To try again at once: ${command("retry")}`,
    AttemptsExhausted: `Check the database and remove the cause. Then ship a corrected image, or: ${command("retry")}${
      mayNeedWait ? `\nIf the database starts in the same release, name it in ${waitForKey}` : ""
    }`,
    MigrationCancelled: `Check the database. Then ship a corrected image, or: ${command("retry")}`,
    MigrationInvalid: "Correct the annotation, or whatever the API server refused",
    MigrationWriteRefused: "Make room in the quota, or allow the write in the policy or webhook. Keelson keeps trying",
    MigrationJobConflict: "Rename or delete that object; Keelson leaves it untouched",
    SameMigrationFailed: `Ship a corrected image, or retry that workload. Once its Job is gone: ${command("retry")}`,
    AwaitingTurn: "If this lasts, see to that workload",
    RollbackHeld: `Go forward again, or restore what this version needs and then: ${command("release")}${
      isInherited
        ? `\nIf the database is a new one: kubectl delete configmap ${childNames(workload).record} ${where}`
        : ""
    }`,
    AwaitingApproval: `To see the Job: ${command("render")}\nTo start it: ${command("approve")}`,
    JobRunning: `To follow it: kubectl logs -f job/${childNames(workload).job} ${where}\nIf it hangs: ${command("cancel")}`,
    AwaitingOperator: awaitingOperator.fix,
  };
  return fixes[reason];
}

export function migrationHealth(observed: Observed, report: Report): Health {
  const { workload, plan, state } = observed;
  const { phase, reason, message } = report;
  const fix = fixFor(observed, report);
  if (isStuck(report)) return { state: "Stuck", reason, message, fix };
  if (phase === "Succeeded") {
    const isComplete = reason === "MigrationSucceeded" || reason === "RollbackSkipped";
    return { state: isComplete ? "Ready" : "Progressing", reason, message };
  }

  // A migration that keeps failing spends most of its time retrying, and must not look healthy meanwhile.
  const last = contentOf(state)?.history.at(-1);
  if (plan.is === "valid" && last?.outcome === "Failed" && !last.retriedBy && last.id === plan.identity.id) {
    const logs = `kubectl logs -f job/${childNames(workload).job} -n ${workload.metadata.namespace}`;
    const retrying = { reason: "Retrying", message: `${message}. The last attempt: ${last.message ?? "failed"}` };
    return { state: "Stuck", ...retrying, fix: `Remove the cause, or follow this attempt: ${logs}` };
  }
  return { state: "Progressing", reason, message, fix };
}

export function waiterHealth(report: Report): Health {
  const { phase, reason, message } = report;
  if (phase === "Succeeded") return { state: "Ready", reason, message };
  const fixes: Readonly<Record<string, string>> = {
    ...waitFixes,
    MigrationInvalid: "Correct the annotation",
    RollbackHeld: "Give both workloads the same image",
  };
  return { state: isStuck(report) ? "Stuck" : "Progressing", reason, message, fix: fixes[reason] };
}
