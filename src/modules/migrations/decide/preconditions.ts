/** The reasons why a run that is needed does not get its Job yet. */

import { timestamp } from "../../../formats/time.ts";
import type { Job } from "../../../kube/objects/kinds.ts";
import { jobOrigin } from "../api/identity.ts";
import { recordedOutcome } from "../api/job-metadata.ts";
import { ownerKey } from "../api/ownership.ts";
import { newReport, pendingThenBlocked, type Report, type TimedReport } from "../api/report.ts";
import { contentOf, type History } from "../api/stored.ts";
import { profileOf, refText, type WorkloadRef } from "../api/workload.ts";
import { isApproved, unresolvedFailure } from "../history/entries.ts";
import { ownOrEarlier } from "../history/inheritance.ts";
import { isCleared, isRetired } from "../history/record.ts";
import type { Run, ValidPlan } from "../job/plan.ts";
import { jobCondition } from "../job/progress.ts";
import type { Observed } from "../observe/observe.ts";
import { olderVersionLeft, unchangedWaiter } from "./after-command.ts";
import { jobWait, releaseTimeoutMs, rollbackWait } from "./awaited.ts";

/** Time for the gate to stop admitting older pods, and for any that it has just admitted to be seen. */
const settleMs = 3000;
/** Time for Services and DNS to reach a newly ready pod. A migration that cannot connect is not retried. */
const reachableMs = 10_000;
/** Time for a twin to start, or for its outcome to be recorded. */
const twinTimeoutMs = 120_000;

/** Blocks a release that is older than an after-command: its own, or that of a workload that it waits for. */
export function heldRollback({ record, awaited = [] }: Observed, plan: ValidPlan): Report | undefined {
  const { identity, image } = plan;
  if (isRetired(identity, ownOrEarlier(record))) {
    const message = `${identity.version} is older than an after-command that has run, which may have removed what it needs`;
    return newReport("Blocked", "RollbackHeld", message);
  }
  const wait = isCleared(plan, contentOf(record)) ? undefined : rollbackWait(image, awaited);
  return wait && newReport("Blocked", wait.reason, wait.message);
}

/** Why the run is not allowed. A Job that has not started is deleted for these reasons. */
export function blockingReport(observed: Observed, plan: ValidPlan, run: Run, history: History): Report | undefined {
  const { identity, options } = plan;

  const failure = unresolvedFailure(history, { id: identity.id, after: run.after });
  if (failure?.outcome === "Cancelled") return newReport("Failed", "MigrationCancelled", failure.message ?? "");
  if (failure !== undefined && !options.isRepeatable)
    return newReport("Failed", "AttemptsExhausted", failure.message ?? "");
  if (run.after !== undefined) {
    const left = olderVersionLeft(observed, plan);
    const message = `Migrated to ${identity.version}; its after-command waits for ${left}`;
    return left === undefined ? undefined : newReport("Succeeded", "AwaitingOldPods", message);
  }
  if (!options.needsApproval || isApproved(history, identity)) return undefined;
  return newReport("Pending", "AwaitingApproval", `Waiting for approval to migrate to ${identity.version}`);
}

/** Why the Job is not created just yet. */
export function startDelay(observed: Observed, plan: ValidPlan, run: Run, nowMs: number): TimedReport | undefined {
  const { strayPod, awaited = [] } = observed;
  if (strayPod !== undefined) {
    const message = `Waiting for pod ${strayPod.metadata.name}, which an earlier Job left behind, to end`;
    return { report: newReport("Pending", "EarlierPodRunning", message) };
  }
  const state = contentOf(observed.state);
  const sinceMs = (reason: string): number =>
    state?.reason === reason && state.id === plan.identity.id ? Date.parse(state.since ?? "") || nowMs : nowMs;
  const twinWait = twinDelay(observed, plan, run, nowMs);
  if (run.after !== undefined) {
    const unchanged = unchangedWaiter(observed, plan);
    const dueMs = Date.parse(contentOf(observed.record)?.migratedAt ?? "") + releaseTimeoutMs;
    if (unchanged !== undefined && dueMs > nowMs) {
      const message = `Migrated to ${plan.identity.version}; its after-command waits until ${timestamp(dueMs)}, in case this release has yet to replace pod ${unchanged.metadata.name}`;
      return { report: newReport("Succeeded", "AwaitingOldPods", message), requeueAfterMs: dueMs - nowMs };
    }
    const requeueAfterMs = sinceMs("AfterCommandDue") + settleMs - nowMs;
    const message = `Migrated to ${plan.identity.version}; its after-command is about to start`;
    if (twinWait !== undefined || requeueAfterMs <= 0) return twinWait;
    return { report: newReport("Succeeded", "AfterCommandDue", message), requeueAfterMs };
  }
  const wait = jobWait(plan, contentOf(observed.record), awaited);
  if (twinWait?.report.reason === "SameMigrationFailed") return twinWait;
  if (wait !== undefined) return pendingThenBlocked(wait.blockAfterMs, wait, sinceMs(wait.reason), nowMs);
  const server = justAvailable(observed);
  const requeueAfterMs = sinceMs("AwaitingService") + reachableMs - nowMs;
  if (twinWait !== undefined || server === undefined || requeueAfterMs <= 0) return twinWait;
  return {
    report: newReport("Pending", "AwaitingService", `Giving ${refText(server)} time to become reachable`),
    requeueAfterMs,
  };
}

/** An awaited workload with no migration, such as a database, that may have become available only now. */
function justAvailable({ awaited = [], record, state }: Observed): WorkloadRef | undefined {
  const hasWaited = ["AwaitingWorkload", "AwaitingService"].includes(contentOf(state)?.reason ?? "");
  if (!hasWaited && contentOf(record) !== undefined) return undefined;
  return awaited.find(({ workload }) => workload !== undefined && profileOf(workload) === undefined)?.ref;
}

/** Waits for other workloads' Jobs of the same identity, and does not repeat a migration that failed in one of them. */
function twinDelay(
  { twins = [], state: storedMap }: Observed,
  plan: ValidPlan,
  run: Run,
  nowMs: number,
): TimedReport | undefined {
  // The same pod template means the same database, where this Job would repeat what that one left half done.
  const isRepeat = (twin: Job): boolean =>
    !plan.options.isRepeatable && jobOrigin(twin).templateHash === run.templateHash;
  for (const twin of twins) {
    const { name, creationTimestamp, deletionTimestamp, annotations } = twin.metadata;
    const title = `Job ${name}${annotations?.[ownerKey] ? ` of ${annotations[ownerKey]}` : ""}`;
    const outcome = recordedOutcome(twin);
    if (hasFailedPermanently(twin, nowMs) && isRepeat(twin) && deletionTimestamp === undefined)
      return {
        report: newReport("Blocked", "SameMigrationFailed", `${title} ran the same migration, and did not succeed`),
      };
    const ended = jobCondition(twin, "Complete") ?? jobCondition(twin, "Failed");
    if (ended !== undefined && (outcome !== undefined || !isRepeat(twin))) continue;
    const wait = { reason: "AwaitingTurn", message: `Waiting for ${title}, which runs the same migration` };
    const sinceMs = ended?.atMs ?? Date.parse(creationTimestamp);
    return pendingThenBlocked(twin.status?.ready ? Infinity : twinTimeoutMs, wait, sinceMs, nowMs);
  }
  // The twin's failed Job is deleted when its own workload is corrected, but its half-done change stays in the
  // database.
  const state = ownOrEarlier(storedMap);
  const isStillBlocked =
    state?.reason === "SameMigrationFailed" && state.id === plan.identity.id && !plan.options.isRepeatable;
  const hasTwinSucceeded = twins.some((twin) => isRepeat(twin) && recordedOutcome(twin) === "Succeeded");
  return isStillBlocked && !hasTwinSucceeded
    ? { report: newReport("Blocked", state.reason, state.message) }
    : undefined;
}

/** A Job that fails after its workload was deleted is never marked, so an old enough failure counts too. */
export function hasFailedPermanently(twin: Job, nowMs: number): boolean {
  const failedMs = jobCondition(twin, "Failed")?.atMs ?? nowMs;
  return recordedOutcome(twin) === "Failed" || failedMs + twinTimeoutMs <= nowMs;
}
