/** The lists in a workload's state by which the pods that wait for it are let go. */

import { templateOf } from "../api/annotations/wait-for.ts";
import { versionOf } from "../api/identity.ts";
import { clearanceKeysOf, imagesOf, isSameImage, repositoryOf, withVersion } from "../api/images.ts";
import type { Report } from "../api/report.ts";
import { type ClearedLists, contentOf } from "../api/stored.ts";
import { runningWaiters } from "../decide/after-command.ts";
import { hasRolledBack, isCleared } from "../history/record.ts";
import type { ValidPlan } from "../job/plan.ts";
import type { Observed } from "../observe/observe.ts";

const maxImages = 20;

export function nextClearedLists(observed: Observed, report: Report): ClearedLists {
  const { plan, waiters = [] } = observed;
  const { clearedImages, clearedWaiters, reason } = contentOf(observed.state) ?? {};
  if (plan.is !== "valid") return { clearedImages, clearedWaiters };
  if (report.reason === "AfterCommandDue" && reason !== report.reason) {
    const inUse = [...runningWaiters(observed).flatMap(clearanceKeysOf), ...waiters.map(templateOf).flatMap(imagesOf)];
    const kept = clearedWaiters?.filter((one) => inUse.includes(one));
    return { clearedImages: [plan.image], clearedWaiters: kept && withoutUncleared(kept, [plan.image], plan) };
  }
  const images = imagesAfter(observed, plan, clearedImages ?? []);
  return {
    clearedImages: images.length > 0 ? images : undefined,
    clearedWaiters: clearedWaiters && withoutUncleared(withoutLeftBehind(clearedWaiters, observed), images, plan),
  };
}

function imagesAfter(
  { record: storedMap, waiters }: Observed,
  plan: ValidPlan,
  before: readonly string[],
): readonly string[] {
  const record = contentOf(storedMap);
  if (record === undefined) return before;
  if (!isCleared(plan, record)) {
    // The last migration can be for an image that the workload has already left.
    const isUnlisted =
      record.applied.at(-1) === record.id && ![plan.image, ...before].map(versionOf).includes(record.version);
    return isUnlisted ? [...before, withVersion(plan.image, record.version)] : before;
  }
  const at = before.indexOf(plan.image);
  if (at < 0)
    return record.id === plan.identity.id ? [...before, plan.image].slice(-maxImages) : [plan.image, ...before];
  // Images from before a step back must be migrated for again, once the waiting workloads have stepped back too.
  const stillUsed = waiters?.map(templateOf).flatMap(imagesOf);
  return before.filter((image, index) => index <= at || (stillUsed?.some((one) => isSameImage(one, image)) ?? true));
}

/** After a step back, the same goes for the images of other repositories that the waiting workloads have left. */
function withoutLeftBehind(cleared: readonly string[], observed: Observed): readonly string[] {
  if (!hasRolledBack(observed.plan, contentOf(observed.record))) return cleared;
  const used = observed.waiters?.map(templateOf).flatMap(imagesOf) ?? [];
  const isLeft = (image: string): boolean =>
    used.some((one) => repositoryOf(one) === repositoryOf(image)) && !used.some((one) => isSameImage(one, image));
  return cleared.filter((one) => !isLeft(one));
}

/** A pod can name a cleared image in another way, such as with its digest. That spelling goes with the image. */
function withoutUncleared(waiters: readonly string[], images: readonly string[], plan: ValidPlan): string[] {
  const repository = repositoryOf(plan.image);
  return waiters.filter((one) => repositoryOf(one) !== repository || images.some((image) => isSameImage(one, image)));
}
