import { sameJson } from "../../formats/json.ts";
import { ignoring } from "../../kube/errors.ts";
import { keyOf, type ObjectRef } from "../../kube/objects.ts";
import { type Controller, defineController, related } from "../../runtime/controller.ts";
import { done, type Outcome } from "../../runtime/outcome.ts";
import { replaceStatus } from "../../runtime/status.ts";
import { stopAgent } from "./adoption.ts";
import { Cluster } from "./cluster.ts";
import { clusterLabel, Redkey } from "./kind.ts";
import type { RedkeyMetrics } from "./metrics/metrics.ts";
import { redkeyOutlook } from "./outlook.ts";
import { activeOf, isInMaintenance } from "./queue.ts";
import { RevisionList } from "./revisions.ts";
import { redkeyStatusOf } from "./status.ts";
import { Budgets, ConfigMaps, Pods, Revisions, Robins, Secrets, Services, StatefulSets } from "./watched.ts";

export function redkeyController(
  clusters: Map<string, Cluster>,
  defaultImage: string,
  metrics: RedkeyMetrics,
): Controller {
  let isOpenShift: boolean | undefined;
  const forget = (ref: ObjectRef): void => {
    clusters.get(keyOf(ref))?.close();
    clusters.delete(keyOf(ref));
    metrics.forget(ref);
  };
  return defineController({
    name: "redkey",
    for: Redkey,
    owns: [Revisions, StatefulSets, Services, ConfigMaps, Secrets, Budgets, Robins],
    watches: [
      related(Pods, ({ metadata: { namespace, labels } }) => [{ namespace, name: labels?.[clusterLabel] ?? "" }]),
    ],
    // A cluster that cannot be reached holds a worker only for the time of a connect, and there are many workers.
    concurrency: 32,
    backoff: { minMs: 20, maxMs: 10_000 },
    outlook: redkeyOutlook,
    forget,
    async reconcile(redkey, context): Promise<Outcome> {
      const { metadata, spec } = redkey;
      const key = keyOf(metadata);
      if (clusters.get(key)?.uid !== metadata.uid || metadata.deletionTimestamp !== undefined) forget(metadata);
      if (metadata.deletionTimestamp !== undefined || spec === undefined) return done();
      const cluster = clusters.get(key) ?? new Cluster(redkey, context, metrics);
      clusters.set(key, cluster);
      const revisions = new RevisionList(redkey, context, metrics);
      const isHeld = spec.paused === true || isInMaintenance(revisions.all);
      if (!(await stopAgent(cluster.owned(redkey, context), context, isHeld))) return done();
      await revisions.settle(spec);

      const active = activeOf(revisions.all);
      let delayMs = Number.POSITIVE_INFINITY;
      if (active !== undefined) {
        isOpenShift ??= (await context.client.discovery.versionsOf("security.openshift.io")).length > 0;
        const work = cluster[isHeld ? "measure" : "work"](
          redkey,
          active,
          revisions,
          { defaultImage, isOpenShift },
          context,
        );
        delayMs = await metrics.inStage(active.spec.primaries === 0 ? "scale_to_zero" : "reconcile_cluster", work);
      }
      const status = redkeyStatusOf(redkey, revisions.all, Date.now());
      metrics.observe(metadata, status, activeOf(revisions.all), Date.now());
      if (!sameJson(status, redkey.status))
        await metrics.inStage("aggregate_status", replaceStatus(context.client, redkey, status).catch(ignoring(404)));
      return done(Number.isFinite(delayMs) ? delayMs : undefined);
    },
  });
}
