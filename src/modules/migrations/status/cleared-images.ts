/** The lists in a workload's state by which the pods that wait for it are let go. */

import { templateOf } from "../api/annotations/wait-for.ts";
import { versionOf } from "../api/identity.ts";
import { clearanceKeysOf, imagesOf, isSameImage, newestOfEach, repositoryOf, withVersion } from "../api/images.ts";
import { contentOf, type MigrationState, type Report } from "../api/stored.ts";
import { runningWaiters } from "../decide/after-command.ts";
import { isCleared } from "../history/record.ts";
import type { ValidPlan } from "../job/plan.ts";
import type { Observed } from "../observe/observe.ts";

type ClearedLists = Pick<MigrationState, "clearedImages" | "clearedWaiters">;

const maxImages = 20;
const maxOfEachWaiter = 5;
const maxWaiters = 200;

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
  if (!hasRolledBack(observed)) return cleared;
  const used = observed.waiters?.map(templateOf).flatMap(imagesOf) ?? [];
  const isLeft = (image: string): boolean =>
    used.some((one) => repositoryOf(one) === repositoryOf(image)) && !used.some((one) => isSameImage(one, image));
  return cleared.filter((one) => !isLeft(one));
}

function hasRolledBack({ plan, record: storedMap }: Observed): boolean {
  const record = contentOf(storedMap);
  return plan.is === "valid" && isCleared(plan, record) && record?.id !== plan.identity.id;
}

/** A pod can name a cleared image in another way, such as with its digest. That spelling goes with the image. */
function withoutUncleared(waiters: readonly string[], images: readonly string[], plan: ValidPlan): string[] {
  const repository = repositoryOf(plan.image);
  return waiters.filter((one) => repositoryOf(one) !== repository || images.some((image) => isSameImage(one, image)));
}

/** Whether the lists may hold something from a later release than the present one. */
export function hasClearedLaterRelease(observed: Observed): boolean {
  const { plan, record, state } = observed;
  const { clearedImages = [], clearedWaiters = [] } = contentOf(state) ?? {};
  if (plan.is !== "valid" || !isCleared(plan, contentOf(record))) return false;
  return clearedImages.slice(0, -1).includes(plan.image) || (clearedWaiters.length > 0 && hasRolledBack(observed));
}

/** `clearedWaiters` once a pod with these clearances has been let go. */
export function withWaiter(
  { clearedImages = [], clearedWaiters = [] }: ClearedLists,
  clearanceKeys: readonly string[],
): string[] {
  const added = clearanceKeys.filter((one) => !clearedImages.includes(one));
  const all = [...clearedWaiters.filter((one) => !added.includes(one)), ...added];
  return newestOfEach(all, maxOfEachWaiter).slice(-maxWaiters);
}

/** Whether no revision of this workload is listed, though there is room to list one without dropping another's. */
export function lacksWaiter({ clearedWaiters = [] }: ClearedLists, name: string): boolean {
  return clearedWaiters.length < maxWaiters * 0.9 && !clearedWaiters.some((one) => one.startsWith(`revision/${name}:`));
}
