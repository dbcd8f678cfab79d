/** Whether the workloads that `migration-wait-for` names are ready for a pod, or for a Job. */

import type { PodTemplate } from "../../../kube/objects/kinds.ts";
import { type AwaitedWorkload, referenceProblem, type Wait } from "../api/annotations/wait-for.ts";
import { reportedRefusal } from "../api/conditions.ts";
import { versionOf } from "../api/identity.ts";
import { imagesFrom, imagesOf, isSameImage, repositoryOf, withoutInitContainers } from "../api/images.ts";
import { isStuck } from "../api/report.ts";
import { isAvailable, isServing } from "../api/rollout.ts";
import { placeholderSettings } from "../api/settings.ts";
import { contentOf, type MigrationRecord, type MigrationState, readRecord, readState } from "../api/stored.ts";
import { profileOf, refText, type Workload } from "../api/workload.ts";
import { ownOrEarlier } from "../history/inheritance.ts";
import { isCleared } from "../history/record.ts";
import { type Plan, planFor, type ValidPlan } from "../job/plan.ts";

interface AwaitedState {
  readonly title: string;
  readonly workload: Workload;
  readonly plan: Plan;
  readonly image: string;
  readonly record: MigrationRecord | undefined;
  readonly retired: readonly string[] | undefined;
  readonly state: MigrationState | undefined;
}

/** How long the rest of a release may take to be applied. */
export const releaseTimeoutMs = 600_000;

/** The stored state of an awaited workload, if it has a migration. */
export function migrationStateOf({ workload, state }: AwaitedWorkload): MigrationState | undefined {
  return workload && profileOf(workload) && contentOf(readState(state, workload));
}

/** Whether the awaited workload's state lists all these keys, so that a pod with them has been released before. */
export function wasReleased(clearanceKeys: readonly string[], awaited: AwaitedWorkload): boolean {
  if (awaited.workload === undefined || profileOf(awaited.workload) === undefined) return false;
  const { clearedImages = [], clearedWaiters = [] } = migrationStateOf(awaited) ?? {};
  return clearanceKeys.every((one) => clearedImages.includes(one) || clearedWaiters.includes(one));
}

/** What is known of a waiting pod, or of the pods of a template. */
export interface WaitingPod {
  readonly template: PodTemplate;
  /** Whether the gate has released such a pod before. Its replacements then start, whatever later releases do. */
  isKnown(awaited: AwaitedWorkload): boolean;
  /** Since when it has been held. Absent if it is not held. */
  readonly heldSinceMs?: number;
}

/** What a waiting pod waits for, if anything. */
export function podWait(
  { template, isKnown, heldSinceMs }: WaitingPod,
  all: readonly AwaitedWorkload[],
): Wait | undefined {
  return worstWait(
    all.filter((awaited) => !isKnown(awaited)),
    (target) => {
      const isOff = target.plan.is === "off";
      const own = imagesFrom(repositoryOf(target.image), isOff ? withoutInitContainers(template) : template);
      const { clearedImages = [], clearedWaiters = [], id, returnedAt } = target.state ?? {};
      const uncleared = own.filter((image) => isOff || !clearedImages.some((cleared) => isSameImage(image, cleared)));
      const isCurrent = (image: string): boolean => isSameImage(image, target.image);
      const other = uncleared.find((image) => !isCurrent(image));
      if (other !== undefined) return releaseWait(target, other);
      // A database with one replica down must not keep its clients' pods from being replaced.
      if (isOff) return own.length === 0 && isServing(target.workload) ? undefined : availabilityWait(target);
      if (own.length > 0) {
        const isEarlierRelease = !own.some(isCurrent);
        return isEarlierRelease || (uncleared.length === 0 && isMigrated(target)) ? undefined : migrationWait(target);
      }
      if (target.plan.is !== "valid" || id !== target.plan.identity.id || !isMigrated(target))
        return migrationWait(target);
      // A new image from another repository that was held during a reverted release belongs to that release.
      const isNewCode = imagesOf(template).some((image) => !clearedWaiters.includes(image));
      if (!isNewCode || !((heldSinceMs ?? Infinity) < Date.parse(returnedAt ?? ""))) return undefined;
      const message = `${target.title} went back to ${versionOf(target.image)} while these pods were waiting for its migration`;
      return { reason: "ReleaseWithdrawn", message, blockAfterMs: releaseTimeoutMs };
    },
  );
}

/** What a migration's Job waits for, if anything. */
export function jobWait(
  plan: ValidPlan,
  record: MigrationRecord | undefined,
  all: readonly AwaitedWorkload[],
): Wait | undefined {
  return worstWait(all, (target) => {
    if (target.plan.is === "off") return availabilityWait(target);
    // The two workloads had the same image last time, and this one's new image has been applied first.
    const isAhead =
      repositoryOf(target.image) === repositoryOf(plan.image) &&
      !isSameImage(target.image, plan.image) &&
      versionOf(target.image) === record?.version;
    if (isAhead) return releaseWait(target, plan.image);
    return isMigrated(target) ? undefined : migrationWait(target);
  });
}

/** A wait if this image is older than an after-command that one of the awaited workloads has run. */
export function rollbackWait(image: string, all: readonly AwaitedWorkload[]): Wait | undefined {
  const hasRetired = (target: AwaitedState): boolean =>
    repositoryOf(target.image) === repositoryOf(image) && target.retired?.includes(versionOf(image)) === true;
  const target = all.flatMap((one) => (one.workload ? [awaitedStateOf(one, one.workload)] : [])).find(hasRetired);
  return target && releaseWait(target, image);
}

function worstWait(
  all: readonly AwaitedWorkload[],
  waitFor: (target: AwaitedState) => Wait | undefined,
): Wait | undefined {
  const waits = all.flatMap(
    (one) => referenceProblem(one) ?? (one.workload && waitFor(awaitedStateOf(one, one.workload))) ?? [],
  );
  const soonestMs = Math.min(...waits.map(({ blockAfterMs }) => blockAfterMs));
  return waits.find(({ blockAfterMs }) => blockAfterMs === soonestMs);
}

function awaitedStateOf({ ref, record, state }: AwaitedWorkload, workload: Workload): AwaitedState {
  const plan = planFor(workload, placeholderSettings);
  const storedMap = readRecord(record, workload);
  return {
    title: refText(ref),
    workload,
    plan,
    image: plan.is === "valid" ? plan.image : (workload.spec.template.spec.containers[0]?.image ?? ""),
    record: contentOf(storedMap),
    retired: ownOrEarlier(storedMap)?.retired,
    state: contentOf(readState(state, workload)),
  };
}

function isMigrated({ plan, record, state }: AwaitedState): boolean {
  if (plan.is !== "valid") return false;
  const last = state?.history.findLast(({ outcome }) => outcome === "Released" || outcome === "Succeeded");
  return isCleared(plan, record) || (last?.outcome === "Released" && last.id === plan.identity.id);
}

function availabilityWait({ title, workload }: AwaitedState): Wait | undefined {
  const message = `Waiting for ${title} to be available`;
  return isAvailable(workload) ? undefined : { reason: "AwaitingWorkload", message, blockAfterMs: releaseTimeoutMs };
}

function releaseWait({ title, image: theirs, retired }: AwaitedState, image: string): Wait {
  const version = versionOf(image);
  if (retired?.includes(version)) {
    const message = `${version} is older than an after-command of ${title} that has run, which may have removed what it needs`;
    return { reason: "RollbackHeld", message, blockAfterMs: 0 };
  }
  const message = `Waiting for ${title}, which has the image of ${versionOf(theirs)}, to be released as ${version}`;
  return { reason: "AwaitingRelease", message, blockAfterMs: releaseTimeoutMs };
}

function migrationWait({ title, workload, plan, image, state }: AwaitedState): Wait {
  const isCurrent = plan.is === "valid" && state?.id === plan.identity.id;
  const stuck = reportedRefusal(workload, state) ?? (isCurrent && isStuck(state) ? state : undefined);
  const cause = plan.is === "invalid" ? plan.problem : stuck?.message;
  if (cause !== undefined) {
    const message = `Waiting for ${title}, which is stuck: ${cause}`;
    return { reason: "AwaitedMigrationStuck", message, blockAfterMs: 0 };
  }
  const message = `Waiting for ${title} to migrate to ${versionOf(image)}`;
  return { reason: "AwaitingMigration", message, blockAfterMs: Infinity };
}
