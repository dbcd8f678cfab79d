import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { Job } from "../../../kube/objects/kinds.ts";
import { titleOf } from "../api/workload.ts";
import { cancellation } from "../decide/job-changes.ts";
import { entryOfJob, runEntryOf, withOutcome } from "../history/entries.ts";
import { hasEnded } from "../job/progress.ts";
import type { Observed } from "../observe/observe.ts";
import { applied, type Caller, changeState, type InterventionResult, nothingTo, storedState } from "./intervention.ts";

export async function cancel(client: Client, observed: Observed, { user, nowMs }: Caller): Promise<InterventionResult> {
  const { workload, job } = observed;
  if (job?.ownership !== "ours" && job?.ownership !== "earlier")
    return nothingTo("cancel", `${titleOf(workload)} has no migration Job of its own`);
  const { name, uid } = job.object.metadata;
  if (hasEnded(job.progress)) return nothingTo("cancel", `Job ${name} has ended`);
  const { history } = storedState(observed).value;
  const run = runEntryOf(job);
  // The history is written first. It keeps the operator from starting the run again, and makes it stop the Job if this
  // command dies.
  if (entryOfJob(history, uid) === undefined) {
    const message = `${run.after ? "The after-command of" : "The migration to"} ${run.version} was cancelled by ${user}`;
    await changeState(client, observed, { history: withOutcome(history, run, "Cancelled", nowMs, () => message) });
  }
  // The operator may be changing or replacing the Job for the same reason.
  await client
    .patch(Job, job.object.metadata, "merge", { ...cancellation, metadata: { uid } })
    .catch(ignoring(404, 409, 422));
  return applied(`Job ${name} is being stopped. What it has changed stays changed.`);
}
