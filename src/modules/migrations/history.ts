import { timestamp } from "../../formats/time.ts";
import { describeFailure } from "./failure.ts";
import { type Identity, jobOrigin } from "./identity.ts";
import type { SeenJob } from "./observe.ts";
import { imageIdOf } from "./progress.ts";
import type { HistoryEntry, MigrationRecord } from "./stored.ts";

const maxEntries = 20;
const maxApplied = 50;

/** The record once `job` has succeeded. A new trigger means another database, to which nothing else was applied. */
export function recordAfter(job: SeenJob, atMs: number, before: MigrationRecord | undefined): MigrationRecord {
  const { identity } = jobOrigin(job.object);
  const earlier = before?.trigger === identity.trigger ? before.applied.filter((id) => id !== identity.id) : [];
  const { name: jobName, uid: jobUid } = job.object.metadata;
  return {
    ...identity,
    migratedAt: timestamp(atMs),
    jobName,
    jobUid,
    applied: [...earlier, identity.id].slice(-maxApplied),
  };
}

export function withSuccess(history: readonly HistoryEntry[], job: SeenJob, atMs: number): HistoryEntry[] {
  return [...history, entryFor(job, "Succeeded", atMs, history)].slice(-maxEntries);
}

/** Failures of one identity in a row share an entry, which counts them. */
export function withFailure(
  history: readonly HistoryEntry[],
  job: SeenJob,
  { atMs, reason }: { readonly atMs: number; readonly reason: string },
  logTail: boolean,
): HistoryEntry[] {
  const entry = entryFor(job, "Failed", atMs, history);
  const headline = `Migration to ${entry.version} failed (attempt ${entry.attempts}, ${reason})`;
  const earlier = failuresJustBefore(history, entry.id);
  const shared = {
    ...entry,
    start: earlier?.start ?? entry.start,
    message: describeFailure(headline, job.pods, logTail),
  };
  return [...history.filter((one) => one !== earlier), shared].slice(-maxEntries);
}

export function withRelease(
  history: readonly HistoryEntry[],
  identity: Identity,
  message: string,
  atMs: number,
): HistoryEntry[] {
  return [...history, { ...identity, end: timestamp(atMs), outcome: "Released", attempts: 0, message } as const].slice(
    -maxEntries,
  );
}

function failuresJustBefore(history: readonly HistoryEntry[], id: string): HistoryEntry | undefined {
  const last = history.findLast(({ outcome }) => outcome !== "Released");
  return last?.id === id && last.outcome === "Failed" ? last : undefined;
}

function entryFor(
  job: SeenJob,
  outcome: HistoryEntry["outcome"],
  atMs: number,
  history: readonly HistoryEntry[],
): HistoryEntry {
  const { metadata, spec, status } = job.object;
  const { identity } = jobOrigin(job.object);
  return {
    ...identity,
    image: spec.template.spec.containers[0]?.image,
    imageID: imageIdOf(job.pods),
    jobUid: metadata.uid,
    start: status?.startTime ?? metadata.creationTimestamp,
    end: timestamp(atMs),
    outcome,
    attempts: (failuresJustBefore(history, identity.id)?.attempts ?? 0) + 1,
  };
}
