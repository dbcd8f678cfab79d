import { hasCode } from "../../../kube/errors.ts";
import { done, type ReconcileResult, retry } from "../../../runtime/queue/result.ts";
import type { Settings } from "../api/settings.ts";
import type { Decision } from "../decide/decide.ts";
import { outcomeChanges } from "../decide/job-changes.ts";
import type { Observed } from "../observe/observe.ts";
import { changeJob } from "./change-job.ts";
import type { ActContext } from "./context.ts";
import { createJobAndReport } from "./create-job.ts";
import { deleteJob } from "./delete-job.ts";
import { checkReleasable } from "./preflight.ts";
import { StatusPublisher } from "./publish-status.ts";
import { redactApiError, specsOf } from "./refused-write-tracker.ts";
import { saveRecord } from "./save-config-maps.ts";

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
      // The record is written first, because the history's entry marks this Job as recorded.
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
      // A Job that has run enters the state before it is deleted. For any other Job, nothing may come between the read
      // and the delete, since a container that starts meanwhile would be killed.
      const hasRun = decision.history !== undefined || observed.job?.hasStarted === true;
      if (hasRun) await publish();
      await deleteJob(client, step.job);
      log.info({ job: step.job.metadata.name }, "Job deleted");
      if (!hasRun) await publish();
      return done();
    }
    case "createJob":
      return createJobAndReport(step.job, decision, publisher, context);
  }
}
