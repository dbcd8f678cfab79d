/** The history in a workload's state: adding an outcome, and asking what happened to a run. */
import { timestamp } from "../../../formats/time.ts";
import type { Job, Pod } from "../../../kube/objects/kinds.ts";
import { type Identity, jobOrigin } from "../api/identity.ts";
import type { History, HistoryEntry, RunEntry } from "../api/stored.ts";
import { imageIdOf } from "../job/progress.ts";

type RunOutcome = "Succeeded" | "Failed" | "NotStarted" | "Cancelled";

const maxEntries = 20;

export function runEntryOf({ object, pods }: { readonly object: Job; readonly pods?: readonly Pod[] }): RunEntry {
  const { metadata, spec, status } = object;
  const { identity, after, templateHash } = jobOrigin(object);
  return {
    ...identity,
    after,
    templateHash,
    image: spec.template.spec.containers[0]?.image,
    imageID: imageIdOf(pods),
    jobUid: metadata.uid,
    start: status?.startTime ?? metadata.creationTimestamp,
  };
}

/** Completes a sentence such as "Job X is starting, …". */
export function describeRun({ version, after }: { readonly version: string; readonly after?: string }): string {
  return after === undefined ? `to migrate to ${version}` : `to run the after-command of ${version}`;
}

/** Consecutive failures of one run share an entry that counts them. `describe` gets the attempt's number. */
export function withOutcome(
  history: History,
  run: RunEntry,
  outcome: RunOutcome,
  atMs: number,
  describe?: (attempts: number) => string,
): HistoryEntry[] {
  const counted: readonly string[] = outcome === "NotStarted" ? ["NotStarted", ...ranOutcomes] : ranOutcomes;
  const last = history.findLast((entry) => counted.includes(entry.outcome));
  const isAgain = last && isSameRun(last, run) && last.outcome === (outcome === "NotStarted" ? outcome : "Failed");
  const isCorrected = outcome === "NotStarted" && last?.templateHash !== run.templateHash;
  const attempts = (isAgain && !isCorrected ? last.attempts : 0) + 1;
  const shared = isAgain && last.outcome === outcome ? last : undefined;
  const entry = {
    ...run,
    start: shared?.start ?? run.start,
    end: timestamp(atMs),
    outcome,
    attempts,
    message: describe?.(attempts),
  };
  return [...history.filter((one) => one !== shared), entry].slice(-maxEntries);
}

/** Adds an entry for what a person has allowed by hand. */
export function withManualEntry(
  history: History,
  identity: Identity,
  outcome: "Released" | "Approved",
  message: string,
  atMs: number,
): HistoryEntry[] {
  return [...history, { ...identity, end: timestamp(atMs), outcome, attempts: 0, message }].slice(-maxEntries);
}

const ranOutcomes: readonly string[] = ["Succeeded", "Failed", "Cancelled"];

function isSameRun(left: Pick<RunEntry, "id" | "after">, right: Pick<RunEntry, "id" | "after">): boolean {
  return left.id === right.id && left.after === right.after;
}

/** The run's latest entry, if that is a failure or a cancellation that nobody has retried. */
export function unresolvedFailure(history: History, run: Pick<RunEntry, "id" | "after">): HistoryEntry | undefined {
  const last = history.findLast((entry) => ranOutcomes.includes(entry.outcome) && isSameRun(entry, run));
  return last?.outcome !== "Succeeded" && last?.retriedBy === undefined ? last : undefined;
}

/** An approval lasts until the migration has succeeded. */
export function isApproved(history: History, { id }: Identity): boolean {
  const isApprovalOrSuccess = (entry: HistoryEntry): boolean =>
    isSameRun(entry, { id }) && (entry.outcome === "Approved" || entry.outcome === "Succeeded");
  return history.findLast(isApprovalOrSuccess)?.outcome === "Approved";
}

/** The entry of a Job that keeps ending before its migration starts, or whose command cannot be run at all. */
export function repeatedStartFailure(history: History, templateHash: string): HistoryEntry | undefined {
  const last = history.at(-1);
  if (last?.outcome !== "NotStarted" || last.templateHash !== templateHash) return undefined;
  return last.attempts >= 3 || last.message?.includes("(StartError") ? last : undefined;
}

export function entryOfJob(history: History, jobUid: string | undefined): HistoryEntry | undefined {
  return history.findLast((entry) => entry.jobUid === jobUid);
}

export function isCancelled(history: History, job: Job | undefined): boolean {
  return job !== undefined && entryOfJob(history, job.metadata.uid)?.outcome === "Cancelled";
}
