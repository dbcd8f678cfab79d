/** Chooses the next step for a workload that has opted in. It is pure: `act/` carries the step out. */
import type { Job } from "../../../kube/objects/kinds.ts";
import type { Manifest } from "../../../kube/objects/object.ts";
import { isHeld } from "../api/gate.ts";
import { jobOrigin } from "../api/identity.ts";
import type { Profile } from "../api/profile.ts";
import { newReport, type Report, type TimedReport } from "../api/report.ts";
import type { Settings } from "../api/settings.ts";
import { contentOf, type History, type MigrationRecord } from "../api/stored.ts";
import { describeRun, entryOfJob, isCancelled, repeatedStartFailure } from "../history/entries.ts";
import { historyIn } from "../history/inheritance.ts";
import { isCleared, pendingAfterRun, reportIfUpToDate, rolledBack } from "../history/record.ts";
import type { Run, ValidPlan } from "../job/plan.ts";
import { hasEnded, isDisrupted } from "../job/progress.ts";
import type { Observed, ObservedJob } from "../observe/observe.ts";
import { type StillHeld, stillHeldAfter } from "./held-pods.ts";
import { isCancellationReverted, type JobChanges, jobChanges } from "./job-changes.ts";
import { isAboutToFail, recordAtAfterCommandStart, unrecordedSuccess, withNewFailure } from "./job-outcome.ts";
import { blockingReport, heldRollback, startDelay } from "./preconditions.ts";

export type Step =
  | { readonly do: "wait"; readonly requeueAfterMs?: number }
  /** Records a success. */
  | { readonly do: "record"; readonly record: MigrationRecord | undefined; readonly profile: Profile }
  /** Records a rollback, or the start of an after-command. */
  | { readonly do: "amendRecord"; readonly record: MigrationRecord; readonly profile: Profile }
  | { readonly do: "changeJob"; readonly job: Job; readonly changes: JobChanges }
  | { readonly do: "deleteJob"; readonly job: Job }
  | { readonly do: "createJob"; readonly job: Manifest<Job> };

export interface Decision {
  readonly step: Step;
  /** Absent for a workload that has not opted in. */
  readonly report?: Report;
  /** Present when the history gains or changes an entry. */
  readonly history?: History;
  /** Pods may start but are still held. That usually ends in a moment, so `report` says so only once it is late. */
  readonly stillHeld?: StillHeld;
}

/** How long a failed Job is kept before a retry, and how long a Job may take to start before it counts as stuck. */
const graceMs = 60_000;
/** The time to start for a pod that is making progress, as when it pulls a large image or waits for a node. */
const slowStartMs = 600_000;
const startRetryMs = 10_000;
const wait = { do: "wait" } as const;

/** The order of the checks matters: what a Job has done is recorded before anything can delete or replace it. */
export function decide(observed: Observed, settings: Settings, nowMs: number): Decision {
  const { plan, job, record, state } = observed;
  if (plan.is === "off") return { step: wait };
  const unusable = [record, state].find((storedMap) => storedMap.is === "unusable");
  if (unusable !== undefined) return plan.is === "invalid" ? invalid(plan.problem) : conflict(unusable.why);

  const retired = recordAtAfterCommandStart(observed);
  if (retired !== undefined && job !== undefined) {
    const report = newReport("Running", "JobRunning", describeRunning(job));
    return { step: { do: "amendRecord", record: retired, profile: plan.profile }, report };
  }
  const success = unrecordedSuccess(observed);
  if (success !== undefined) {
    const { record, profile, ...rest } = success;
    return { step: { do: "record", record, profile }, ...rest };
  }
  const recorded = withNewFailure(observed, settings.logTail === true, nowMs);
  const history = recorded ?? historyIn(state);
  const decision = plan.is === "invalid" ? invalid(plan.problem) : decideOnPlan(observed, plan, history, nowMs);
  const allowed = decision.step.do === "deleteJob" && job && isAboutToFail(job, history) ? wait : decision.step;
  const step = (decision.step.do === "wait" ? jobMaintenance(observed, history) : undefined) ?? allowed;
  return withStillHeld({ ...decision, step, ...(recorded && { history: recorded }) }, observed, nowMs);
}

/** A change that the existing Job needs, when there is no other step to take. */
function jobMaintenance(observed: Observed, history: History): Step | undefined {
  const job = observed.job?.object;
  if (job === undefined) return undefined;
  if (isCancellationReverted(observed, history)) return { do: "deleteJob", job };
  const changes = jobChanges(observed, history);
  return changes && { do: "changeJob", job, changes };
}

function withStillHeld(decision: Decision, observed: Observed, nowMs: number): Decision {
  const { step, report } = decision;
  const stillHeld = stillHeldAfter(observed, report, nowMs);
  if (stillHeld === undefined || step.do !== "wait") return decision;
  const requeueAfterMs = Math.min(step.requeueAfterMs ?? Infinity, stillHeld.requeueAfterMs ?? Infinity);
  return {
    ...decision,
    step: Number.isFinite(requeueAfterMs) ? { do: "wait", requeueAfterMs } : wait,
    report: stillHeld.report.phase === "Blocked" ? stillHeld.report : report,
    stillHeld,
  };
}

function decideOnPlan(observed: Observed, plan: ValidPlan, history: History, nowMs: number): Decision {
  const { job } = observed;
  const record = contentOf(observed.record);
  const held = heldRollback(observed, plan);
  const upToDate = held === undefined ? reportIfUpToDate(plan, record) : undefined;
  // A rollback is not recorded while an after-command may still start, since that would forbid the rollback.
  const afterCommandMayStart =
    job !== undefined && jobOrigin(job.object).after !== undefined && !hasEnded(job.progress);
  if (record !== undefined && upToDate !== undefined && !isCleared(plan, record) && !afterCommandMayStart) {
    const step = { do: "amendRecord", record: rolledBack(record, plan.identity), profile: plan.profile } as const;
    return { step, report: upToDate };
  }
  const afterRun = pendingAfterRun(plan, record);
  const finished = afterRun === undefined ? upToDate : undefined;
  if (job?.ownership === "foreign") {
    const problem = job.isAltered
      ? "has lost Keelson's annotations, probably to a mutating webhook; exempt them from it, then delete the Job"
      : `does not belong to this ${observed.workload.kind}; rename or delete it`;
    const why = `Job ${job.object.metadata.name} ${problem}`;
    return finished === undefined ? conflict(why) : { step: wait, report: finished };
  }

  // A migration is never interrupted, and two never overlap.
  const wasCancelled = isCancelled(history, job?.object);
  if (job?.progress.is === "started" && !wasCancelled) return { step: wait, report: running(job, plan, upToDate) };

  const run = afterRun ?? plan;
  const final = finished ?? held ?? blockingReport(observed, plan, run, history);
  if (final !== undefined) {
    // A Job that has ended stays, for its log.
    const isUnwanted =
      job !== undefined &&
      job.ownership !== "hook" &&
      !hasEnded(job.progress) &&
      !wasCancelled &&
      !job.object.metadata.deletionTimestamp;
    return { step: isUnwanted ? { do: "deleteJob", job: job.object } : wait, report: final };
  }
  const delayed = job === undefined ? startDelay(observed, plan, run, nowMs) : undefined;
  if (delayed !== undefined) return waiting(delayed);
  const decision: Decision = job
    ? decideOnJob(observed, job, plan, run, history, nowMs)
    : { step: { do: "createJob", job: run.job }, report: starting(run) };
  // A Job that keeps failing to start spends most of its time starting, and must not look healthy meanwhile.
  const startFailure = repeatedStartFailure(history, run.templateHash);
  if (startFailure === undefined || decision.report?.reason === "MigrationStuck") return decision;
  return { ...decision, report: newReport("Pending", "MigrationStuck", startFailure.message ?? "") };
}

function waiting({ report, requeueAfterMs }: TimedReport): Decision {
  return { step: requeueAfterMs === undefined ? wait : { do: "wait", requeueAfterMs }, report };
}

function invalid(problem: string): Decision {
  return { step: wait, report: newReport("Blocked", "MigrationInvalid", problem) };
}

function conflict(why: string): Decision {
  return { step: wait, report: newReport("Blocked", "MigrationJobConflict", why) };
}

function starting({ job, identity, after }: Run): Report {
  const message = `Job ${job.metadata.name} is starting, ${describeRun({ ...identity, after })}`;
  return newReport("Pending", "JobStarting", message);
}

function terminating({ object }: ObservedJob): Report {
  return newReport("Pending", "JobTerminating", `Waiting for the last Job ${object.metadata.name} to be deleted`);
}

function describeRunning({ object, ownership }: ObservedJob): string {
  const { identity, after } = jobOrigin(object);
  if (after !== undefined) return `Job ${object.metadata.name} is running the after-command of ${identity.version}`;
  return `Job ${object.metadata.name} is migrating ${ownership === "hook" ? "as a Helm hook" : `to ${identity.version}`}`;
}

function running(job: ObservedJob, { identity }: ValidPlan, upToDate: Report | undefined): Report {
  const isOurs = job.ownership === "ours" && jobOrigin(job.object).identity.id === identity.id;
  const behind = isOurs || upToDate !== undefined ? "" : `; the release of ${identity.version} waits behind it`;
  return newReport("Running", "JobRunning", describeRunning(job) + behind);
}

function decideOnJob(
  observed: Observed,
  job: ObservedJob,
  plan: ValidPlan,
  run: Run,
  history: History,
  nowMs: number,
): Decision {
  const { object, progress } = job;
  const { name, uid } = object.metadata;
  const origin = jobOrigin(object);
  const recorded = entryOfJob(history, uid);
  const replace = { step: { do: "deleteJob", job: object }, report: terminating(job) } as const;
  if (object.metadata.deletionTimestamp !== undefined) return { step: wait, report: terminating(job) };
  const isSameRun = job.ownership === "ours" && origin.identity.id === run.identity.id && origin.after === run.after;
  if (!isSameRun || progress.is === "complete" || recorded?.retriedBy !== undefined) return replace;

  const { maxAttempts } = plan.options;
  if (recorded?.outcome === "Failed" && maxAttempts > 0 && recorded.attempts >= maxAttempts)
    return { step: wait, report: newReport("Failed", "AttemptsExhausted", recorded.message ?? "") };
  // A Job with a failed pod has used some of its attempts, and its replacement would start from none.
  const mayReplace = hasEnded(progress) || !job.hasStarted || plan.options.isRepeatable;
  if (origin.templateHash !== run.templateHash && mayReplace) return replace;

  const replaceAt = (dueMs: number, report: Report): Decision =>
    dueMs > nowMs ? { step: { do: "wait", requeueAfterMs: dueMs - nowMs }, report } : { ...replace, report };
  const stuck = (cause: string): Report => newReport("Pending", "MigrationStuck", cause);
  const waitForStart = (dueMs: number, meanwhile: Report, cause: string): Decision => {
    const requeueAfterMs = dueMs + graceMs - nowMs;
    if (requeueAfterMs > 0) return { step: { do: "wait", requeueAfterMs }, report: meanwhile };
    return { step: wait, report: stuck(`Job ${name} has not started: ${cause}${heldPodsIfQuota(cause, observed)}`) };
  };
  switch (progress.is) {
    case "failed": {
      const { outcome, attempts = 1, message = "" } = recorded ?? {};
      if (outcome !== "NotStarted")
        return replaceAt(progress.atMs + graceMs, newReport("Failed", "MigrationJobFailed", message));
      const delayMs = job.pods?.every(isDisrupted) && attempts === 1 ? 0 : Math.min(startRetryMs * attempts, graceMs);
      return replaceAt(progress.atMs + delayMs, newReport("Pending", "PodFailed", message));
    }
    case "betweenPods": {
      const report = newReport("Pending", "PodFailed", `A pod of Job ${name} failed or was stopped`);
      return progress.dueMs === undefined
        ? { step: wait, report }
        : waitForStart(progress.dueMs, report, progress.cause);
    }
    case "notStarted": {
      const extraMs = progress.isInProgress ? slowStartMs - graceMs : 0;
      return waitForStart(progress.sinceMs + extraMs, starting(run), progress.cause);
    }
    case "started":
      return { step: wait, report: running(job, plan, undefined) };
  }
}

function heldPodsIfQuota(cause: string, { appPods = [] }: Observed): string {
  const count = appPods.filter(isHeld).length;
  if (count === 0 || !cause.includes("quota")) return "";
  const pods = count === 1 ? "1 held pod counts" : `${count} held pods count`;
  return `. ${pods} against the ResourceQuota, and the Job needs room for one pod more`;
}
