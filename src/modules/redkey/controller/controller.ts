/** The Redkey controller. Each reconcile advances the queue of revisions, then reconciles the active revision. */
import { hasCode } from "../../../kube/errors.ts";
import { keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import {
  type Controller,
  defineController,
  type ReconcileContext,
  related,
} from "../../../runtime/controller/controller.ts";
import { done, type ReconcileResult } from "../../../runtime/queue/result.ts";
import { safeMessageOf } from "../../../runtime/status/write-errors.ts";
import { RevisionStore } from "../act/revision-store.ts";
import { stopRobin } from "../act/stop-robin.ts";
import { BlockedError } from "../api/blocked-error.ts";
import { Redkey } from "../api/kind.ts";
import { activeRevision, isInMaintenance } from "../api/revision.ts";
import { checkName } from "../decide/revision/preconditions.ts";
import type { OperatorEnvironment } from "../manifests/pod-template.ts";
import type { RedkeyMetrics } from "../metrics/metrics.ts";
import { objectKinds } from "../observe/objects.ts";
import {
  Backups,
  backedUpRedkeyOf,
  byNode,
  CordonedNodes,
  PersistentVolumeClaims,
  Pods,
  Revisions,
  Robins,
  redkeyOf,
} from "../observe/watched.ts";
import { redkeyHealth } from "../status/health.ts";
import { Reconciler } from "./reconciler.ts";

const maxBackOffMs = 10_000;

export function redkeyController(
  reconcilers: Map<string, Reconciler>,
  settings: Omit<OperatorEnvironment, "isOpenShift">,
  metrics: RedkeyMetrics,
): Controller {
  let isOpenShift: boolean | undefined;
  const runningTransfers = new Set<AbortController>();
  const forget = (ref: ObjectRef): void => {
    void reconcilers.get(keyOf(ref))?.closeAfterDeletion();
    reconcilers.delete(keyOf(ref));
    metrics.forget(ref);
  };
  /** Resolves to the delay before the next reconcile, in milliseconds. */
  const work = async (store: RevisionStore, context: ReconcileContext): Promise<number> => {
    const { metadata, spec } = store.redkey;
    const isPaused = spec?.paused === true || isInMaintenance(store.revisions);
    // While Robin runs, the Redkey and its status still belong to Redkey Operator.
    if (!(await stopRobin(store.redkey, context, isPaused))) return Number.POSITIVE_INFINITY;
    if (store.revisions.length === 0) checkName(metadata.name);
    const rejection = await store.advanceQueue();
    const delayMs = await reconcileActive(store, isPaused, context);
    await store.writeStatus(rejection);
    return rejection === undefined ? delayMs : Math.min(delayMs, maxBackOffMs);
  };
  const reconcileActive = async (
    store: RevisionStore,
    isPaused: boolean,
    context: ReconcileContext,
  ): Promise<number> => {
    const { redkey, revisions } = store;
    const active = activeRevision(revisions);
    if (active === undefined) return Number.POSITIVE_INFINITY;
    const reconciler =
      reconcilers.get(keyOf(redkey.metadata)) ?? new Reconciler(redkey, context, metrics, runningTransfers);
    reconcilers.set(keyOf(redkey.metadata), reconciler);
    isOpenShift ??= (await context.client.discovery.versionsOf("security.openshift.io")).length > 0;
    const subject = { redkey, revisions, active, isPaused, environment: { ...settings, isOpenShift } };
    const stage = active.spec.primaries === 0 ? "scale_to_zero" : "reconcile_cluster";
    return metrics.inStage(stage, reconciler.reconcile(subject, store, context));
  };
  return defineController({
    name: "redkey",
    for: Redkey,
    owns: [Revisions, Robins, ...new Set(Object.values(objectKinds).map(({ kind }) => kind))],
    watches: [
      related(Pods, (pod) => [redkeyOf(pod)]),
      related(PersistentVolumeClaims, (pvc) => [redkeyOf(pvc)]),
      related(Backups, (backup) => [backedUpRedkeyOf(backup)]),
      related(CordonedNodes, ({ metadata }, cache) => cache.byIndex(Pods, byNode, metadata.name).map(redkeyOf)),
    ],
    // High, because each unreachable cluster blocks a worker until its connections time out.
    concurrency: 32,
    backoff: { minMs: 20, maxMs: maxBackOffMs },
    health: redkeyHealth,
    forget,
    async reconcile(redkey, context): Promise<ReconcileResult> {
      const { metadata, spec } = redkey;
      const { uid = metadata.uid } = reconcilers.get(keyOf(metadata)) ?? {};
      if (uid !== metadata.uid || metadata.deletionTimestamp !== undefined) forget(metadata);
      if (metadata.deletionTimestamp !== undefined || spec === undefined) return done();
      const store = new RevisionStore(redkey, context, metrics);
      try {
        const delayMs = await work(store, context);
        return done(Number.isFinite(delayMs) ? delayMs : undefined);
      } catch (error) {
        if (hasCode(error, 409)) throw error;
        const reason = error instanceof BlockedError ? error.reason : "ReconcileFailed";
        // This write may fail too. The first error is the one to report.
        await store.writeStatus({ reason, message: safeMessageOf(error) }).catch(() => undefined);
        if (error instanceof BlockedError) return done();
        throw error;
      }
    },
  });
}
