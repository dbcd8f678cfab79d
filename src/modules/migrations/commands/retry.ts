import type { Client } from "../../../kube/client/client.ts";
import { deleteJob } from "../act/delete-job.ts";
import { contentOf } from "../api/stored.ts";
import { titleOf } from "../api/workload.ts";
import { withNewFailure } from "../decide/job-outcome.ts";
import { hasFailedPermanently } from "../decide/preconditions.ts";
import { isCancelled, unresolvedFailure } from "../history/entries.ts";
import { historyIn } from "../history/inheritance.ts";
import { pendingAfterRun, reportIfUpToDate } from "../history/record.ts";
import { hasEnded } from "../job/progress.ts";
import type { Observed } from "../observe/observe.ts";
import { applied, type Caller, changeState, type InterventionResult, nothingTo } from "./intervention.ts";

export async function retry(client: Client, observed: Observed, { user, nowMs }: Caller): Promise<InterventionResult> {
  const { workload, plan, job } = observed;
  if (plan.is === "invalid") return nothingTo("retry", plan.problem);
  const name = job?.object.metadata.name;
  const history = withNewFailure(observed, false, nowMs) ?? historyIn(observed.state);
  const wasCancelled = isCancelled(history, job?.object);
  if (job?.ownership === "ours" && !hasEnded(job.progress) && !wasCancelled)
    return nothingTo("retry", `Job ${name} has not failed, and is left to run; keelson migration cancel stops it`);

  const record = contentOf(observed.record);
  const run = plan.is === "valid" ? (pendingAfterRun(plan, record) ?? plan) : undefined;
  if (plan.is !== "valid" || (run?.after === undefined && reportIfUpToDate(plan, record) !== undefined))
    return nothingTo("retry", "the migration has succeeded; to run it again, change the migration-trigger annotation");
  const failure = unresolvedFailure(history, { id: plan.identity.id, after: run?.after });
  if (failure !== undefined && (failure.outcome === "Cancelled" || !plan.options.isRepeatable)) {
    await changeState(client, observed, {
      history: history.map((entry) => (entry === failure ? { ...entry, retriedBy: user } : entry)),
    });
    return applied("The operator will start another Job.");
  }
  if (contentOf(observed.state)?.reason === "SameMigrationFailed") {
    const twin = observed.twins?.find((one) => hasFailedPermanently(one, nowMs));
    if (twin !== undefined)
      return nothingTo("retry", `the failure is Job ${twin.metadata.name}'s; retry its workload, or delete it first`);
    await changeState(client, observed, { phase: "Pending", reason: "Retried", message: `Retried by ${user}` });
    return applied("The operator will start a Job.");
  }
  if (job?.ownership !== "ours" || job.progress.is !== "failed")
    return nothingTo("retry", `${titleOf(workload)} has no failed migration`);
  await deleteJob(client, job.object);
  return applied("Deleted the failed Job; the operator will start another.");
}
