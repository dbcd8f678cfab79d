/** What the command line shows. It works the state out itself, so it is right even if the operator is down. */

import { text } from "node:stream/consumers";
import { tailBytes } from "../../../formats/text.ts";
import type { Client } from "../../../kube/client/client.ts";
import { resourcePath } from "../../../kube/client/paths.ts";
import { ApiError } from "../../../kube/errors.ts";
import { Pod } from "../../../kube/objects/kinds.ts";
import { keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import type { Watched } from "../../../runtime/controller/cache.ts";
import { reportedRefusal } from "../act/refused-write-tracker.ts";
import { awaitedBy } from "../api/annotations/wait-for.ts";
import { contentOf, type HistoryEntry, type Report } from "../api/stored.ts";
import { refText, type Workload } from "../api/workload.ts";
import { decide } from "../decide/decide.ts";
import { runEntryOf } from "../history/entries.ts";
import { historyIn } from "../history/inheritance.ts";
import { cleanOutput, failedContainerOf } from "../job/failure-message.ts";
import { placeholderSettings } from "../job/plan.ts";
import { liveReader } from "../observe/object-reader.ts";
import { type Observed, observe } from "../observe/observe.ts";
import { liveHeldPods, liveJobsOf, readFromServer } from "../observe/read.ts";
import { withRelated } from "../observe/related.ts";
import { StartEvents } from "../observe/start-events.ts";
import { fixFor } from "../status/health.ts";
import { whyUnheld } from "../status/unheld-pods.ts";

export interface MigrationStatus extends Report {
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly name: string;
  /** What the workload asks for, unless its annotations are invalid. */
  readonly version: string | undefined;
  readonly migrated: { readonly version: string; readonly at: string } | undefined;
  /** How long the Job has run, if it is running. */
  readonly runningSeconds: number | undefined;
  /** Why its new pods are not held, if they are not. */
  readonly unheld: string | undefined;
  readonly fix: string | undefined;
  readonly advice: readonly string[];
  readonly clearedRevisions: readonly string[] | undefined;
}

const logLines = 20;

export async function getWorkload(client: Client, kind: Watched<Workload>, ref: ObjectRef): Promise<Workload> {
  const workload = await client.get(kind, ref);
  if (workload === undefined) throw new Error(`there is no ${kind.kind} ${keyOf(ref)}`);
  return workload;
}

/** Resolves to `undefined` if the workload is gone. */
export async function observeLive(client: Client, workload: Workload): Promise<Observed | undefined> {
  const found = await readFromServer(workload, client, new StartEvents());
  if (found === undefined) return undefined;
  const { namespace } = workload.metadata;
  const [observed, heldPods] = await Promise.all([
    withRelated(observe(found, placeholderSettings), liveReader(client), (ids) => liveJobsOf(client, namespace, ids)),
    liveHeldPods(found.workload, client),
  ]);
  return { ...observed, heldPods };
}

export async function inspect(client: Client, workload: Workload): Promise<Observed> {
  const observed = await observeLive(client, workload);
  if (observed === undefined) throw new Error(`${titleOf(workload)} has been deleted`);
  if (observed.plan.is === "off") throw notOptedInError(workload, observed.advice);
  return observed;
}

export function notOptedInError(workload: Workload, advice: readonly string[]): Error {
  if (workload.metadata.deletionTimestamp !== undefined) return new Error(`${titleOf(workload)} is being deleted`);
  const awaited = awaitedBy(workload.spec.template).map(refText).join(", ");
  if (awaited !== "")
    return new Error(
      `${titleOf(workload)} has no migration of its own: it waits for ${awaited}, as keelson status shows`,
    );
  const fix = advice[0] ?? 'annotate its pod template with keelson.dev/migration-enabled: "true"';
  return new Error(`${titleOf(workload)} has not opted in to migrations: ${fix}`);
}

export function titleOf({ kind, metadata }: Workload): string {
  return `${kind} ${keyOf(metadata)}`;
}

export function historyOf(observed: Observed): readonly HistoryEntry[] {
  if (observed.state.is === "unusable") throw new Error(observed.state.why);
  return historyIn(observed.state);
}

export function statusOf(observed: Observed, nowMs: number): MigrationStatus {
  const { workload, plan, record, job } = observed;
  const migrated = contentOf(record);
  const stored = contentOf(observed.state);
  const report = reportOf(observed, nowMs);
  const startMs = Date.parse((job && report.phase === "Running" && runEntryOf(job).start) || "");
  return {
    kind: workload.kind,
    namespace: workload.metadata.namespace,
    name: workload.metadata.name,
    ...report,
    version: plan.is === "valid" ? plan.identity.version : undefined,
    migrated: migrated && { version: migrated.version, at: migrated.migratedAt },
    runningSeconds: Number.isNaN(startMs) ? undefined : Math.max(0, Math.round((nowMs - startMs) / 1000)),
    unheld: whyUnheld(observed, stored?.gate),
    fix: fixFor(observed, report),
    advice: stored?.advice ?? observed.advice,
    clearedRevisions: stored?.clearedRevisions,
  };
}

export function reportOf(observed: Observed, nowMs: number): Report {
  const { step, report, history, stillHeld } = decide(observed, placeholderSettings, nowMs);
  const stored = contentOf(observed.state);
  const known = reportedRefusal(observed.workload, stored) ?? stillHeld?.report;
  if (known !== undefined) return known;
  const awaiting = (what: string): Report => ({
    phase: "Pending",
    reason: "AwaitingOperator",
    message: `Waiting for the operator to ${what}`,
  });
  // Only the operator knows that the API server has refused its Job, or that the Job's account is its own.
  if (
    step.do === "createJob" &&
    stored?.phase === "Blocked" &&
    stored.reason === "MigrationInvalid" &&
    stored.blockedGeneration === observed.workload.metadata.generation
  ) {
    return { phase: stored.phase, reason: stored.reason, message: stored.message };
  }
  if (step.do === "createJob") return awaiting("start a Job");
  if (step.do === "deleteJob" && report?.reason === "JobTerminating") return awaiting("replace the last Job");
  if (step.do === "record") return awaiting(`record the migration to ${history?.at(-1)?.version}`);
  if (step.do === "amendRecord" && report?.phase === "Succeeded") return awaiting("record the rollback");
  // A failure is the operator's to describe: its flags say whether output may be quoted.
  return history === undefined && report !== undefined ? report : awaiting("report that the Job has failed");
}

/** The end of the failed container's log, read with the client's own rights, or a line on why there is none. */
export async function failureLog(client: Client, { job }: Observed): Promise<string | undefined> {
  const failed = failedContainerOf(job?.pods);
  if (failed === undefined) return undefined;
  const { namespace, name } = failed.pod.metadata;
  const request = {
    method: "GET",
    action: `read the log of pod ${name}`,
    path: resourcePath(Pod, namespace, name, "log"),
    query: { container: failed.container, tailLines: logLines, limitBytes: 2 ** 20 },
  } as const;
  try {
    const log = cleanOutput(await client.stream(request, text));
    return log === "" ? `The log of pod ${name} is empty.` : `The end of its log:\n${tailBytes(log, 8192)}`;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return `Could not ${error.message}`;
  }
}
