/** The reasons for which a run that is needed does not get its Job yet. */

import { timestamp } from "../../../formats/time.ts";
import type { Job } from "../../../kube/objects/kinds.ts";
import { jobOrigin } from "../api/identity.ts";
import { ownerKey } from "../api/ownership.ts";
import { overdueAfter, say, type TimedReport } from "../api/report.ts";
import { contentOf, type HistoryEntry, type Report } from "../api/stored.ts";
import { profileOf, refText, type WorkloadRef } from "../api/workload.ts";
import { isApproved, standingFailure } from "../history/entries.ts";
import { ownOrEarlier } from "../history/inheritance.ts";
import { isCleared, isRetired } from "../history/record.ts";
import type { Run, Wanted } from "../job/plan.ts";
import { jobCondition, recordedOutcome } from "../job/progress.ts";
import type { Observed } from "../observe/observe.ts";
import { olderVersionLeft, unchangedWaiter } from "./after-command.ts";
import { jobWait, releaseMs, rollbackWait } from "./awaited.ts";

/** For the gate to stop admitting older pods, and for any that it has just admitted to be seen. */
const settleMs = 3000;
/** For Services and DNS to lead to a pod that has just become ready. A migration that cannot connect is not repeated. */
const reachableMs = 10_000;
/** For another workload's Job to start, or for its outcome to be written down. */
const twinPatienceMs = 120_000;

/** A release that is older than an after-command: its own, or that of a workload that it waits for. */
export function heldRollback({ record, awaited = [] }: Observed, plan: Wanted): Report | undefined {
  const { identity, image } = plan;
  if (isRetired(identity, ownOrEarlier(record))) {
    const message = `${identity.version} is older than an after-command that has run, which may have removed what it needs`;
    return say("Blocked", "RollbackHeld", message);
  }
  const wait = isCleared(plan, contentOf(record)) ? undefined : rollbackWait(image, awaited);
  return wait && say("Blocked", wait.reason, wait.message);
}

/** Why the run may not happen. A Job that has not started is withdrawn for these. */
export function prohibition(
  observed: Observed,
  plan: Wanted,
  run: Run,
  history: readonly HistoryEntry[],
): Report | undefined {
  const { identity, wishes } = plan;
  const held = heldRollback(observed, plan);
  if (held !== undefined) return held;
  const failure = standingFailure(history, { id: identity.id, after: run.after });
  if (failure?.outcome === "Cancelled") return say("Failed", "MigrationCancelled", failure.message ?? "");
  if (failure !== undefined && !wishes.isRepeatable) return say("Failed", "AttemptsExhausted", failure.message ?? "");
  if (run.after !== undefined) {
    const left = olderVersionLeft(observed, plan);
    const message = `Migrated to ${identity.version}; its after-command waits for ${left}`;
    return left === undefined ? undefined : say("Succeeded", "AwaitingOldPods", message);
  }
  if (!wishes.needsApproval || isApproved(history, identity)) return undefined;
  return say("Pending", "AwaitingApproval", `Waiting for approval to migrate to ${identity.version}`);
}

/** Why the Job is not created just yet. */
export function delay(observed: Observed, plan: Wanted, run: Run, nowMs: number): TimedReport | undefined {
  const { strayPod, awaited = [] } = observed;
  if (strayPod !== undefined) {
    const message = `Waiting for pod ${strayPod.metadata.name}, which an earlier Job left behind, to end`;
    return { report: say("Pending", "EarlierPodRunning", message) };
  }
  const state = contentOf(observed.state);
  const sinceMs = (reason: string): number =>
    state?.reason === reason && state.id === plan.identity.id ? Date.parse(state.since ?? "") || nowMs : nowMs;
  const turn = turnAfter(observed, plan, run, nowMs);
  if (run.after !== undefined) {
    const unchanged = unchangedWaiter(observed, plan);
    const dueMs = Date.parse(contentOf(observed.record)?.migratedAt ?? "") + releaseMs;
    if (unchanged !== undefined && dueMs > nowMs) {
      const message = `Migrated to ${plan.identity.version}; its after-command waits until ${timestamp(dueMs)}, in case this release has yet to replace pod ${unchanged.metadata.name}`;
      return { report: say("Succeeded", "AwaitingOldPods", message), forMs: dueMs - nowMs };
    }
    const forMs = sinceMs("AfterCommandDue") + settleMs - nowMs;
    const message = `Migrated to ${plan.identity.version}; its after-command is about to start`;
    return turn ?? (forMs > 0 ? { report: say("Succeeded", "AfterCommandDue", message), forMs } : undefined);
  }
  const wait = jobWait(plan, contentOf(observed.record), awaited);
  if (turn?.report.reason === "SameMigrationFailed") return turn;
  if (wait !== undefined) return overdueAfter(wait.patienceMs, wait, sinceMs(wait.reason), nowMs);
  const server = justAvailable(observed);
  const forMs = sinceMs("AwaitingService") + reachableMs - nowMs;
  if (turn !== undefined || server === undefined || forMs <= 0) return turn;
  return { report: say("Pending", "AwaitingService", `Giving ${refText(server)} time to become reachable`), forMs };
}

/** An awaited workload with no migration, such as a database, that may have become available only now. */
function justAvailable({ awaited = [], record, state }: Observed): WorkloadRef | undefined {
  const hasWaited = ["AwaitingWorkload", "AwaitingService"].includes(contentOf(state)?.reason ?? "");
  if (!hasWaited && contentOf(record) !== undefined) return undefined;
  return awaited.find(({ workload }) => workload !== undefined && profileOf(workload) === undefined)?.ref;
}

/** `twins` are other workloads' Jobs of this identity, or of one that this workload has shared with them before. */
function turnAfter(
  { twins = [], state: slot }: Observed,
  plan: Wanted,
  run: Run,
  nowMs: number,
): TimedReport | undefined {
  // The same pod template means the same database, where this Job would repeat what that one left half done.
  const isRepeat = (twin: Job): boolean =>
    !plan.wishes.isRepeatable && jobOrigin(twin).templateHash === run.templateHash;
  for (const twin of twins) {
    const { name, creationTimestamp, deletionTimestamp, annotations } = twin.metadata;
    const title = `Job ${name}${annotations?.[ownerKey] ? ` of ${annotations[ownerKey]}` : ""}`;
    const outcome = recordedOutcome(twin);
    if (hasFailedForGood(twin, nowMs) && isRepeat(twin) && deletionTimestamp === undefined)
      return { report: say("Blocked", "SameMigrationFailed", `${title} ran the same migration, and did not succeed`) };
    const ended = jobCondition(twin, "Complete") ?? jobCondition(twin, "Failed");
    if (ended !== undefined && (outcome !== undefined || !isRepeat(twin))) continue;
    const turn = { reason: "AwaitingTurn", message: `Waiting for ${title}, which runs the same migration` };
    return overdueAfter(
      twin.status?.ready ? Infinity : twinPatienceMs,
      turn,
      ended?.atMs ?? Date.parse(creationTimestamp),
      nowMs,
    );
  }
  // The failed Job goes when its own workload is corrected, and the half-done change stays.
  const state = ownOrEarlier(slot);
  const isStanding =
    state?.reason === "SameMigrationFailed" && state.id === plan.identity.id && !plan.wishes.isRepeatable;
  const isMended = twins.some((twin) => isRepeat(twin) && recordedOutcome(twin) === "Succeeded");
  return isStanding && !isMended ? { report: say("Blocked", state.reason, state.message) } : undefined;
}

/** A Job that fails after its workload was deleted is never marked. */
export function hasFailedForGood(twin: Job, nowMs: number): boolean {
  const failedMs = jobCondition(twin, "Failed")?.atMs ?? nowMs;
  return recordedOutcome(twin) === "Failed" || failedMs + twinPatienceMs <= nowMs;
}
