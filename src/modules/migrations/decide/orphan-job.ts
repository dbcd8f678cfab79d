/** When the Job of a workload that was deleted, or has opted out, may be deleted. */

import { hasEnded, hasStarted, type JobFacts, progressOf } from "../job/progress.ts";
import { isUnrecordedRun } from "./job-outcome.ts";

/** Time to read the Job's log, and for a workload that is being recreated to come back and take over a failure. */
const lingerMs = 30_000;

export interface OrphanJob extends JobFacts {
  /** The workload still exists, but has opted out or is being deleted. */
  readonly hasWorkload: boolean;
  /** The state ConfigMap that outlived the workload has this Job's failure. */
  readonly isFailureStored: boolean;
  /** When the Job was first seen to have ended with its workload gone. */
  readonly endedMs: number | undefined;
}

export type OrphanStep =
  { readonly do: "keep"; readonly requeueAfterMs?: number; readonly endedMs?: number } | { readonly do: "delete" };

/** Whether the Job has started a migration and stopped without success, and is not marked with its outcome. */
export function mayHaveFailed(facts: JobFacts): boolean {
  const { is } = progressOf(facts);
  return is !== "started" && is !== "complete" && isUnrecordedRun({ object: facts.job, hasStarted: hasStarted(facts) });
}

export function decideOnOrphan(orphan: OrphanJob, nowMs: number): OrphanStep {
  const { job, pods, hasWorkload, isFailureStored, endedMs = nowMs } = orphan;
  const progress = progressOf(orphan);
  // Without its pods, a Job that is migrating beside an unready sidecar looks like one that has not started.
  if (progress.is === "started" || (pods === undefined && job.status?.active)) return { do: "keep" };
  // If the failure is stored nowhere else, only the Job stops a later workload of this name from repeating it.
  if (mayHaveFailed(orphan) && !isFailureStored) return { do: "keep" };
  if (!hasEnded(progress)) return { do: "delete" };
  // A workload that has only opted out may opt in again, and then needs the outcome.
  if (hasWorkload) return { do: "keep", requeueAfterMs: 600_000 };
  const requeueAfterMs = endedMs + lingerMs - nowMs;
  return requeueAfterMs > 0 ? { do: "keep", requeueAfterMs, endedMs } : { do: "delete" };
}
