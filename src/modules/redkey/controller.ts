import { sameJson } from "../../formats/json.ts";
import { ignoring } from "../../kube/errors.ts";
import { keyOf, type ObjectRef } from "../../kube/objects.ts";
import { type Controller, defineController, related } from "../../runtime/controller.ts";
import { done, type Outcome } from "../../runtime/outcome.ts";
import { replaceStatus } from "../../runtime/status.ts";
import { Cluster } from "./cluster.ts";
import { clusterLabel, Redkey } from "./kind.ts";
import { activeOf, isInMaintenance } from "./queue.ts";
import { RevisionList } from "./revisions.ts";
import { redkeyStatusOf } from "./status.ts";
import { Budgets, ConfigMaps, Pods, Revisions, Secrets, Services, StatefulSets } from "./watched.ts";

export function redkeyController(clusters: Map<string, Cluster>, defaultImage: string): Controller {
  let isOpenShift: boolean | undefined;
  const forget = (ref: ObjectRef): void => {
    clusters.get(keyOf(ref))?.close();
    clusters.delete(keyOf(ref));
  };
  return defineController({
    name: "redkey",
    for: Redkey,
    owns: [Revisions, StatefulSets, Services, ConfigMaps, Secrets, Budgets],
    watches: [
      related(Pods, ({ metadata: { namespace, labels } }) => [{ namespace, name: labels?.[clusterLabel] ?? "" }]),
    ],
    // A cluster that cannot be reached holds a worker only for the time of a connect, and there are many workers.
    concurrency: 32,
    backoff: { minMs: 20, maxMs: 10_000 },
    forget,
    async reconcile(redkey, context): Promise<Outcome> {
      const { metadata, spec } = redkey;
      const key = keyOf(metadata);
      if (clusters.get(key)?.uid !== metadata.uid || metadata.deletionTimestamp !== undefined) forget(metadata);
      if (metadata.deletionTimestamp !== undefined || spec === undefined) return done();
      const revisions = new RevisionList(redkey, context);
      await revisions.settle(spec);

      const active = activeOf(revisions.all);
      let delayMs = Number.POSITIVE_INFINITY;
      if (active !== undefined && !spec.paused && !isInMaintenance(revisions.all)) {
        isOpenShift ??= (await context.client.discovery.versionsOf("security.openshift.io")).length > 0;
        const cluster = clusters.get(key) ?? new Cluster(redkey, context);
        clusters.set(key, cluster);
        delayMs = await cluster.work(redkey, active, revisions, { defaultImage, isOpenShift }, context);
      }
      const status = redkeyStatusOf(redkey, revisions.all, Date.now());
      if (!sameJson(status, redkey.status)) await replaceStatus(context.client, redkey, status).catch(ignoring(404));
      return done(Number.isFinite(delayMs) ? delayMs : undefined);
    },
  });
}
