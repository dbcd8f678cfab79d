/** Computes the state and the Events that follow from a decision. `act/publish-status.ts` writes them. */

import { timestamp } from "../../../formats/time.ts";
import type { Job } from "../../../kube/objects/kinds.ts";
import type { EventReport } from "../../../runtime/status/events.ts";
import type { GateMode } from "../api/gate.ts";
import { jobOrigin } from "../api/identity.ts";
import { contentOf, type MigrationState } from "../api/stored.ts";
import type { Decision } from "../decide/decide.ts";
import { startedRun } from "../decide/job-outcome.ts";
import { describeRun } from "../history/entries.ts";
import { historyIn } from "../history/inheritance.ts";
import { isCleared } from "../history/record.ts";
import type { Observed } from "../observe/observe.ts";
import { nextClearedLists } from "./cleared-images.ts";
import { whyUnheld } from "./unheld-pods.ts";

export interface NextStatus {
  /** Absent if the workload has not opted in, or if its state ConfigMap is unusable. */
  readonly state: MigrationState | undefined;
  /** Only those that the stored state does not cover yet, so that a restart repeats none. */
  readonly events: readonly EventReport[];
}

export interface StatusInputs {
  readonly nowMs: number;
  readonly gate?: GateMode;
  /** The Job that the decision has just made, if any. */
  readonly created?: Job;
}

export function nextStatus(
  observed: Observed,
  { report, history: changed, step }: Decision,
  { nowMs, gate, created }: StatusInputs,
): NextStatus {
  const { workload, plan, advice } = observed;
  const before = contentOf(observed.state);
  const job = created ?? (observed.job?.ownership === "ours" ? observed.job.object : undefined);
  const jobUid = job?.metadata.uid;
  const generation = `generation ${workload.metadata.generation}`;
  const events: EventReport[] = [];

  if (advice.length > 0 && advice.join() !== before?.advice.join()) {
    events.push({ type: "Warning", reason: "MigrationAdvice", message: advice.join(". "), once: generation });
  }
  if (report === undefined) return { state: undefined, events };

  const { phase, reason, message } = report;
  if (job !== undefined && jobUid !== before?.jobUid) {
    const { identity, after } = jobOrigin(job);
    const started = `Started Job ${job.metadata.name} ${describeRun({ ...identity, after })}`;
    events.push({ type: "Normal", reason: "MigrationStarted", message: started, once: jobUid });
  }
  const ended = changed?.at(-1);
  if (step.do === "record") events.push({ type: "Normal", reason: "MigrationSucceeded", message, once: ended?.jobUid });
  else if (ended?.outcome === "Failed")
    events.push({ type: "Warning", reason: "MigrationFailed", message: ended.message ?? "", once: ended.jobUid });
  if (reason !== before?.reason || message !== before.message || phase !== before.phase) {
    if (reason === "MigrationStuck") events.push({ type: "Warning", reason, message, once: jobUid });
    else if (phase === "Blocked") events.push({ type: "Warning", reason, message, once: generation });
    else if (reason === "AwaitingApproval") events.push({ type: "Normal", reason, message, once: generation });
  }

  const history = changed ?? historyIn(observed.state);
  const id = step.do === "record" ? ended?.id : plan.is === "valid" ? plan.identity.id : undefined;
  const hasReturned =
    before?.since !== undefined &&
    step.do !== "record" &&
    plan.is === "valid" &&
    isCleared(plan, contentOf(observed.record));
  // A Job whose start was never reported shows that there was a release in between, which the state has missed.
  const hasMoved =
    before?.id !== id || (job !== undefined && jobUid !== before?.jobUid && jobOrigin(job).identity.id !== id);
  const waitsForTwin = reason === "AwaitingTurn" || reason === "SameMigrationFailed";
  const twinIds = waitsForTwin && id ? [...new Set([...(before?.twinIds ?? []), id])].slice(-5) : before?.twinIds;
  const state: MigrationState = {
    ...report,
    id,
    since: (before?.reason === reason && before.id === id && before.since) || timestamp(nowMs),
    returnedAt: hasMoved ? (hasReturned ? timestamp(nowMs) : undefined) : before?.returnedAt,
    twinIds: job !== undefined || phase === "Succeeded" ? undefined : twinIds,
    blockedGeneration: phase === "Blocked" ? workload.metadata.generation : undefined,
    refusal: before?.refusal,
    refusedGeneration: before?.refusedGeneration,
    jobUid: jobUid ?? before?.jobUid,
    started: startedRun(observed, history),
    gate,
    unheld: whyUnheld(observed, gate),
    clearedRevisions: before?.clearedRevisions,
    ...nextClearedLists(observed, report),
    advice,
    history,
  };
  return { state: observed.state.is === "usable" ? state : undefined, events };
}
