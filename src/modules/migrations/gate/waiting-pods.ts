/** Held pods that wait for other workloads' migrations. */
import { sameJson } from "../../../formats/json.ts";
import { CronJob, Job, type Pod } from "../../../kube/objects/kinds.ts";
import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import { done, type ReconcileResult } from "../../../runtime/queue/result.ts";
import { type AwaitedWorkload, awaitedBy, waitForKey } from "../api/annotations/wait-for.ts";
import { clearanceKeysOf, imagesOf } from "../api/images.ts";
import type { TimedReport } from "../api/report.ts";
import { wasReleased } from "../decide/awaited.ts";
import { findAwaited } from "../observe/awaited.ts";
import { cachedReader, type ObjectGetter } from "../observe/object-reader.ts";
import { writeConditions } from "../status/conditions.ts";
import { saveClearedWaiter } from "../wait-for/cleared-waiters.ts";
import { waiterReport } from "../wait-for/report.ts";
import { isSuperseded, replaceHeldRun } from "./cron-jobs.ts";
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
