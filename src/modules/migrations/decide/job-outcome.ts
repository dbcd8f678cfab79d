/** Finds what a Job has done that is not in the record or the history yet, whatever its workload has become since. */

import { timestamp } from "../../../formats/time.ts";
import { jobOrigin, profileOfIdentity } from "../api/identity.ts";
import { recordedOutcome } from "../api/job-metadata.ts";
import type { Profile } from "../api/profile.ts";
import type { Report } from "../api/report.ts";
import { contentOf, type History, type MigrationRecord, type RunEntry, type StartedRun } from "../api/stored.ts";
import { childNames } from "../api/workload.ts";
import { entryOfJob, runEntryOf, withOutcome } from "../history/entries.ts";
import { carriedOver, historyIn } from "../history/inheritance.ts";
import { migrated, recordAfter, withOlderRetired } from "../history/record.ts";
import { describeFailure } from "../job/failure-message.ts";
import { isDisrupted } from "../job/progress.ts";
import type { Observed, ObservedJob } from "../observe/observe.ts";

export interface Success {
  /** Absent if there is no record for an after-command to complete. */
  readonly record: MigrationRecord | undefined;
  readonly profile: Profile;
  readonly history: History;
  readonly report: Report;
}

/** The record for an after-command that has just started, and may remove columns that older code needs. */
export function recordAtAfterCommandStart({ job, record: storedMap, state }: Observed): MigrationRecord | undefined {
  const record = contentOf(storedMap);
  if (job?.ownership !== "ours" || !job.hasStarted || record === undefined || record.after !== undefined)
    return undefined;
  const { identity, after } = jobOrigin(job.object);
  if (after === undefined || identity.id !== record.id) return undefined;
  return withOlderRetired(record, historyIn(state));
}

/** A success that is not in the history yet, taken from the state or from the Job. */
export function succeededRun({ job, state }: Observed): (StartedRun & { readonly succeededAt: string }) | undefined {
  const isUnrecorded = (jobUid: string | undefined): boolean => {
    const recorded = entryOfJob(historyIn(state), jobUid);
    // A cancellation can come too late to stop anything.
    return recorded === undefined || recorded.outcome === "Cancelled";
  };
  const kept = contentOf(state)?.started;
  if (kept?.succeededAt !== undefined && isUnrecorded(kept.jobUid)) return { ...kept, succeededAt: kept.succeededAt };
  if (job?.ownership !== "ours" || job.progress.is !== "complete" || !isUnrecorded(job.object.metadata.uid))
    return undefined;
  return { ...runEntryOf(job), succeededAt: timestamp(job.progress.atMs) };
}

export function unrecordedSuccess(observed: Observed): Success | undefined {
  const succeeded = succeededRun(observed);
  if (succeeded === undefined) return undefined;
  const { workload, record: storedMap, state } = observed;
  const { succeededAt, ...run } = succeeded;
  const [record, history, atMs] = [contentOf(storedMap), historyIn(state), Date.parse(succeededAt)];
  // If the write at the after-command's start was refused too, the older releases still have to be retired.
  const retired = (own: MigrationRecord): MigrationRecord =>
    own.after === undefined ? withOlderRetired(own, history) : own;
  return {
    record:
      run.after === undefined
        ? { ...recordAfter(run, childNames(workload).job, atMs, record), ...carriedOver(storedMap, run.id) }
        : record?.id === run.id
          ? { ...retired(record), after: "Succeeded" }
          : undefined,
    profile: profileOfIdentity(run),
    history: withOutcome(history, run, "Succeeded", atMs),
    report: migrated(run),
  };
}

/** The history with a failure that it lacks, if there is one. */
export function withNewFailure(observed: Observed, logTail: boolean, nowMs: number): History | undefined {
  const { job, strayPod } = observed;
  const history = historyIn(observed.state);
  const started = storedStart(observed);
  const hasVanished = started !== undefined && started.jobUid !== job?.object.metadata.uid && strayPod === undefined;
  if (hasVanished && entryOfJob(history, started.jobUid) === undefined) {
    const describe = (attempt: number): string =>
      `${headline(started, attempt, "JobDeleted")}: its Job was deleted while it ran`;
    return withOutcome(history, started, "Failed", nowMs, describe);
  }
  if (job?.progress.is !== "failed" || !belongsInHistory(job)) return undefined;
  if (entryOfJob(history, job.object.metadata.uid) !== undefined) return undefined;
  const { atMs, reason } = job.progress;
  const run = runEntryOf(job);
  if (failedBeforeStart(job)) {
    const start = `Job ${job.object.metadata.name} ended before its migration had started (${reason})`;
    return withOutcome(history, run, "NotStarted", atMs, () => describeFailure(start, job.pods, logTail));
  }
  const isCutShort = reason === "PodDisrupted" || (reason !== "DeadlineExceeded" && job.pods?.every(isDisrupted));
  return withOutcome(history, run, "Failed", atMs, (attempt) =>
    isCutShort
      ? `${headline(run, attempt, "PodDisrupted")}: its pod was deleted or evicted, so it may not have finished`
      : describeFailure(headline(run, attempt, reason), job.pods, logTail),
  );
}

/** A generic migration that has started, and whose outcome no history has yet. */
export function isUnrecordedRun({ object, hasStarted }: Pick<ObservedJob, "object" | "hasStarted">): boolean {
  return hasStarted && jobOrigin(object).profile.name === "generic" && recordedOutcome(object) === undefined;
}

function belongsInHistory(job: ObservedJob): boolean {
  return job.ownership === "ours" || (job.ownership === "earlier" && isUnrecordedRun(job));
}

/** Its only pod has failed, and the Job controller is about to say so. Deleting it now would lose the failure's cause. */
export function isAboutToFail(job: ObservedJob, history: History): boolean {
  const { spec, metadata } = job.object;
  const isLastPod = job.progress.is === "betweenPods" && !spec.backoffLimit;
  return isLastPod && isUnrecordedRun(job) && entryOfJob(history, metadata.uid) === undefined;
}

/** The started run in the state, unless the record already shows that it succeeded. */
function storedStart({ state, record }: Observed): RunEntry | undefined {
  const started = contentOf(state)?.started;
  return started?.jobUid === contentOf(record)?.jobUid ? undefined : started;
}

/** The OpenFGA profile retries every failure alike. */
function failedBeforeStart({ object, hasStarted }: ObservedJob): boolean {
  return !hasStarted && jobOrigin(object).profile.name === "generic";
}

function headline({ version, after }: RunEntry, attempt: number, reason: string): string {
  return `${after === undefined ? "Migration to" : "The after-command of"} ${version} failed (attempt ${attempt}, ${reason})`;
}

/** For the state: the Job that has started and is not in `history` yet. */
export function startedRun(observed: Observed, history: History): RunEntry | undefined {
  const { job } = observed;
  const stored = storedStart(observed);
  const isStored = job !== undefined && stored?.jobUid === job.object.metadata.uid;
  // An earlier workload's success enters no history.
  if (job?.ownership === "earlier" && job.progress.is === "complete") return isStored ? undefined : stored;
  const run = job?.hasStarted && belongsInHistory(job) && !isStored ? runEntryOf(job) : stored;
  return run && entryOfJob(history, run.jobUid) === undefined ? run : undefined;
}
