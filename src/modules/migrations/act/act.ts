import { type Json, sameJson } from "../../../formats/json.ts";
import { applyMergePatch } from "../../../formats/patch/merge-patch.ts";
import { escapeControls, headBytes } from "../../../formats/text.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ApiError, hasCode, ignoring } from "../../../kube/errors.ts";
import { Job } from "../../../kube/objects/kinds.ts";
import type { Manifest } from "../../../kube/objects/object.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import { done, type ReconcileResult, retry } from "../../../runtime/queue/result.ts";
import { contentOf, type Report } from "../api/stored.ts";
import type { Decision } from "../decide/decide.ts";
import { changeKey, type JobChanges, outcomeChanges } from "../decide/job-changes.ts";
import type { Settings } from "../job/plan.ts";
import type { Observed } from "../observe/observe.ts";
import type { KeyedMutex } from "./keyed-mutex.ts";
import { checkRecordable, checkReleasable } from "./preflight.ts";
import { type PublishContext, StatusPublisher } from "./publish-status.ts";
import { withQuotaRoom } from "./quota.ts";
import { type RefusedWriteTracker, redactApiError } from "./refused-write-tracker.ts";
import { saveRecord } from "./save-config-maps.ts";

export interface ActContext extends ReconcileContext, PublishContext {
  readonly refusals: RefusedWriteTracker;
  readonly locks: KeyedMutex;
  /** Told of a Job before it is created, and again afterwards. */
  onJob(job: Job): void;
  /** Told of a change to the Job that was accepted and not kept. */
  onReverted(key: string): void;
}

/** Carries out a decision, and reports a write that keeps being refused. */
export async function act(
  observed: Observed,
  decision: Decision,
  settings: Settings,
  context: ActContext,
): Promise<ReconcileResult> {
  const { refusals, log } = context;
  const publisher = new StatusPublisher(observed, settings, context);
  try {
    const outcome = await takeStep(publisher, decision, settings, context);
    await publisher.finish();
    refusals.clear();
    return outcome;
  } catch (error) {
    const pod = decision.stillHeld?.pod.spec;
    const specs = [...specsOf(observed), pod?.containers, pod?.initContainers];
    const report = refusals.note(error, Date.now(), specs);
    if (report === undefined) throw redactApiError(error, specs);
    log.warn({ error: report.message }, "a write keeps being refused");
    await publisher.reportRefusal(report);
    return retry();
  }
}

/** The writes are ordered so that the process may die between any two. */
async function takeStep(
  publisher: StatusPublisher,
  decision: Decision,
  settings: Settings,
  context: ActContext,
): Promise<ReconcileResult> {
  const { client, log } = context;
  const { observed } = publisher;
  const { step, stillHeld } = decision;
  const publish = (): Promise<void> => publisher.publish(decision);
  const keepSuccess = async (error: unknown): Promise<never> => {
    if (!hasCode(error, 409)) await publisher.keepSuccess();
    throw error;
  };
  switch (step.do) {
    case "wait": {
      await publish();
      const mark = outcomeChanges(observed, settings.ttlSecondsAfterFinished);
      if (mark !== undefined && observed.job !== undefined) await changeJob(observed.job.object, mark, context);
      if (stillHeld?.isLate) await checkReleasable(client, publisher.observed, stillHeld.pod, settings.gate);
      return done(step.requeueAfterMs);
    }
    case "record":
      // The record first: the history's entry is what says that this Job needs recording no more.
      if (step.record) await saveRecord(client, observed, step.profile, step.record).catch(keepSuccess);
      await publish();
      log.info({ job: observed.job?.object.metadata.name, version: step.record?.version }, "migration recorded");
      return done(0);
    case "amendRecord":
      await saveRecord(client, observed, step.profile, step.record).catch(keepSuccess);
      return done(0);
    case "changeJob":
      await publish();
      await changeJob(step.job, step.changes, context);
      return done(0);
    case "deleteJob": {
      // A run is noted while its Job still exists. Otherwise nothing may come between the live read and the delete,
      // since a container that starts meanwhile would be killed.
      const hasRun = decision.history !== undefined || observed.job?.hasStarted === true;
      if (hasRun) await publish();
      await deleteJob(client, step.job);
      log.info({ job: step.job.metadata.name }, "Job deleted");
      if (!hasRun) await publish();
      return done();
    }
    case "createJob": {
      const created = await withQuotaRoom(observed, context, async () => {
        await checkRecordable(client, publisher, step.job as Job);
        return createJob(step.job, context).catch(asRefusal);
      });
      if (created instanceof ApiError) {
        await publisher.publish({ ...decision, report: refusalReport(observed, created) });
        return retry();
      }
      await publisher.publish(decision, created);
      return done();
    }
  }
}

/** Fails with 409 if a Job of that name exists, which is what keeps two from overlapping. */
export async function createJob(
  job: Manifest<Job>,
  { client, log, onJob }: Pick<ActContext, "client" | "log" | "onJob">,
): Promise<Job> {
  onJob(job as Job);
  const created = await client.create(Job, job, { strict: true });
  onJob(created);
  log.info({ job: created.metadata.name }, "Job created");
  return created;
}

/** Fails with 409 if the Job has changed since it was read. */
async function changeJob(job: Job, changes: JobChanges, { client, onReverted }: ActContext): Promise<void> {
  const patch = { ...changes, metadata: { ...changes.metadata, resourceVersion: job.metadata.resourceVersion } };
  const result = (await client.patch(Job, job.metadata, "merge", patch).catch(ignoring(404))) as Json | undefined;
  if (result && !sameJson(applyMergePatch(result, changes as Json), result)) onReverted(changeKey(job, changes));
}

/** Fails with 409 if the Job has changed since it was read. In the foreground, it stays until its pod has gone. */
export async function deleteJob(
  client: Client,
  { metadata }: Job,
  propagationPolicy: "Foreground" | "Background" = "Foreground",
): Promise<void> {
  const preconditions = { uid: metadata.uid, resourceVersion: metadata.resourceVersion };
  await client.delete(Job, metadata, { propagationPolicy, preconditions });
}

/** Validation, admission and quota say no to this Job; any other error says nothing about it. */
function asRefusal(error: unknown): ApiError {
  if (hasCode(error, 400, 403, 413, 422)) return error;
  throw error;
}

/** A refusal can be worded anew each time. Saving each wording would wake the workload and so defeat its back-off. */
function refusalReport(observed: Observed, refusal: ApiError): Report {
  const { workload, state } = observed;
  const start = `The Job for generation ${workload.metadata.generation} was refused with HTTP ${refusal.code}: `;
  const stored = contentOf(state)?.message;
  const why = redactApiError(refusal, specsOf(observed)).message;
  const message = stored?.startsWith(start) ? stored : headBytes(start + escapeControls(why), 1024);
  return { phase: "Blocked", reason: "MigrationInvalid", message };
}

/** All that a Job is built from. */
function specsOf({ workload }: Observed): unknown[] {
  return [workload.spec.template, workload.metadata.annotations];
}
