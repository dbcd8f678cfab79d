/** What the command line shows and does. It works the state out itself, so it is right even if the operator is down. */
import type { Client } from "../../kube/client.ts";
import { ConfigMap } from "../../kube/kinds.ts";
import { keyOf, type ObjectRef } from "../../kube/objects.ts";
import type { Watched } from "../../runtime/cache.ts";
import { deleteJob } from "./act.ts";
import { decide } from "./decide.ts";
import { findLive } from "./find.ts";
import { currentRevision, revisionSource, revisionsOf } from "./gate/revisions.ts";
import { withRelease } from "./history.ts";
import { type Observed, observe } from "./observe.ts";
import type { Settings } from "./plan.ts";
import { contentOf, type HistoryEntry, type Report, stateData } from "./stored.ts";
import type { Workload } from "./workload.ts";

export interface MigrationStatus extends Report {
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly name: string;
  /** What the workload asks for, unless its annotations are invalid. */
  readonly version: string | undefined;
  readonly migrated: { readonly version: string; readonly at: string } | undefined;
  readonly advice: readonly string[];
  readonly clearedRevisions: readonly string[] | undefined;
}

/** The operator's flags shape only Jobs that it has yet to make, and failures that it has yet to describe. */
export const settings: Settings = {
  backoffLimit: 0,
  activeDeadlineSeconds: 0,
  ttlSecondsAfterFinished: 0,
  logTail: false,
};

export async function getWorkload(client: Client, kind: Watched<Workload>, ref: ObjectRef): Promise<Workload> {
  const workload = await client.get(kind, ref);
  if (workload === undefined) throw new Error(`there is no ${kind.kind} ${keyOf(ref)}`);
  return workload;
}

export async function inspect(client: Client, workload: Workload): Promise<Observed> {
  const found = await findLive(workload, client);
  if (found === undefined) throw new Error(`${titleOf(workload)} has been deleted`);
  const observed = observe(found, settings);
  if (observed.plan.is === "off") throw notOptedIn(workload, observed.advice);
  return observed;
}

export function notOptedIn(workload: Workload, advice: readonly string[]): Error {
  if (workload.metadata.deletionTimestamp !== undefined) return new Error(`${titleOf(workload)} is being deleted`);
  const fix = advice[0] ?? 'annotate its pod template with keelson.dev/migration-enabled: "true"';
  return new Error(`${titleOf(workload)} has not opted in to migrations: ${fix}`);
}

export function titleOf({ kind, metadata }: Workload): string {
  return `${kind} ${keyOf(metadata)}`;
}

export function historyOf(observed: Observed): readonly HistoryEntry[] {
  if (observed.state.is === "untouchable") throw new Error(observed.state.why);
  return contentOf(observed.state)?.history ?? [];
}

export function statusOf(observed: Observed, nowMs: number): MigrationStatus {
  const { workload, plan, record } = observed;
  const migrated = contentOf(record);
  const stored = contentOf(observed.state);
  return {
    kind: workload.kind,
    namespace: workload.metadata.namespace,
    name: workload.metadata.name,
    ...reportOf(observed, nowMs),
    version: plan.is === "wanted" ? plan.identity.version : undefined,
    migrated: migrated && { version: migrated.version, at: migrated.migratedAt },
    advice: stored?.advice ?? observed.advice,
    clearedRevisions: stored?.clearedRevisions,
  };
}

export function reportOf(observed: Observed, nowMs: number): Report {
  const { step, report, history } = decide(observed, settings, nowMs);
  const stored = contentOf(observed.state);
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
  if (step.do === "deleteJob" && report?.phase === "Pending") return awaiting("replace the last Job");
  if (step.do === "record") return awaiting(`record the migration to ${step.record.version}`);
  // A failure is the operator's to describe: its flags say whether output may be quoted.
  return history === undefined && report !== undefined ? report : awaiting("report that the Job has failed");
}

/** Deletes a failed Job so that the operator makes another. Resolves to why not, if it does not. */
export async function retry(client: Client, { job, workload }: Observed): Promise<string | undefined> {
  if (job?.ownership !== "ours") return `${titleOf(workload)} has no migration Job of its own`;
  const { name } = job.object.metadata;
  if (job.progress.is === "complete")
    return `Job ${name} has succeeded; to run it again, change the migration-trigger annotation`;
  if (job.progress.is !== "failed") return `Job ${name} has not failed, and is left to run`;
  await deleteJob(client, job.object);
  return undefined;
}

/** Clears the current revision without a migration. Resolves to its name, or to `undefined` if it was cleared already. */
export async function release(
  client: Client,
  observed: Observed,
  user: string,
  nowMs: number,
): Promise<string | undefined> {
  const { workload, plan, state } = observed;
  if (state.is === "untouchable") throw new Error(state.why);
  const { found, value } = state;
  if (found === undefined || value?.clearedRevisions === undefined) {
    throw new Error(
      `Keelson keeps no list of cleared revisions for ${titleOf(workload)}: it does not use the gate, or the gate is off`,
    );
  }
  const source = revisionSource(workload);
  const revision = currentRevision(workload, revisionsOf(workload, await client.list(source, source)))?.name;
  if (revision === undefined)
    throw new Error(`${titleOf(workload)} has no revision for its current template yet; is it paused?`);
  if (value.clearedRevisions.includes(revision)) return undefined;

  const identity = plan.is === "wanted" ? plan.identity : { id: "", version: "", trigger: "" };
  const history = withRelease(value.history, identity, `Revision ${revision} was released by ${user}`, nowMs);
  const data = stateData({ ...value, history, clearedRevisions: [...value.clearedRevisions, revision].sort() });
  await client.update(ConfigMap, { ...found, data: { ...found.data, ...data } });
  return revision;
}
