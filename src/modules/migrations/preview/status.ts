/** A migration's status for the command line. It observes and decides as the operator does, so it needs no operator. */

import type { Client } from "../../../kube/client/client.ts";
import { reportedRefusal } from "../api/conditions.ts";
import { newReport, type Report } from "../api/report.ts";
import { placeholderSettings } from "../api/settings.ts";
import { contentOf } from "../api/stored.ts";
import type { Workload } from "../api/workload.ts";
import { decide } from "../decide/decide.ts";
import { runEntryOf } from "../history/entries.ts";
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
  const awaiting = (what: string): Report =>
    newReport("Pending", "AwaitingOperator", `Waiting for the operator to ${what}`);
  // Only the operator knows that the API server has refused the Job, or that the Job names the operator's
  // ServiceAccount.
  if (step.do === "createJob") {
    const isInvalid = stored?.phase === "Blocked" && stored.reason === "MigrationInvalid";
    const isRefused = isInvalid && stored.blockedGeneration === observed.workload.metadata.generation;
    return isRefused ? newReport(stored.phase, stored.reason, stored.message) : awaiting("start a Job");
  }
  if (step.do === "deleteJob" && report?.reason === "JobTerminating") return awaiting("replace the last Job");
  if (step.do === "record") return awaiting(`record the migration to ${history?.at(-1)?.version}`);
  if (step.do === "amendRecord" && report?.phase === "Succeeded") return awaiting("record the rollback");
  // Only the operator describes a failure, because its flags say whether the output may be quoted.
  return history === undefined && report !== undefined ? report : awaiting("report that the Job has failed");
}
