/** What others get to see of a decision: the state, Events and the Deployment's condition. */
import { timestamp } from "../../formats/time.ts";
import type { Job } from "../../kube/kinds.ts";
import type { Notice } from "../../runtime/events.ts";
import type { Decision } from "./decide.ts";
import { jobOrigin } from "./identity.ts";
import type { Observed } from "./observe.ts";
import { contentOf, type MigrationState } from "./stored.ts";
import { isDeployment, type Workload } from "./workload.ts";

export interface Announcement {
  /** Absent when there is nowhere to keep it. */
  readonly state: MigrationState | undefined;
  /** Only what the stored state does not already tell of, so that a restart repeats nothing. */
  readonly notices: readonly Notice[];
}

const warnings = new Set(["MigrationInvalid", "MigrationJobConflict", "MigrationStuck"]);

/** `created` is the Job that the decision has just made, if any. */
export function announce(observed: Observed, { report, history, step }: Decision, created?: Job): Announcement {
  const { workload, advice } = observed;
  const before = contentOf(observed.state);
  const job = created ?? (observed.job?.ownership === "ours" ? observed.job.object : undefined);
  const jobUid = job?.metadata.uid;
  const generation = `generation ${workload.metadata.generation}`;
  const notices: Notice[] = [];

  if (advice.length > 0 && advice.join() !== before?.advice.join()) {
    notices.push({ type: "Warning", reason: "MigrationAdvice", message: advice.join(". "), once: generation });
  }
  if (report === undefined) return { state: undefined, notices };

  const { reason, message } = report;
  if (job !== undefined && jobUid !== before?.jobUid) {
    const started = `Started Job ${job.metadata.name} to migrate to ${jobOrigin(job).identity.version}`;
    notices.push({ type: "Normal", reason: "MigrationStarted", message: started, once: jobUid });
  }
  if (step.do === "record") notices.push({ type: "Normal", reason: "MigrationSucceeded", message, once: jobUid });
  else if (history !== undefined) notices.push({ type: "Warning", reason: "MigrationFailed", message, once: jobUid });
  if (warnings.has(reason) && (reason !== before?.reason || message !== before.message)) {
    notices.push({ type: "Warning", reason, message, once: reason === "MigrationStuck" ? jobUid : generation });
  }
  const blockedGeneration = report.phase === "Blocked" ? workload.metadata.generation : undefined;
  const state = {
    ...report,
    blockedGeneration,
    jobUid: jobUid ?? before?.jobUid,
    advice,
    history: history ?? before?.history ?? [],
  };
  return { state: observed.state.is === "usable" ? state : undefined, notices };
}

/** The entry to merge into a Deployment's conditions, if they need one. A healthy Deployment never gets any. */
export function conditionPatch(workload: Workload, { report, step }: Decision, nowMs: number): object | undefined {
  // The StatefulSet controller erases conditions that are not its own.
  if (!isDeployment(workload)) return undefined;
  const type = "MigrationFailed";
  const existing = workload.status?.conditions?.find((condition) => condition.type === type);
  if (existing === undefined && report?.phase !== "Failed") return undefined;
  if (report === undefined) return workload.metadata.deletionTimestamp ? undefined : { type, $patch: "delete" };
  // The Job being recorded may be for an older identity; the next decision says whether the workload is up to date.
  if (step.do === "record" || (report.phase !== "Failed" && report.phase !== "Succeeded")) return undefined;
  const status = report.phase === "Failed" ? "True" : "False";
  if (existing?.status === status && (status === "False" || existing.message === report.message)) return undefined;
  const now = timestamp(nowMs);
  return {
    type,
    status,
    reason: status === "True" ? "MigrationJobFailed" : "MigrationSucceeded",
    message: report.message,
    lastUpdateTime: now,
    lastTransitionTime: existing?.status === status ? existing.lastTransitionTime : now,
  };
}
