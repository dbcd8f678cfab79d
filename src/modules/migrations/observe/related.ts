/** Reads the other objects that a decision needs: awaited workloads, twins, waiters and pods. */
import { type Job, Pod } from "../../../kube/objects/kinds.ts";
import { referenceProblem } from "../api/annotations/wait-for.ts";
import { contentOf, type MigrationRecord } from "../api/stored.ts";
import { childNames, podQuery } from "../api/workload.ts";
import { hasRolledBack, isCleared, pendingAfterRun } from "../history/record.ts";
import type { ValidPlan } from "../job/plan.ts";
import { findAwaitedBy, findWaiters } from "./awaited.ts";
import type { ObjectReader } from "./object-reader.ts";
import type { Observed } from "./observe.ts";
import { awaitedPods } from "./watched.ts";

/** The identities whose Jobs in other workloads must end before this workload starts its own. */
export function twinIdsOf({ record, state }: Observed, plan: ValidPlan): string[] {
  return [...new Set([plan.identity.id, contentOf(record)?.id ?? [], contentOf(state)?.twinIds ?? []].flat())];
}

/** Adds what the decision on `observed` depends on beside its own objects. `jobsOf` finds the Jobs of some identities. */
export async function withRelated(
  observed: Observed,
  reader: ObjectReader,
  jobsOf: (ids: readonly string[]) => Promise<readonly Job[] | undefined>,
): Promise<Observed> {
  const { workload, plan, job } = observed;
  if (plan.is === "off") return observed;
  const record = contentOf(observed.record);
  const isMigrated = plan.is === "valid" && isCleared(plan, record);
  const needsAfter = pendingAfterRun(plan, record) !== undefined;
  const needsJob = plan.is === "valid" && job === undefined && (!isMigrated || needsAfter);
  const [awaited, jobs, appPods, waiters, allPods] = await Promise.all([
    findAwaitedBy(workload, plan.is === "valid" ? plan.options.waitFor : [], reader),
    needsJob ? jobsOf(twinIdsOf(observed, plan)) : undefined,
    !isMigrated && workload.status?.replicas ? reader.list({ ...Pod, ...podQuery(workload) }) : undefined,
    needsAfter || hasClearedLaterRelease(observed, record) ? findWaiters(workload, reader) : undefined,
    needsAfter ? reader.list({ ...Pod, namespace: workload.metadata.namespace, trim: awaitedPods }) : undefined,
  ]);
  const twins = jobs?.filter(({ metadata }) => metadata.name !== childNames(workload).job);
  // A bad name in `migration-wait-for` does not block a migrated workload, but it would block the next release.
  const problems = isMigrated ? awaited.flatMap((one) => referenceProblem(one) ?? []) : [];
  const advice = problems.map(({ message }) => `the next migration will not start. ${message}`);
  return { ...observed, awaited, twins, appPods, waiters, allPods, advice: [...observed.advice, ...advice] };
}

/** Whether the cleared lists may still hold images of a release that the workload has rolled back from. */
function hasClearedLaterRelease({ plan, state }: Observed, record: MigrationRecord | undefined): boolean {
  const { clearedImages = [], clearedWaiters = [] } = contentOf(state) ?? {};
  if (plan.is !== "valid" || !isCleared(plan, record)) return false;
  return clearedImages.slice(0, -1).includes(plan.image) || (clearedWaiters.length > 0 && hasRolledBack(plan, record));
}
