/** What the command line uses of this module. `keelson status` and completion load this file, so it imports lazily. */

import type { Client } from "../../kube/client/client.ts";
import type { Job } from "../../kube/objects/kinds.ts";
import type { Manifest } from "../../kube/objects/object.ts";
import type { HealthSource } from "../../runtime/controller/health-source.ts";
import type { JobSettings } from "./api/settings.ts";
import type { History } from "./api/stored.ts";
import { isManaged, type Workload, type WorkloadRef } from "./api/workload.ts";
import type { StatusWithLog, Target } from "./commands/inspect.ts";
import type { Intervention } from "./commands/intervene.ts";
import type { InterventionResult } from "./commands/intervention.ts";
import type { WaitOptions } from "./commands/wait.ts";
import {
  Deployments,
  MigrationConfigMaps,
  MigrationJobs,
  MigrationPods,
  StatefulSets,
  waitOnlyKinds,
} from "./observe/watched.ts";
import type { SourceManifest } from "./preview/render.ts";
import type { MigrationStatus } from "./preview/status.ts";

export { refText, type WorkloadRef } from "./api/workload.ts";
export { canProbeGate, gateClusterRules, gateProbeAnnotations } from "./commands/doctor.ts";
export type { Intervention };

export const healthSources: readonly HealthSource[] = [
  ...[Deployments, StatefulSets].map(
    (kind): HealthSource => ({
      kind,
      related: [MigrationJobs, MigrationPods, MigrationConfigMaps],
      list: async (client, namespace, nowMs) =>
        (await import("./preview/workload-health.ts")).listWorkloadHealth(client, kind, namespace, nowMs),
    }),
  ),
  ...waitOnlyKinds.map(
    (kind): HealthSource => ({
      kind,
      isMinor: true,
      list: async (client, namespace, nowMs) =>
        (await import("./preview/waiter-health.ts")).listWaitingKindHealth(client, kind, namespace, nowMs),
    }),
  ),
];

/** The Deployments and StatefulSets that have opted in. */
export async function listManagedWorkloads(client: Client, namespace: string | undefined): Promise<Workload[]> {
  const lists = await Promise.all([Deployments, StatefulSets].map((kind) => client.list(kind, { namespace })));
  return lists.flat().filter(isManaged);
}

export async function listStatuses(client: Client, namespace: string | undefined): Promise<MigrationStatus[]> {
  const { migrationStatuses } = await import("./commands/inspect.ts");
  return migrationStatuses(client, await listManagedWorkloads(client, namespace));
}

export async function getStatus(client: Client, target: Target): Promise<StatusWithLog> {
  return (await import("./commands/inspect.ts")).migrationStatus(client, target);
}

export async function getHistory(client: Client, target: Target): Promise<History> {
  return (await import("./commands/inspect.ts")).migrationHistory(client, target);
}

export async function waitForMigration(client: Client, target: Target, options: WaitOptions): Promise<StatusWithLog> {
  return (await import("./commands/wait.ts")).waitForMigration(client, target, options);
}

export async function intervene(client: Client, target: Target, name: Intervention): Promise<InterventionResult> {
  return (await import("./commands/intervene.ts")).intervene(client, target, name);
}

export async function renderFromCluster(client: Client, target: Target, settings: JobSettings): Promise<Manifest<Job>> {
  const [{ getWorkload }, { renderJob }] = [await import("./commands/inspect.ts"), await import("./preview/render.ts")];
  return renderJob(await getWorkload(client, target), settings);
}

export async function renderFromManifests(
  manifests: readonly SourceManifest[],
  choice: { readonly only?: WorkloadRef; readonly namespace?: string },
  settings: JobSettings,
): Promise<Manifest<Job>[]> {
  return (await import("./preview/render.ts")).renderFromManifests(manifests, choice, settings);
}
