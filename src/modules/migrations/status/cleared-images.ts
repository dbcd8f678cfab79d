/** Keeps `clearedImages` and `clearedWaiters` in a workload's state. The gate releases waiting pods by these lists. */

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
  // After a rollback, later images must migrate again. They are dropped once no waiting workload uses them.
  const stillUsed = waiters?.map(templateOf).flatMap(imagesOf);
  return before.filter((image, index) => index <= at || (stillUsed?.some((one) => isSameImage(one, image)) ?? true));
}

/** After a rollback, drops the images of other repositories that the waiting workloads no longer use. */
function withoutLeftBehind(cleared: readonly string[], observed: Observed): readonly string[] {
  if (!hasRolledBack(observed.plan, contentOf(observed.record))) return cleared;
  const used = observed.waiters?.map(templateOf).flatMap(imagesOf) ?? [];
  const isLeft = (image: string): boolean =>
    used.some((one) => repositoryOf(one) === repositoryOf(image)) && !used.some((one) => isSameImage(one, image));
  return cleared.filter((one) => !isLeft(one));
}

/** A pod can spell a cleared image another way, such as with its digest. That entry is dropped with the image. */
function withoutUncleared(waiters: readonly string[], images: readonly string[], plan: ValidPlan): string[] {
  const repository = repositoryOf(plan.image);
  return waiters.filter((one) => repositoryOf(one) !== repository || images.some((image) => isSameImage(one, image)));
}
