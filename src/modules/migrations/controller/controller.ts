import type { Job, Pod } from "../../../kube/objects/kinds.ts";
import { keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import type { Cache, Watched } from "../../../runtime/controller/cache.ts";
import {
  type Controller,
  defineController,
  type ReconcileContext,
  related,
} from "../../../runtime/controller/controller.ts";
import type { ReconcileResult } from "../../../runtime/queue/result.ts";
import type { Health } from "../../../runtime/status/health.ts";
import { backoff } from "../act/refused-write-tracker.ts";
import { profileOf, type Workload } from "../api/workload.ts";
import type { Settings } from "../job/plan.ts";
import { byJob, byNamespaceIfBehind, heldPodRelation, parentsOf } from "../observe/read.ts";
import { OurConfigMaps, OurJobPods, OurJobs } from "../observe/watched.ts";
import { awaitedRelations, reconcileWaiter } from "../wait-for/controller.ts";
import { PodEndings } from "./ended-pods.ts";
import { type Dependencies, jobKeyOf, type Memory, Reconciliation } from "./reconcile.ts";

export function migrationController(
  name: string,
  kind: Watched<Workload>,
  settings: Settings,
  shared: Pick<Dependencies, "turns" | "uncached" | "events" | "burst">,
): Controller {
  const parents = (keys: readonly string[], cache: Cache): ObjectRef[] =>
    keys.flatMap((key) => parentsOf(kind, key, cache));
  const twins = ({ metadata }: Job, cache: Cache): ObjectRef[] =>
    parents(
      cache.byIndex(OurConfigMaps, byNamespaceIfBehind, metadata.namespace ?? "").map((state) => keyOf(state.metadata)),
      cache,
    );
  const [healthByKey, memories, endings] = [new Map<string, Health>(), new Map<string, Memory>(), new PodEndings()];
  const dependencies = { ...shared, settings, endings, healthByKey, memories };
  return defineController({
    name,
    for: kind,
    watches: [
      related(OurJobs, (job, cache) => [...parents([keyOf(job.metadata)], cache), ...twins(job, cache)]),
      related(OurConfigMaps, ({ metadata }, cache) => parents([keyOf(metadata)], cache)),
      related(OurJobPods, (pod: Pod, cache) => {
        const workloads = parents(byJob(pod), cache);
        if (workloads.length > 0) endings.note(pod);
        return workloads;
      }),
      ...awaitedRelations(kind),
      heldPodRelation(kind),
    ],
    concurrency: 16,
    backoff,
    async reconcile(workload: Workload, context: ReconcileContext): Promise<ReconcileResult> {
      const outcome = await new Reconciliation(workload, context, dependencies).run();
      return profileOf(workload) === undefined ? reconcileWaiter(workload, settings, context, healthByKey) : outcome;
    },
    health: ({ metadata }) => healthByKey.get(keyOf(metadata)),
    forget: (ref) => {
      healthByKey.delete(keyOf(ref));
      memories.delete(keyOf(ref));
      endings.forget(jobKeyOf({ kind: kind.kind, metadata: ref }));
    },
  });
}
