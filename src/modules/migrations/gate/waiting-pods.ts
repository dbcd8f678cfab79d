/** Held pods that wait for other workloads' migrations, and the held Jobs of a CronJob that has changed since. */
import { sameJson } from "../../../formats/json.ts";
import { timestamp } from "../../../formats/time.ts";
import { ignoring } from "../../../kube/errors.ts";
import { CronJob, Job, type Pod } from "../../../kube/objects/kinds.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import { done, type ReconcileResult } from "../../../runtime/queue/result.ts";
import { deleteJob } from "../act/delete-job.ts";
import { type AwaitedWorkload, awaitedBy, templateOf, waitForKey } from "../api/annotations/wait-for.ts";
import { clearanceKeysOf, imagesOf } from "../api/images.ts";
import type { TimedReport } from "../api/report.ts";
import { wasReleased } from "../decide/awaited.ts";
import { findAwaited } from "../observe/awaited.ts";
import { cachedReader, liveReader, type ObjectGetter } from "../observe/object-reader.ts";
import { writeConditions } from "../status/conditions.ts";
import { saveClearedWaiter } from "../wait-for/cleared-waiters.ts";
import { waiterReport } from "../wait-for/report.ts";
import { ownerOf } from "./owner-chain.ts";

/** A release's objects are applied one by one. Within this time, the awaited workload's own change has arrived too. */
const arrivalMs = 3000;

/** How often a pod that is held because of older withdrawn pods checks whether those have been deleted. */
const withdrawnMs = 5000;

/** Resolves to `undefined` once the pod may start and that is recorded. `held` are the held pods of its namespace. */
export async function admitWaiter(
  pod: Pod,
  held: readonly Pod[],
  context: ReconcileContext,
): Promise<ReconcileResult | undefined> {
  const { client } = context;
  const reader = cachedReader(context);
  const oldest = oldestAlike(pod, held);
  const judge = async (getter: ObjectGetter): Promise<TimedReport & { awaited: AwaitedWorkload[] }> => {
    const awaited = await findAwaited(awaitedBy(pod), pod.metadata.namespace, undefined, getter);
    return { ...waiterReport(oldest, awaited, undefined, Date.now()), awaited };
  };
  let verdict = await judge(reader);
  const clearanceKeys = clearanceKeysOf(pod);
  if (verdict.report.phase === "Succeeded" && !verdict.awaited.every((one) => wasReleased(clearanceKeys, one))) {
    const delayMs = arrivalDelayMs(pod, Date.now());
    if (delayMs !== undefined) return done(delayMs);
    verdict = await judge(client);
  }
  const { report, requeueAfterMs, awaited } = verdict;
  const job = await ownerOf(pod, Job, reader);
  if (job !== undefined) await writeConditions(client, job, report);
  if (report.phase === "Succeeded") {
    await saveClearedWaiter(client, awaited, clearanceKeys);
    return undefined;
  }
  if (job !== undefined && isSuperseded(job, await ownerOf(job, CronJob, reader))) await replaceHeldRun(job, context);
  return done(oldest !== pod && report.reason === "ReleaseWithdrawn" ? withdrawnMs : requeueAfterMs);
}

/** The pod, dated like the oldest held one with its images. Otherwise a new replica would release withdrawn pods. */
function oldestAlike(pod: Pod, held: readonly Pod[]): Pod {
  const images = imagesOf(pod);
  const isOlderAlike = (one: Pod, than: Pod): boolean =>
    one.metadata.creationTimestamp < than.metadata.creationTimestamp &&
    one.metadata.deletionTimestamp === undefined &&
    one.metadata.annotations?.[waitForKey] === pod.metadata.annotations?.[waitForKey] &&
    sameJson(imagesOf(one), images);
  const { metadata } = held.reduce((oldest, one) => (isOlderAlike(one, oldest) ? one : oldest), pod);
  if (metadata === pod.metadata) return pod;
  return { ...pod, metadata: { ...pod.metadata, creationTimestamp: metadata.creationTimestamp } };
}

function arrivalDelayMs({ metadata }: Pod, nowMs: number): number | undefined {
  const leftMs = Date.parse(metadata.creationTimestamp) + arrivalMs - nowMs;
  return leftMs > 0 && leftMs <= arrivalMs ? leftMs : undefined;
}

/** The Job has never run and its CronJob has another template now. It could block the schedule for ever. */
function isSuperseded({ spec, status, metadata }: Job, cronJob: CronJob | undefined): boolean {
  if (cronJob === undefined || metadata.deletionTimestamp || status?.ready || status?.succeeded || status?.failed)
    return false;
  const [was, is] = [spec.template, templateOf(cronJob)].map((template) => [
    imagesOf(template),
    template.metadata?.annotations?.[waitForKey],
  ]);
  return !sameJson(was, is);
}

/** Deletes the Job and rewinds `lastScheduleTime`, so that the CronJob repeats that run from its current template. */
async function replaceHeldRun(held: Job, { client, log }: ReconcileContext): Promise<void> {
  const reader = liveReader(client);
  const [job, cronJob] = [await client.get(Job, held.metadata), await ownerOf(held, CronJob, reader)];
  if (job?.metadata.uid !== held.metadata.uid || cronJob === undefined || !isSuperseded(job, cronJob)) return;
  // In the background, so that the name is free at once for the run that takes its place.
  await deleteJob(client, job, "Background");
  log.info({ job: job.metadata.name }, "deleted a held Job that its CronJob has moved on from");
  const dueMs = Date.parse(job.metadata.annotations?.["batch.kubernetes.io/cronjob-scheduled-timestamp"] ?? "");
  if (dueMs !== Date.parse(cronJob.status?.lastScheduleTime ?? "")) return;
  const operations = [
    { op: "test", path: "/status/lastScheduleTime", value: timestamp(dueMs) },
    { op: "replace", path: "/status/lastScheduleTime", value: timestamp(dueMs - 1000) },
  ];
  await client
    .patch(CronJob, cronJob.metadata, "json", operations, { subresource: "status" })
    .catch(ignoring(403, 404, 422));
}
