/** The health of all Deployments or StatefulSets for `keelson status`, in a few lists however many there are. */

import { durationText } from "../../../formats/time.ts";
import type { Client } from "../../../kube/client/client.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import type { Watched } from "../../../runtime/controller/cache.ts";
import type { ObjectHealth } from "../../../runtime/controller/health-source.ts";
import type { Health } from "../../../runtime/status/health.ts";
import { allPodsAvailable } from "../api/rollout.ts";
import { placeholderSettings } from "../api/settings.ts";
import { childRefs, isManaged, profileOf, type Workload } from "../api/workload.ts";
import { type Observed, observe } from "../observe/observe.ts";
import { MigrationConfigMaps, MigrationJobs } from "../observe/watched.ts";
import { migrationHealth } from "../status/health.ts";
import { withUnheld } from "../status/unheld-pods.ts";
import { observeLive, statusOf } from "./status.ts";
import { listWaiterHealth } from "./waiter-health.ts";

export async function listWorkloadHealth(
  client: Client,
  kind: Watched<Workload>,
  namespace: string | undefined,
  nowMs: number,
): Promise<ObjectHealth[]> {
  const all = await client.list(kind, { namespace });
  const others = all.filter((workload) => profileOf(workload) === undefined);
  return (
    await Promise.all([
      managedHealth(client, all.filter(isManaged), namespace, nowMs),
      listWaiterHealth(client, others, nowMs),
    ])
  ).flat();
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
