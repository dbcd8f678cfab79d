/** Whether the workloads that `migration-wait-for` names are ready for a pod, or for a Job. */

import type { ConfigMap, PodTemplate } from "../../../kube/objects/kinds.ts";
import { reportedRefusal } from "../act/refused-write-tracker.ts";
import { versionOf } from "../api/identity.ts";
import { imagesFrom, imagesOf, isSameImage, repositoryOf, withoutInitContainers } from "../api/images.ts";
import { isStuck } from "../api/report.ts";
import { isAvailable, isServing } from "../api/rollout.ts";
import { contentOf, type MigrationRecord, type MigrationState, readRecord, readState } from "../api/stored.ts";
import { profileOf, refText, type Workload, type WorkloadRef } from "../api/workload.ts";
import { ownOrEarlier } from "../history/inheritance.ts";
import { isCleared } from "../history/record.ts";
import { type Plan, placeholderSettings, planFor, type ValidPlan } from "../job/plan.ts";

export interface Awaited {
  readonly ref: WorkloadRef;
  readonly workload: Workload | undefined;
  readonly record: ConfigMap | undefined;
  readonly state: ConfigMap | undefined;
  /** The workloads by which it waits, in the end, for the one that waits for it. */
  readonly cycle?: readonly string[];
}

export interface Wait {
  readonly reason: string;
  readonly message: string;
  /** After this long it needs a person. */
  readonly blockAfterMs: number;
}

interface AwaitedState {
  readonly title: string;
  readonly workload: Workload;
  readonly plan: Plan;
  readonly image: string;
  readonly record: MigrationRecord | undefined;
  readonly retired: readonly string[] | undefined;
  readonly state: MigrationState | undefined;
}

/** Objects that are applied together arrive in any order. */
const missingTimeoutMs = 15_000;
/** How long the rest of a release may take to be applied. */
export const releaseTimeoutMs = 600_000;

/** Whether a pod with these clearances has been let go before, by the state of the workload that it waits for. */
export function wasReleased(clearanceKeys: readonly string[], { workload, state }: Awaited): boolean {
  if (workload === undefined || profileOf(workload) === undefined) return false;
  const { clearedImages = [], clearedWaiters = [] } = contentOf(readState(state, workload)) ?? {};
  return clearanceKeys.every((one) => clearedImages.includes(one) || clearedWaiters.includes(one));
}

/** What is known of a waiting pod, or of the pods of a template. */
export interface WaitingPod {
  readonly template: PodTemplate;
  /** It has been let go before, and so keeps healing whatever becomes of later releases. */
  isKnown(awaited: Awaited): boolean;
  /** Absent unless it has been held since then. */
  readonly heldSinceMs?: number;
}

/** What a waiting pod waits for, if anything. */
export function podWait({ template, isKnown, heldSinceMs }: WaitingPod, all: readonly Awaited[]): Wait | undefined {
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
      // A database with one replica down must not keep its clients from healing.
      if (isOff) return own.length === 0 && isServing(target.workload) ? undefined : availabilityWait(target);
      if (own.length > 0) {
        const isEarlierRelease = !own.some(isCurrent);
        return isEarlierRelease || (uncleared.length === 0 && isMigrated(target)) ? undefined : migrationWait(target);
      }
      if (target.plan.is !== "valid" || id !== target.plan.identity.id || !isMigrated(target))
        return migrationWait(target);
      // Another repository's tag says nothing about its release, but this one came with a migration that was taken back.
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
  all: readonly Awaited[],
): Wait | undefined {
  return worstWait(all, (target) => {
    if (target.plan.is === "off") return availabilityWait(target);
    // The two were released together last time, and this one has been applied first.
    const isAhead =
      repositoryOf(target.image) === repositoryOf(plan.image) &&
      !isSameImage(target.image, plan.image) &&
      versionOf(target.image) === record?.version;
    if (isAhead) return releaseWait(target, plan.image);
    return isMigrated(target) ? undefined : migrationWait(target);
  });
}

/** Whether one of the workloads has run an after-command that this image of its repository is older than. */
export function rollbackWait(image: string, all: readonly Awaited[]): Wait | undefined {
  const hasRetired = (target: AwaitedState): boolean =>
    repositoryOf(target.image) === repositoryOf(image) && target.retired?.includes(versionOf(image)) === true;
  const target = all.flatMap((one) => (one.workload ? [awaitedStateOf(one, one.workload)] : [])).find(hasRetired);
  return target && releaseWait(target, image);
}

/** A name that is missing, or that leads back. */
export function referenceProblem({ ref, workload, cycle }: Awaited): Wait | undefined {
  if (workload === undefined || workload.metadata.deletionTimestamp !== undefined) {
    const message = `Waiting for ${refText(ref)}, which does not exist in this namespace`;
    return { reason: "AwaitedWorkloadMissing", message, blockAfterMs: missingTimeoutMs };
  }
  return (
    cycle && {
      reason: "WaitCycle",
      message: `These wait for each other in a cycle: ${cycle.join(", ")}`,
      blockAfterMs: 0,
    }
  );
}

function worstWait(all: readonly Awaited[], waitFor: (target: AwaitedState) => Wait | undefined): Wait | undefined {
  const waits = all.flatMap(
    (one) => referenceProblem(one) ?? (one.workload && waitFor(awaitedStateOf(one, one.workload))) ?? [],
  );
  return waits.reduce<Wait | undefined>(
    (worst, one) => (worst && worst.blockAfterMs <= one.blockAfterMs ? worst : one),
    undefined,
  );
}

function awaitedStateOf({ ref, record, state }: Awaited, workload: Workload): AwaitedState {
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
  if (isAvailable(workload)) return undefined;
  return {
    reason: "AwaitingWorkload",
    message: `Waiting for ${title} to be available`,
    blockAfterMs: releaseTimeoutMs,
  };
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
  if (cause !== undefined)
    return {
      reason: "AwaitedMigrationStuck",
      message: `Waiting for ${title}, which is stuck: ${cause}`,
      blockAfterMs: 0,
    };
  const message = `Waiting for ${title} to migrate to ${versionOf(image)}`;
  return { reason: "AwaitingMigration", message, blockAfterMs: Infinity };
}
