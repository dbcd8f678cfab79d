import { Pod } from "../../../kube/objects/kinds.ts";
import { controllerOf, type KubeObject, type ObjectRef } from "../../../kube/objects/object.ts";
import type { Cache } from "../../../runtime/controller/cache.ts";
import {
  type Controller,
  defineController,
  type ReconcileContext,
  related,
} from "../../../runtime/controller/controller.ts";
import { done, type ReconcileResult } from "../../../runtime/queue/result.ts";
import { redactApiError } from "../act/refused-write-tracker.ts";
import { removeGate } from "../act/remove-gate.ts";
import { cachedReader } from "../observe/object-reader.ts";
import { byNamespace } from "../observe/read.ts";
import { HeldPods } from "../observe/watched.ts";
import { ownerChainKinds, ownerChainOf } from "./owner-chain.ts";
import { decideOnPod, isAbandoned } from "./verdict.ts";
import { admitWaiter } from "./waiting-pods.ts";

/** Removes the gate from held pods that may start. */
export function releaseController(): Controller {
  // Held pods are few and checking one costs no request, so any change in their namespace requeues them all.
  const heldInNamespace = ({ metadata }: KubeObject, cache: Cache): ObjectRef[] =>
    cache.byIndex(HeldPods, byNamespace, metadata.namespace ?? "").map((pod) => pod.metadata);
  return defineController({
    name: "migration-gate",
    for: HeldPods,
    watches: ownerChainKinds.map((watched) => related(watched, heldInNamespace)),
    concurrency: 16,
    backoff: { minMs: 50, maxMs: 30_000 },
    reconcile,
  });
}

async function reconcile(pod: Pod, context: ReconcileContext): Promise<ReconcileResult> {
  const { cache, client, log } = context;
  const { namespace, uid, resourceVersion, deletionTimestamp } = pod.metadata;
  if (deletionTimestamp !== undefined) return done();
  const owner = controllerOf(pod);
  let ownerChain = await ownerChainOf(owner, namespace, cachedReader(context));
  // A cache that is behind can make a pod look unmanaged or abandoned, but never cleared.
  if (decideOnPod(pod, ownerChain) === "unmanaged" || isAbandoned(pod, ownerChain))
    ownerChain = await ownerChainOf(owner, namespace, client);

  const verdict = decideOnPod(pod, ownerChain);
  const held = (): Pod[] => cache.byIndex(HeldPods, byNamespace, namespace ?? "");
  const stays = verdict === "waits" ? await admitWaiter(pod, held(), context) : verdict === "hold" ? done() : undefined;
  if (stays === undefined) {
    await removeGate(client, pod).catch((error: unknown) => {
      throw redactApiError(error, [pod.spec]);
    });
    log.debug({ verdict }, "pod released");
  } else if (isAbandoned(pod, ownerChain)) {
    await client.delete(Pod, pod.metadata, { preconditions: { uid, resourceVersion } });
    log.info("deleted a held pod of an abandoned revision");
  }
  return stays ?? done();
}
