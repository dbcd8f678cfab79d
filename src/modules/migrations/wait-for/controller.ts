/** Keeps the conditions of workloads that have no migration and wait for another's. The gate holds their pods. */

import type { DaemonSet } from "../../../kube/objects/kinds.ts";
import { keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import type { Cache, Watched } from "../../../runtime/controller/cache.ts";
import {
  type Controller,
  defineController,
  type ReconcileContext,
  type Relation,
  related,
} from "../../../runtime/controller/controller.ts";
import { done, type ReconcileResult } from "../../../runtime/queue/result.ts";
import { findCondition } from "../../../runtime/status/conditions.ts";
import type { Health } from "../../../runtime/status/health.ts";
import { intendsToWait } from "../api/annotations/opt-in-mistakes.ts";
import { awaitedBy, awaitedKey, byAwaited, type Waiter } from "../api/annotations/wait-for.ts";
import { backoff, type Settings } from "../api/settings.ts";
import type { Workload } from "../api/workload.ts";
import { findAwaitedBy } from "../observe/awaited.ts";
import { cachedReader } from "../observe/object-reader.ts";
import { cachedHeldPods, heldPodRelation, parentsOf } from "../observe/read.ts";
import { DaemonSets, Deployments, MigrationConfigMaps, StatefulSets } from "../observe/watched.ts";
import { writeConditions } from "../status/conditions.ts";
import { waiterHealth } from "../status/health.ts";
import { saveRunningWaiter } from "./cleared-waiters.ts";
import { hasAvailablePod, waiterReport, waiterStillHeld } from "./report.ts";

/** Reconciles the objects of `kind` when a workload that they wait for changes, or its record or state does. */
export function awaitedRelations(kind: Watched<Waiter>): Relation[] {
  return [Deployments, StatefulSets].flatMap((awaited) => {
    const waiting = ({ namespace, name }: ObjectRef, cache: Cache): ObjectRef[] =>
      cache
        .byIndex(kind, byAwaited, awaitedKey(namespace, { kind: awaited.kind, name }))
        .map(({ metadata }) => metadata);
    return [
      related(awaited, ({ metadata }, cache) => waiting(metadata, cache)),
      related(MigrationConfigMaps, ({ metadata }, cache) =>
        parentsOf(awaited, keyOf(metadata), cache).flatMap((parent) => waiting(parent, cache)),
      ),
    ];
  });
}

export async function reconcileWaiter(
  waiter: Workload | DaemonSet,
  { gate }: Settings,
  context: ReconcileContext,
  healthByKey: Map<string, Health>,
): Promise<ReconcileResult> {
  const { cache, client, recordEvent } = context;
  const { metadata, spec } = waiter;
  if (!intendsToWait(waiter) || metadata.deletionTimestamp !== undefined) {
    healthByKey.delete(keyOf(metadata));
    await writeConditions(client, waiter, undefined);
    return done();
  }
  const awaited = await findAwaitedBy(waiter, awaitedBy(spec.template), cachedReader(context));
  const nowMs = Date.now();
  const waited = waiterReport(waiter, awaited, gate, nowMs);
  const stillHeld = waiterStillHeld(waiter, waited.report, cachedHeldPods(waiter, cache), nowMs);
  const report = stillHeld?.report.phase === "Blocked" ? stillHeld.report : waited.report;
  healthByKey.set(keyOf(metadata), waiterHealth(stillHeld?.report ?? report));
  const { phase, reason, message } = report;
  if (phase === "Blocked" && findCondition(waiter, "Migrated")?.status !== "False")
    recordEvent({ type: "Warning", reason, message, once: `generation ${metadata.generation}` });
  await writeConditions(client, waiter, report);
  if (phase === "Succeeded" && hasAvailablePod(waiter)) await saveRunningWaiter(client, waiter, awaited);
  return done((stillHeld ?? waited).requeueAfterMs);
}

export function daemonSetController(settings: Settings): Controller {
  const healthByKey = new Map<string, Health>();
  return defineController({
    name: "migration-daemonset",
    for: DaemonSets,
    watches: [...awaitedRelations(DaemonSets), heldPodRelation(DaemonSets)],
    backoff,
    reconcile: (daemonSet, context) => reconcileWaiter(daemonSet, settings, context, healthByKey),
    health: ({ metadata }) => healthByKey.get(keyOf(metadata)),
    forget: (ref) => healthByKey.delete(keyOf(ref)),
  });
}
