import { awaitingOperator, type Outlook } from "../../runtime/outlook.ts";
import type { Observed } from "./observe.ts";
import { contentOf, type Report } from "./stored.ts";
import { childNames } from "./workload.ts";

export function migrationOutlook({ workload, plan, state }: Observed, { phase, reason, message }: Report): Outlook {
  if (phase === "Succeeded") return { state: "Ready", reason, message };
  const where = `-n ${workload.metadata.namespace}`;
  const retry = `keelson migration retry ${workload.kind.toLowerCase()}/${workload.metadata.name} ${where}`;
  const fix = {
    MigrationStuck: "Supply what the Job's pod lacks, or correct the workload",
    MigrationJobFailed: `Remove the cause or ship a corrected image. To try again at once: ${retry}`,
    AttemptsExhausted: `Remove the cause, then: ${retry}`,
    MigrationInvalid: "Correct the annotation, or whatever the API server refused",
    MigrationJobConflict: "Rename or delete that object; Keelson leaves it untouched",
  }[reason];
  if (fix !== undefined) return { state: "Stuck", reason, message, fix };

  // One that keeps failing spends most of its time between failures, and must not look well meanwhile.
  const last = contentOf(state)?.history.at(-1);
  if (plan.is === "wanted" && last?.outcome === "Failed" && last.id === plan.identity.id) {
    const follow = `Remove the cause, or follow this attempt: kubectl logs -f job/${childNames(workload).job} ${where}`;
    const told = `${message}. The last attempt: ${last.message ?? "failed"}`;
    return { state: "Stuck", reason: "Retrying", message: told, fix: follow };
  }
  return {
    state: "Progressing",
    reason,
    message,
    fix: reason === "AwaitingOperator" ? awaitingOperator.fix : undefined,
  };
}
