/** The controller of Deployments or of StatefulSets: what it watches, and what it remembers between reconciles. */
import type { Job, Pod } from "../../../kube/objects/kinds.ts";
import { type KubeObject, keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import type { Cache, Watched } from "../../../runtime/controller/cache.ts";
import { type Controller, defineController, related } from "../../../runtime/controller/controller.ts";
import type { ReconcileResult } from "../../../runtime/queue/result.ts";
import type { Health } from "../../../runtime/status/health.ts";
import { backoff, type Settings } from "../api/settings.ts";
import { childRefs, profileOf, type Workload } from "../api/workload.ts";
import { byJob, byNamespaceIfHasTwins, heldPodRelation, parentsOf } from "../observe/read.ts";
import { MigrationConfigMaps, MigrationJobs, MigrationPods } from "../observe/watched.ts";
import { awaitedRelations, reconcileWaiter } from "../wait-for/controller.ts";
import { EndedPods } from "./ended-pods.ts";
import { type Dependencies, Reconciliation, type WorkloadMemory } from "./reconcile.ts";

export function migrationController(
  name: string,
  kind: Watched<Workload>,
  settings: Settings,
  shared: Pick<Dependencies, "locks" | "uncached" | "events" | "burst">,
): Controller {
  const parents = ({ metadata }: KubeObject, cache: Cache): ObjectRef[] => parentsOf(kind, keyOf(metadata), cache);
  const twins = ({ metadata }: Job, cache: Cache): ObjectRef[] =>
    cache
      .byIndex(MigrationConfigMaps, byNamespaceIfHasTwins, metadata.namespace ?? "")
      .flatMap((state) => parents(state, cache));
  const healthByKey = new Map<string, Health>();
  const memories = new Map<string, WorkloadMemory>();
  const endedPods = new EndedPods();
  const dependencies = { ...shared, settings, endedPods, healthByKey, memories };
  return defineController({
    name,
    for: kind,
    watches: [
      related(MigrationJobs, (job, cache) => [...parents(job, cache), ...twins(job, cache)]),
      related(MigrationConfigMaps, parents),
      related(MigrationPods, (pod: Pod, cache) => {
        const workloads = byJob(pod).flatMap((key) => parentsOf(kind, key, cache));
        if (workloads.length > 0) endedPods.note(pod);
        return workloads;
      }),
      ...awaitedRelations(kind),
      heldPodRelation(kind),
    ],
    concurrency: 16,
    backoff,
    async reconcile(workload, context): Promise<ReconcileResult> {
      const outcome = await new Reconciliation(workload, context, dependencies).run();
      return profileOf(workload) === undefined ? reconcileWaiter(workload, settings, context, healthByKey) : outcome;
    },
    health: ({ metadata }) => healthByKey.get(keyOf(metadata)),
    forget: (ref) => {
      healthByKey.delete(keyOf(ref));
      memories.delete(keyOf(ref));
      endedPods.forget(keyOf(childRefs({ kind: kind.kind, metadata: ref }).job));
    },
  });
}
