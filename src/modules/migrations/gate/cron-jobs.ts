/** Replaces a CronJob's held Job once the CronJob has another template. */

import { sameJson } from "../../../formats/json.ts";
import { timestamp } from "../../../formats/time.ts";
import { ignoring } from "../../../kube/errors.ts";
import { CronJob, Job } from "../../../kube/objects/kinds.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import { deleteJob } from "../act/delete-job.ts";
import { templateOf, waitForKey } from "../api/annotations/wait-for.ts";
import { imagesOf } from "../api/images.ts";
import { liveReader } from "../observe/object-reader.ts";
import { ownerOf } from "./owner-chain.ts";

/** The Job has never run and its CronJob has another template now. It could block the schedule for ever. */
export function isSuperseded({ spec, status, metadata }: Job, cronJob: CronJob | undefined): boolean {
  if (cronJob === undefined || metadata.deletionTimestamp || status?.ready || status?.succeeded || status?.failed)
    return false;
  const [was, is] = [spec.template, templateOf(cronJob)].map((template) => [
    imagesOf(template),
    template.metadata?.annotations?.[waitForKey],
  ]);
  return !sameJson(was, is);
}

/** Deletes the Job and rewinds `lastScheduleTime`, so that the CronJob repeats that run from its current template. */
export async function replaceHeldRun(held: Job, { client, log }: ReconcileContext): Promise<void> {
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
