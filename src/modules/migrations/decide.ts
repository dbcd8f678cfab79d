import type { Job } from "../../kube/kinds.ts";
import type { Manifest } from "../../kube/objects.ts";
import { recordAfter, withFailure, withSuccess } from "./history.ts";
import { jobOrigin } from "./identity.ts";
import type { Observed, SeenJob } from "./observe.ts";
import { earlierTemplateHash, type Settings, type Wanted } from "./plan.ts";
import type { Profile } from "./profile.ts";
import { contentOf, type HistoryEntry, type MigrationRecord, type Phase, type Report } from "./stored.ts";

export type Step =
  | { readonly do: "wait"; readonly forMs?: number }
  | { readonly do: "record"; readonly record: MigrationRecord; readonly profile: Profile }
  | { readonly do: "deleteJob"; readonly job: Job }
  | { readonly do: "createJob"; readonly job: Manifest<Job> };

export interface Decision {
  readonly step: Step;
  /** Absent for a workload that is not ours to look after. */
  readonly report?: Report;
  /** Present when the history gains or changes an entry. */
  readonly history?: readonly HistoryEntry[];
}

/** How long a failed Job is kept for reading, and how long a Job may take to start before that is worth a warning. */
const graceMs = 60_000;
const wait = { do: "wait" } as const;

const say = (phase: Phase, reason: string, message: string): Report => ({ phase, reason, message });

/** The one thing to do next. The order of the questions is the safety argument: an earlier one always wins. */
export function decide(observed: Observed, settings: Settings, nowMs: number): Decision {
  const { plan, job, record, state, strayPod } = observed;
  if (plan.is === "off") return { step: wait };

  // A success is written down before anything else is considered, whatever the workload has become meanwhile.
  const success = recordSuccess(observed);
  if (success !== undefined) return success;
  if (plan.is === "invalid") return { step: wait, report: say("Blocked", "MigrationInvalid", plan.problem) };

  if (record.is === "untouchable") return conflict(record.why);
  if (state.is === "untouchable") return conflict(state.why);
  const upToDate = reportIfUpToDate(plan, record.value);
  if (job?.ownership === "foreign") {
    const why = `Job ${job.object.metadata.name} does not belong to this ${observed.workload.kind}; rename or delete it`;
    return upToDate === undefined ? conflict(why) : { step: wait, report: upToDate };
  }

  // A migration is never interrupted, and two never overlap.
  const busy = job && reportIfBusy(job, upToDate);
  if (busy !== undefined) return { step: wait, report: busy };

  if (upToDate !== undefined) {
    const unwanted = job?.ownership === "ours" && job.progress.is !== "complete";
    return { step: unwanted ? { do: "deleteJob", job: job.object } : wait, report: upToDate };
  }
  if (job !== undefined) return decideOnJob(job, plan, state.value?.history ?? [], settings, nowMs);
  if (strayPod !== undefined) {
    const message = `Waiting for pod ${strayPod.metadata.name}, which an earlier Job left behind, to end`;
    return { step: wait, report: say("Pending", "EarlierPodRunning", message) };
  }
  return { step: { do: "createJob", job: plan.job }, report: starting(plan) };
}

/** The Job to give a time to live: only once its success is in the history can it safely vanish. */
export function jobToExpire({ plan, job, state }: Observed): Job | undefined {
  if (plan.is === "off" || job?.ownership !== "ours" || job.progress.is !== "complete") return undefined;
  const { metadata, spec } = job.object;
  const noted = contentOf(state)?.history.some(({ jobUid }) => jobUid === metadata.uid);
  return noted && spec.ttlSecondsAfterFinished === undefined && !metadata.deletionTimestamp ? job.object : undefined;
}

function recordSuccess({ job, record, state }: Observed): Decision | undefined {
  if (job?.ownership !== "ours" || job.progress.is !== "complete") return undefined;
  if (record.is === "untouchable" || state.is === "untouchable") return undefined;
  const history = state.value?.history ?? [];
  if (history.some(({ jobUid }) => jobUid === job.object.metadata.uid)) return undefined;
  const next = recordAfter(job, job.progress.atMs, record.value);
  return {
    step: { do: "record", record: next, profile: jobOrigin(job.object).profile },
    report: migrated(next),
    history: withSuccess(history, job, job.progress.atMs),
  };
}

function conflict(why: string): Decision {
  return { step: wait, report: say("Blocked", "MigrationJobConflict", why) };
}

function migrated({ version }: MigrationRecord): Report {
  return say("Succeeded", "MigrationSucceeded", `Migrated to ${version}`);
}

function starting({ job, identity }: Wanted): Report {
  return say("Pending", "JobStarting", `Job ${job.metadata.name} is starting, to migrate to ${identity.version}`);
}

/** Absent if the plan still needs a run. */
export function reportIfUpToDate(
  { identity, wishes }: Wanted,
  record: MigrationRecord | undefined,
): Report | undefined {
  if (record === undefined) return undefined;
  if (record.id === identity.id) return migrated(record);
  const seenBefore = record.trigger === identity.trigger && record.applied.includes(identity.id);
  if (!seenBefore || wishes.onRollback === "run") return undefined;
  const message = `${identity.version} was migrated before; the schema stays as ${record.version} left it`;
  return say("Succeeded", "RollbackSkipped", message);
}

function reportIfBusy({ object, progress, ownership }: SeenJob, upToDate: Report | undefined): Report | undefined {
  const { name, deletionTimestamp } = object.metadata;
  if (progress.is === "started") {
    const goal = ownership === "hook" ? "as a Helm hook" : `to ${jobOrigin(object).identity.version}`;
    return say("Running", "JobRunning", `Job ${name} is migrating ${goal}`);
  }
  if (deletionTimestamp === undefined) return undefined;
  // A finished Job that is merely expiring changes nothing about a workload that is up to date.
  return upToDate ?? say("Pending", "JobTerminating", `Waiting for the last Job ${name} to be deleted`);
}

function decideOnJob(
  job: SeenJob,
  plan: Wanted,
  history: readonly HistoryEntry[],
  settings: Settings,
  nowMs: number,
): Decision {
  const { object, progress } = job;
  const { name, uid } = object.metadata;
  const origin = jobOrigin(object);
  // An upgrade of Keelson must not try again what has used up its attempts.
  const isSameTemplate =
    origin.templateHash === plan.templateHash ||
    (progress.is === "failed" && origin.templateHash === earlierTemplateHash(plan));
  const current = job.ownership === "ours" && origin.identity.id === plan.identity.id && isSameTemplate;
  const remove = { do: "deleteJob", job: object } as const;
  if (!current || progress.is === "complete") {
    return { step: remove, report: say("Pending", "JobTerminating", `Waiting for the last Job ${name} to be deleted`) };
  }
  const waitForStart = (dueMs: number, meanwhile: Report, cause: string): Decision => {
    const forMs = dueMs + graceMs - nowMs;
    if (forMs > 0) return { step: { do: "wait", forMs }, report: meanwhile };
    return { step: wait, report: say("Pending", "MigrationStuck", `Job ${name} has not started: ${cause}`) };
  };
  switch (progress.is) {
    case "failed": {
      const noted = history.find(({ jobUid }) => jobUid === uid);
      const next = noted === undefined ? withFailure(history, job, progress, settings.logTail) : undefined;
      const { attempts = 1, message = "" } = noted ?? next?.at(-1) ?? {};
      const { maxAttempts } = plan.wishes;
      if (maxAttempts > 0 && attempts >= maxAttempts) {
        return { step: wait, report: say("Failed", "AttemptsExhausted", message), history: next };
      }
      const forMs = progress.atMs + graceMs - nowMs;
      return {
        step: forMs > 0 ? { do: "wait", forMs } : remove,
        report: say("Failed", "MigrationJobFailed", message),
        history: next,
      };
    }
    case "betweenPods": {
      const report = say("Pending", "PodFailed", `A pod of Job ${name} failed; the Job will try again`);
      return progress.dueMs === undefined
        ? { step: wait, report }
        : waitForStart(progress.dueMs, report, progress.cause);
    }
    case "notStarted":
      return waitForStart(progress.sinceMs, starting(plan), progress.cause);
    case "started":
      return { step: wait, report: reportIfBusy(job, undefined) };
  }
}
