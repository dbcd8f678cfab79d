/** The health of the workloads that wait for others, for `keelson status`. */

import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { CronJob, DaemonSet, Job, Pod } from "../../../kube/objects/kinds.ts";
import { controllerOf, type KubeObject, keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import type { Watched } from "../../../runtime/controller/cache.ts";
import type { ObjectHealth } from "../../../runtime/controller/health-source.ts";
import { findCondition } from "../../../runtime/status/conditions.ts";
import { intendsToWait } from "../api/annotations/opt-in-mistakes.ts";
import { awaitedBy, templateOf, type Waiter } from "../api/annotations/wait-for.ts";
import { isHeld } from "../api/gate.ts";
import type { Report } from "../api/report.ts";
import { contentOf, readState } from "../api/stored.ts";
import { refText, type Workload } from "../api/workload.ts";
import { ownerChainOf } from "../gate/owner-chain.ts";
import { jobCondition } from "../job/progress.ts";
import { findAwaitedBy } from "../observe/awaited.ts";
import type { ObjectGetter } from "../observe/object-reader.ts";
import { liveHeldPods } from "../observe/read.ts";
import { waiterHealth } from "../status/health.ts";
import { waiterReport, waiterStillHeld } from "../wait-for/report.ts";

export async function listWaitingKindHealth(
  client: Client,
  kind: Watched<Waiter>,
  namespace: string | undefined,
  nowMs: number,
): Promise<ObjectHealth[]> {
  const all = await client.list(kind, { ...kind, namespace });
  const waiting = all.filter(intendsToWait);
  const standsAlone = await Promise.all(waiting.map((one) => hasRowOfItsOwn(one, client)));
  return listWaiterHealth(
    client,
    waiting.filter((_, index) => standsAlone[index]),
    nowMs,
  );
}

async function hasRowOfItsOwn(waiter: Waiter, client: Client): Promise<boolean> {
  const owner = controllerOf(waiter);
  if (waiter.kind === Job.kind) {
    // A CronJob's row is about its next run, and so cannot show that an earlier one was withdrawn.
    const isShown = owner?.kind === CronJob.kind && findCondition(waiter, "Migrated")?.reason !== "ReleaseWithdrawn";
    return !isShown && !["Complete", "Failed"].some((type) => jobCondition(waiter as Job, type));
  }
  if (waiter.kind !== Pod.kind) return true;
  if (!isHeld(waiter as Pod) || owner?.kind === Job.kind || owner?.kind === DaemonSet.kind) return false;
  const ownerChain = await ownerChainOf(owner, waiter.metadata.namespace, client).catch(ignoring(403));
  return ownerChain === "none" || ownerChain === "orphan";
}

async function withStillHeld(client: Client, waiter: Waiter, report: Report, nowMs: number): Promise<Report> {
  if (waiter.apiVersion !== "apps/v1" || report.phase !== "Succeeded") return report;
  const workload = waiter as Workload | DaemonSet;
  return waiterStillHeld(workload, report, await liveHeldPods(workload, client), nowMs)?.report ?? report;
}

export function listWaiterHealth(
  client: Client,
  candidates: readonly Waiter[],
  nowMs: number,
): Promise<ObjectHealth[]> {
  const reader = memoizedGetter(client);
  const waiters = candidates.filter((one) => intendsToWait(one) && one.metadata.deletionTimestamp === undefined);
  return Promise.all(
    waiters.map(async (object) => {
      const refs = awaitedBy(templateOf(object));
      const awaited = await findAwaitedBy(object, refs, reader);
      const gate = awaited
        .map(({ state, workload }) => workload && contentOf(readState(state, workload))?.gate)
        .find(Boolean);
      const { report: waited } = waiterReport(object, awaited, gate, nowMs);
      const report = await withStillHeld(client, object, waited, nowMs);
      return { object, health: waiterHealth(report), waitsFor: refs.map(refText) };
    }),
  );
}

/** Reads each object once, since many workloads wait for the same few. */
function memoizedGetter(client: Client): ObjectGetter {
  const known = new Map<string, Promise<KubeObject | undefined>>();
  return {
    get<T extends KubeObject>(kind: Watched<T>, ref: ObjectRef): Promise<T | undefined> {
      const key = `${kind.kind} ${keyOf(ref)}`;
      const found = known.get(key) ?? client.get(kind, ref);
      known.set(key, found);
      return found as Promise<T | undefined>;
    },
  };
}
