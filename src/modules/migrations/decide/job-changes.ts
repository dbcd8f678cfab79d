/** The changes that an existing Job can need: its owner, deadline and backoff limit, and the mark of its outcome. */

import type { Job } from "../../../kube/objects/kinds.ts";
import { idKey, jobOrigin } from "../api/identity.ts";
import { recordedKey, recordedOutcome, stepsKey } from "../api/job-metadata.ts";
import { ownerAnnotations, ownerUidKey } from "../api/ownership.ts";
import { contentOf, type History, type MigrationRecord } from "../api/stored.ts";
import type { Workload } from "../api/workload.ts";
import { entryOfJob, isCancelled } from "../history/entries.ts";
import { historyIn } from "../history/inheritance.ts";
import { isRetired } from "../history/record.ts";
import type { ValidPlan } from "../job/plan.ts";
import { hasEnded } from "../job/progress.ts";
import type { Observed, ObservedJob } from "../observe/observe.ts";

/** A merge patch. */
export interface JobChanges {
  readonly metadata?: object;
  readonly spec?: {
    readonly activeDeadlineSeconds?: number | null;
    readonly backoffLimit?: number;
    readonly ttlSecondsAfterFinished?: number;
  };
}

/** With a deadline in the past, the Job controller stops the pod and fails the Job. */
export const cancellation: JobChanges = { spec: { activeDeadlineSeconds: 1 } };

/** Marks a Job once its outcome is in the history. Only then can one that has succeeded safely be left to expire. */
export function outcomeChanges(observed: Observed, ttlSecondsAfterFinished: number): JobChanges | undefined {
  const { plan, job, state } = observed;
  if (plan.is === "off" || job?.ownership !== "ours" || !hasEnded(job.progress)) return undefined;
  const { uid, deletionTimestamp } = job.object.metadata;
  const outcome = entryOfJob(historyIn(state), uid)?.outcome;
  if (outcome === undefined || outcome === "NotStarted" || deletionTimestamp || recordedOutcome(job.object))
    return undefined;
  const changes =
    outcome === "Succeeded"
      ? { metadata: { annotations: { [recordedKey]: outcome } }, spec: { ttlSecondsAfterFinished } }
      : { metadata: { annotations: { [recordedKey]: "Failed" } } };
  return isReverted(observed, changes) ? undefined : changes;
}

export function jobChanges(observed: Observed, history: History): JobChanges | undefined {
  return wantedChanges(observed, history).find((changes) => changes && !isReverted(observed, changes));
}

/** Whether a webhook has reverted the cancellation, so that only deleting the Job will stop it. */
export function isCancellationReverted(observed: Observed, history: History): boolean {
  return wantedChanges(observed, history).includes(cancellation) && isReverted(observed, cancellation);
}

export function changeKey(job: Job, changes: JobChanges): string {
  return JSON.stringify([job.metadata.uid, changes]);
}

/** A change that a webhook has reverted, such as to a deadline that it sets on every Job, is not tried again. */
function isReverted({ job, revertedChanges = [] }: Observed, changes: JobChanges): boolean {
  return job !== undefined && revertedChanges.includes(changeKey(job.object, changes));
}

function wantedChanges(observed: Observed, history: History): (JobChanges | undefined)[] {
  const { job, workload } = observed;
  if (job === undefined || job.ownership === "foreign" || job.ownership === "hook") return [];
  if (job.object.metadata.deletionTimestamp !== undefined || job.progress.is === "complete") return [];
  return [ownerChanges(job, workload), specChanges(job, observed, history)];
}

/** With an owner reference, deleting or replacing the workload would delete the Job too. */
function ownerChanges({ object, ownership }: ObservedJob, workload: Workload): JobChanges | undefined {
  const { ownerReferences, annotations } = object.metadata;
  if (ownership !== "ours" || (!ownerReferences && annotations?.[ownerUidKey] === workload.metadata.uid))
    return undefined;
  const labels = { [idKey]: jobOrigin(object).identity.id };
  return { metadata: { ownerReferences: null, labels, annotations: ownerAnnotations(workload) } };
}

function specChanges(job: ObservedJob, { plan, record }: Observed, history: History): JobChanges | undefined {
  const { spec } = job.object;
  if (job.progress.is === "failed") return undefined;
  if (isCancelled(history, job.object))
    return spec.activeDeadlineSeconds === cancellation.spec?.activeDeadlineSeconds ? undefined : cancellation;
  return plan.is === "valid" ? limitChanges(job, plan, contentOf(record)) : undefined;
}

function limitChanges(
  { object, progress, ownership }: ObservedJob,
  plan: ValidPlan,
  record: MigrationRecord | undefined,
): JobChanges | undefined {
  const { metadata, spec, status } = object;
  const isOwnIdentity = jobOrigin(object).identity.id === plan.identity.id;
  // A rollback brings an old deadline, which was not meant for this migration. A recreated workload may be a rollback.
  const isRollback = record?.applied.includes(plan.identity.id) || isRetired(plan.identity, record);
  if (!isOwnIdentity && (isRollback || ownership === "earlier")) return undefined;
  const { activeDeadlineSeconds, backoffLimit = 0 } = plan.job.spec;
  const mayHaveOwnDeadline =
    metadata.annotations?.[stepsKey] === undefined && plan.options.deadlineSeconds === undefined;
  if (spec.activeDeadlineSeconds !== activeDeadlineSeconds && !mayHaveOwnDeadline)
    return { spec: { activeDeadlineSeconds: activeDeadlineSeconds ?? null } };
  // A limit below the count of failed pods would stop the one that is running.
  const limit = Math.max(backoffLimit, progress.is === "betweenPods" ? 0 : (status?.failed ?? 0));
  const follows = isOwnIdentity && plan.profile.name === "generic";
  return follows && spec.backoffLimit !== limit ? { spec: { backoffLimit: limit } } : undefined;
}
