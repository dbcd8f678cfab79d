/** What the command line uses of this module. Each command's code is loaded when it is first called. */

import { lazy } from "../../kube/async/lazy.ts";
import type { HealthSource } from "../../runtime/controller/health-source.ts";
import {
  Deployments,
  MigrationConfigMaps,
  MigrationJobs,
  MigrationPods,
  StatefulSets,
  waitOnlyKinds,
} from "./observe/watched.ts";

export { refText, type WorkloadRef } from "./api/workload.ts";
export { canProbeGate, gateClusterRules, gateProbeAnnotations } from "./commands/doctor.ts";
export type { Intervention } from "./commands/intervene.ts";
export { listManagedWorkloads } from "./observe/watched.ts";

export const listStatuses = lazy(async () => (await import("./commands/inspect.ts")).listStatuses);
export const getStatus = lazy(async () => (await import("./commands/inspect.ts")).getStatus);
export const getHistory = lazy(async () => (await import("./commands/inspect.ts")).getHistory);
export const waitForMigration = lazy(async () => (await import("./commands/inspect.ts")).waitForMigration);
export const intervene = lazy(async () => (await import("./commands/intervene.ts")).intervene);
export const migrationPlanner = lazy(async () => (await import("./preview/planner.ts")).migrationPlanner);
export const renderFromCluster = lazy(async () => (await import("./commands/inspect.ts")).renderFromCluster);
export const renderFromManifests = lazy(async () => (await import("./preview/render.ts")).renderFromManifests);

const listWorkloadHealth = lazy(async () => (await import("./preview/health.ts")).listWorkloadHealth);
const listWaitingKindHealth = lazy(async () => (await import("./preview/health.ts")).listWaitingKindHealth);

export const healthSources: readonly HealthSource[] = [
  ...[Deployments, StatefulSets].map(
    (kind): HealthSource => ({
      kind,
      related: [MigrationJobs, MigrationPods, MigrationConfigMaps],
      list: (client, namespace, nowMs) => listWorkloadHealth(client, kind, namespace, nowMs),
    }),
  ),
  ...waitOnlyKinds.map(
    (kind): HealthSource => ({
      kind,
      isMinor: true,
      list: (client, namespace, nowMs) => listWaitingKindHealth(client, kind, namespace, nowMs),
    }),
  ),
];

export { withoutQuotedOutput } from "./api/quoted-output.ts";
export type { TimelineEntry, WorkloadDetail, WorkloadMigrations } from "./commands/detail.ts";
export const readWorkloadDetail = lazy(async () => (await import("./commands/detail.ts")).readWorkloadDetail);
