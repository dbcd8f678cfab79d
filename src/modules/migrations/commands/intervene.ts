/** Retry, cancel, approve and release, by which a person steps into a migration. The history names that person. */
import type { Client } from "../../../kube/client/client.ts";
import { retryingConflicts } from "../../../kube/client/conflicts.ts";
import { ignoring } from "../../../kube/errors.ts";
import { type ConfigMap, Job } from "../../../kube/objects/kinds.ts";
import { whoAmI } from "../../../kube/rbac/access-review.ts";
import { deleteJob } from "../act/delete-job.ts";
import { updateData } from "../act/save-config-maps.ts";
import { contentOf, type MigrationState, recordData, stateData } from "../api/stored.ts";
import { titleOf } from "../api/workload.ts";
import { cancellation } from "../decide/job-changes.ts";
import { withNewFailure } from "../decide/job-outcome.ts";
import { hasFailedPermanently } from "../decide/preconditions.ts";
import { currentRevision, revisionSource, revisionsOf } from "../gate/revisions.ts";
import {
  entryOfJob,
  isApproved,
  isCancelled,
  runEntryOf,
  unresolvedFailure,
  withManualEntry,
  withOutcome,
} from "../history/entries.ts";
import { historyIn, ownOrEarlier } from "../history/inheritance.ts";
import { isRetired, pendingAfterRun, reportIfUpToDate, withoutRetired } from "../history/record.ts";
import { hasEnded } from "../job/progress.ts";
import type { Observed } from "../observe/observe.ts";
import { observeTarget, type Target } from "./inspect.ts";

interface Caller {
  readonly user: string;
  readonly nowMs: number;
}

export interface InterventionResult {
  /** False if there was nothing to which the command applies. */
  readonly isDone: boolean;
  readonly message: string;
}

const applied = (message: string): InterventionResult => ({ isDone: true, message });
const nothingTo = (verb: string, why: string): InterventionResult => ({
  isDone: false,
  message: `Nothing to ${verb}: ${why}.`,
});

const interventions = { retry, cancel, approve, release };
export type Intervention = keyof typeof interventions;

/** The operator writes the same objects, so after a conflict the command reads and decides again. */
export async function intervene(client: Client, target: Target, name: Intervention): Promise<InterventionResult> {
  const user = await whoAmI(client);
  return retryingConflicts(6, async () =>
    interventions[name](client, await observeTarget(client, target), { user, nowMs: Date.now() }),
  );
}

async function retry(client: Client, observed: Observed, { user, nowMs }: Caller): Promise<InterventionResult> {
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

async function cancel(client: Client, observed: Observed, { user, nowMs }: Caller): Promise<InterventionResult> {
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

async function approve(client: Client, observed: Observed, { user, nowMs }: Caller): Promise<InterventionResult> {
  const { workload, plan } = observed;
  if (plan.is === "invalid") return nothingTo("approve", plan.problem);
  if (plan.is === "off" || !plan.options.needsApproval)
    return nothingTo("approve", `${titleOf(workload)} does not ask for approval`);
  const { identity, image } = plan;
  if (reportIfUpToDate(plan, contentOf(observed.record)))
    return nothingTo("approve", `${identity.version} needs no migration`);
  const { history } = storedState(observed).value;
  if (isApproved(history, identity)) return applied(`The migration for ${image} is approved already.`);
  const message = `The migration for ${image} was approved by ${user}`;
  await changeState(client, observed, { history: withManualEntry(history, identity, "Approved", message, nowMs) });
  return applied(`Approved the migration for ${image}, and no other.`);
}

/** Allows a rollback past an after-command. Otherwise it clears the current revision without a migration. */
async function release(client: Client, observed: Observed, { user, nowMs }: Caller): Promise<InterventionResult> {
  const { workload, plan, record, state } = observed;
  if (state.is === "unusable") throw new Error(state.why);
  const identity = plan.is === "valid" ? plan.identity : { id: "", version: "", trigger: "" };
  const stored = ownOrEarlier(record);
  const wasRetired = isRetired(identity, stored);
  const { history = [], clearedRevisions, clearedImages = [] } = state.value ?? {};
  const freed = wasRetired && stored !== undefined ? withoutRetired(stored, identity) : undefined;
  const free = async (): Promise<void> => {
    if (freed !== undefined && record.found !== undefined) await updateData(client, record.found, recordData(freed));
  };
  // A rollback can need a migration, and its pods must still wait for that.
  if (freed !== undefined && plan.is === "valid" && !(contentOf(record) && reportIfUpToDate(plan, freed))) {
    const message = `The rollback to ${identity.version} was released by ${user}`;
    await changeState(client, observed, { history: withManualEntry(history, identity, "Approved", message, nowMs) });
    await free();
    return applied(`Released the rollback to ${identity.version}: its pods will start once it has migrated.`);
  }
  if (clearedRevisions === undefined && !wasRetired) {
    throw new Error(
      `Keelson keeps no list of cleared revisions for ${titleOf(workload)}: it does not use the gate, or the gate is off`,
    );
  }
  const source = revisionSource(workload);
  const revision = currentRevision(workload, revisionsOf(workload, await client.list(source, source)))?.name;
  if (revision === undefined)
    throw new Error(`${titleOf(workload)} has no revision for its current template yet; is it paused?`);
  const isCleared = clearedRevisions?.includes(revision) === true;
  if (isCleared && !wasRetired) return applied("The current revision is cleared already.");

  // The state first, so that no release goes unrecorded.
  if (!isCleared) {
    const images = plan.is === "valid" && !clearedImages.includes(plan.image) ? [plan.image] : [];
    await changeState(client, observed, {
      history: withManualEntry(history, identity, "Released", `Revision ${revision} was released by ${user}`, nowMs),
      clearedRevisions: clearedRevisions && [...clearedRevisions, revision].sort(),
      clearedImages: wasRetired ? [...images, ...clearedImages] : [...clearedImages, ...images],
    });
  }
  await free();
  return applied(`Released revision ${revision}: its pods will start on the schema as it is.`);
}

function storedState({ state, workload }: Observed): { found: ConfigMap; value: MigrationState } {
  if (state.is === "unusable") throw new Error(state.why);
  const { found, value } = state;
  if (found !== undefined && value !== undefined) return { found, value };
  throw new Error(`the operator has not reported on ${titleOf(workload)} yet; if this lasts, run keelson doctor`);
}

async function changeState(client: Client, observed: Observed, changes: Partial<MigrationState>): Promise<void> {
  const { found, value } = storedState(observed);
  await updateData(client, found, stateData({ ...value, ...changes }));
}
