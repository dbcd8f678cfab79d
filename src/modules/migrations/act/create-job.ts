import { escapeControls, headBytes } from "../../../formats/text.ts";
import { ApiError, hasCode } from "../../../kube/errors.ts";
import { Job } from "../../../kube/objects/kinds.ts";
import type { Manifest } from "../../../kube/objects/object.ts";
import { done, type ReconcileResult, retry } from "../../../runtime/queue/result.ts";
import type { Report } from "../api/report.ts";
import { contentOf } from "../api/stored.ts";
import type { Decision } from "../decide/decide.ts";
import type { Observed } from "../observe/observe.ts";
import type { ActContext } from "./context.ts";
import { checkRecordable } from "./preflight.ts";
import type { StatusPublisher } from "./publish-status.ts";
import { withQuotaRoom } from "./quota.ts";
import { redactApiError, specsOf } from "./refused-write-tracker.ts";

/** Creates the Job once its outcome is sure to be recordable, and reports either its start or the server's refusal. */
export async function createJobAndReport(
  job: Manifest<Job>,
  decision: Decision,
  publisher: StatusPublisher,
  context: ActContext,
): Promise<ReconcileResult> {
  const { observed } = publisher;
  const created = await withQuotaRoom(observed, context, async () => {
    await checkRecordable(context.client, publisher, job as Job);
    return createJob(job, context).catch(asRefusal);
  });
  if (created instanceof ApiError) {
    await publisher.publish({ ...decision, report: refusalReport(observed, created) });
    return retry();
  }
  await publisher.publish(decision, created);
  return done();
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

/** Only these codes mean that validation, admission or a quota has refused this Job. */
function asRefusal(error: unknown): ApiError {
  if (hasCode(error, 400, 403, 413, 422)) return error;
  throw error;
}

/** Keeps the stored wording. A new one would change the state, requeue the workload and so defeat its back-off. */
function refusalReport(observed: Observed, refusal: ApiError): Report {
  const { workload, state } = observed;
  const start = `The Job for generation ${workload.metadata.generation} was refused with HTTP ${refusal.code}: `;
  const stored = contentOf(state)?.message;
  const why = redactApiError(refusal, specsOf(observed)).message;
  const message = stored?.startsWith(start) ? stored : headBytes(start + escapeControls(why), 1024);
  return { phase: "Blocked", reason: "MigrationInvalid", message };
}
