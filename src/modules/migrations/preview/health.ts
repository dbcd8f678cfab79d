/** The health of workloads for `keelson status`. Those that are ready take a few lists, however many there are. */
import { durationText } from "../../../formats/time.ts";
import type { Client } from "../../../kube/client/client.ts";
import { ignoring } from "../../../kube/errors.ts";
import { CronJob, DaemonSet, Job, Pod } from "../../../kube/objects/kinds.ts";
import { controllerOf, type KubeObject, keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import type { Watched } from "../../../runtime/controller/cache.ts";
import type { ObjectHealth } from "../../../runtime/controller/health-source.ts";
import { findCondition } from "../../../runtime/status/conditions.ts";
import type { Health } from "../../../runtime/status/health.ts";
import { intendsToWait } from "../api/annotations/opt-in-mistakes.ts";
import { awaitedBy, templateOf, type Waiter } from "../api/annotations/wait-for.ts";
import { isHeld } from "../api/gate.ts";
import type { Report } from "../api/report.ts";
import { allPodsAvailable } from "../api/rollout.ts";
import { placeholderSettings } from "../api/settings.ts";
import { contentOf, readState } from "../api/stored.ts";
import { childRefs, isManaged, profileOf, refText, type Workload } from "../api/workload.ts";
import { ownerChainOf } from "../gate/owner-chain.ts";
import { jobCondition } from "../job/progress.ts";
import { findAwaitedBy } from "../observe/awaited.ts";
import type { ObjectGetter } from "../observe/object-reader.ts";
import { type Observed, observe } from "../observe/observe.ts";
import { liveHeldPods } from "../observe/read.ts";
import { MigrationConfigMaps, MigrationJobs } from "../observe/watched.ts";
import { migrationHealth, waiterHealth } from "../status/health.ts";
import { withUnheld } from "../status/unheld-pods.ts";
import { waiterReport, waiterStillHeld } from "../wait-for/report.ts";
import { observeLive, statusOf } from "./status.ts";

export async function listWorkloadHealth(
  client: Client,
  kind: Watched<Workload>,
  namespace: string | undefined,
  nowMs: number,
): Promise<ObjectHealth[]> {
  const all = await client.list(kind, { namespace });
  const others = all.filter((workload) => profileOf(workload) === undefined);
  const managed = managedHealth(client, all.filter(isManaged), namespace, nowMs);
  return (await Promise.all([managed, listWaiterHealth(client, others, nowMs)])).flat();
}

async function managedHealth(
  client: Client,
  workloads: Workload[],
  namespace: string | undefined,
  nowMs: number,
): Promise<ObjectHealth[]> {
  if (workloads.length === 0) return [];
  const [jobs, maps] = await Promise.all([
    client.list(MigrationJobs, { ...MigrationJobs, namespace }),
    client.list(MigrationConfigMaps, { ...MigrationConfigMaps, namespace }),
  ]);
  const jobsByKey = new Map(jobs.map((job) => [keyOf(job.metadata), job]));
  const mapsByKey = new Map(maps.map((map) => [keyOf(map.metadata), map]));
  const all = workloads.map(async (workload) => {
    const refs = childRefs(workload);
    const [record, state] = [mapsByKey.get(keyOf(refs.record)), mapsByKey.get(keyOf(refs.state))];
    const found = { workload, record, state, job: jobsByKey.get(keyOf(refs.job)), pods: undefined };
    const listed = healthOf(observe(found, placeholderSettings), nowMs);
    // The lists leave out pods, and objects that lack our label.
    const health =
      listed?.state === "Ready" && allPodsAvailable(workload)
        ? listed
        : healthOf(await observeLive(client, workload), nowMs);
    return health === undefined ? [] : [{ object: workload, health }];
  });
  return (await Promise.all(all)).flat();
}

function healthOf(observed: Observed | undefined, nowMs: number): Health | undefined {
  if (observed === undefined || observed.plan.is === "off") return undefined;
  const { phase, reason, message, runningSeconds: seconds, unheld } = statusOf(observed, nowMs);
  // In whole minutes after the first, so that `--watch` does not print the row again at every poll.
  const time = seconds === undefined ? "" : `. It has run for ${durationText(seconds).replace(/m\d+s$/, "m")}`;
  return migrationHealth(observed, withUnheld({ phase, reason, message: message + time }, unheld));
}

export async function listWaitingKindHealth(
  client: Client,
  kind: Watched<Waiter>,
  namespace: string | undefined,
  nowMs: number,
): Promise<ObjectHealth[]> {
  const all = await client.list(kind, { ...kind, namespace });
  const waiting = all.filter(intendsToWait);
  const hasRow = await Promise.all(waiting.map((one) => hasRowOfItsOwn(one, client)));
  const shown = waiting.filter((_, index) => hasRow[index]);
  return listWaiterHealth(client, shown, nowMs);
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

function listWaiterHealth(client: Client, candidates: readonly Waiter[], nowMs: number): Promise<ObjectHealth[]> {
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
