/** When the Job of a workload that was deleted, or has opted out, may be deleted. */

import type { Job, Pod } from "../../../kube/objects/kinds.ts";
import { hasEnded, hasStarted, progressOf } from "../job/progress.ts";
import { isUnrecordedRun } from "./job-outcome.ts";

/** Time to read the Job's log, and for a workload that is being recreated to come back and take over a failure. */
const lingerMs = 30_000;

export interface OrphanJob {
  readonly job: Job;
  /** `undefined` without permission to read pods. */
  readonly pods: readonly Pod[] | undefined;
  /** The workload still exists, but has opted out or is being deleted. */
  readonly hasWorkload: boolean;
  /** The state ConfigMap that outlived the workload has this Job's failure. */
  readonly isFailureStored: boolean;
  /** When the Job was first seen to have ended with its workload gone. */
  readonly endedMs: number | undefined;
}

export type OrphanStep =
  { readonly do: "keep"; readonly requeueAfterMs?: number; readonly endedMs?: number } | { readonly do: "delete" };

export function decideOnOrphan(orphan: OrphanJob, nowMs: number): OrphanStep {
  const { job, pods, hasWorkload, isFailureStored, endedMs = nowMs } = orphan;
  const progress = progressOf({ job, pods });
  // Without its pods, a Job that is migrating beside an unready sidecar looks like one that has not started.
  if (progress.is === "started" || (pods === undefined && job.status?.active)) return { do: "keep" };
  // If the failure is stored nowhere else, only the Job stops a later workload of this name from repeating it.
  const mayHaveFailed = progress.is !== "complete" && isUnrecordedRun({ object: job, hasStarted: hasStarted(orphan) });
  if (mayHaveFailed && !isFailureStored) return { do: "keep" };
  if (!hasEnded(progress)) return { do: "delete" };
  // A workload that has only opted out may opt in again, and then needs the outcome.
  if (hasWorkload) return { do: "keep", requeueAfterMs: 600_000 };
  const requeueAfterMs = endedMs + lingerMs - nowMs;
  return requeueAfterMs > 0 ? { do: "keep", requeueAfterMs, endedMs } : { do: "delete" };
}
