import { ignoring } from "../../../kube/errors.ts";
import { Pod } from "../../../kube/kinds.ts";
import { controllerOf, type KubeObject, type ObjectRef } from "../../../kube/objects.ts";
import type { Cache, Watched } from "../../../runtime/cache.ts";
import { type Context, type Controller, defineController, related } from "../../../runtime/controller.ts";
import { done, type Outcome } from "../../../runtime/outcome.ts";
import { cachedLineage, lineageReads, liveLineage } from "./lineage.ts";
import { gateName, isHeld } from "./marks.ts";
import { verdictOn } from "./verdict.ts";

/** Every held pod is among these, with or without the label, and a pod leaves the cache once it has a node. */
const UnscheduledPods: Watched<Pod> = { ...Pod, fieldSelector: "spec.nodeName=" };

const heldByNamespace = (pod: Pod): string[] => (isHeld(pod) ? [pod.metadata.namespace ?? ""] : []);

/** Lets held pods go. */
export function releaseController(): Controller {
  // Held pods are few, and looking at one costs no request, so any change near them has them all looked at.
  const heldNearby = ({ metadata }: KubeObject, cache: Cache): ObjectRef[] =>
    cache.byIndex(UnscheduledPods, heldByNamespace, metadata.namespace ?? "").map((pod) => pod.metadata);
  return defineController({
    name: "migration-gate",
    for: UnscheduledPods,
    watches: lineageReads.map((watched) => related(watched, heldNearby)),
    concurrency: 16,
    backoff: { minMs: 50, maxMs: 30_000 },
    reconcile,
  });
}

async function reconcile(pod: Pod, { cache, client, log }: Context): Promise<Outcome> {
  const { namespace, uid, resourceVersion, deletionTimestamp } = pod.metadata;
  if (!isHeld(pod) || deletionTimestamp !== undefined) return done();
  const owner = controllerOf(pod);
  const tentative = verdictOn(pod, cachedLineage(owner, namespace, cache));
  // A cache that is behind can make a pod look unmanaged or abandoned, but never cleared.
  const isSure = tentative === "hold" || tentative === "cleared";
  const verdict = isSure ? tentative : verdictOn(pod, await liveLineage(owner, namespace, client));
  switch (verdict) {
    case "hold":
      return done();
    case "replace":
      await client.delete(Pod, pod.metadata, { preconditions: { uid, resourceVersion } });
      log.info("deleted a held pod of an abandoned revision");
      return done();
    case "cleared":
    case "unmanaged": {
      // The UID keeps this off a successor of the same name. Other gates stay.
      const patch = { metadata: { uid }, spec: { schedulingGates: [{ name: gateName, $patch: "delete" }] } };
      await client.patch(Pod, pod.metadata, "strategic", patch).catch(ignoring(404));
      log.debug({ verdict }, "pod released");
      return done();
    }
  }
}
