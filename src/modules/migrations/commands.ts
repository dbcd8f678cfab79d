/** What the command line uses of this module. */
import type { HealthSource } from "../../runtime/controller/health-source.ts";
import { Deployments, MigrationConfigMaps, MigrationJobs, MigrationPods, StatefulSets } from "./observe/watched.ts";
import { listWaitingKindHealth, waitingKinds } from "./preview/waiter-health.ts";
import { listWorkloadHealth } from "./preview/workload-health.ts";

export { waitForKey } from "./api/annotations/wait-for.ts";
export { passListRules } from "./api/rbac.ts";
export { refText } from "./api/workload.ts";
export { addedHook, optedInCondition } from "./gate/pass-list.ts";
export { Deployments, StatefulSets } from "./observe/watched.ts";
export { isManaged } from "./preview/workload-health.ts";

const related = [MigrationJobs, MigrationPods, MigrationConfigMaps];

export const healthSources: readonly HealthSource[] = [
  ...[Deployments, StatefulSets].map(
    (kind): HealthSource => ({
      kind,
      related,
      list: (client, namespace) => listWorkloadHealth(client, kind, namespace),
    }),
  ),
  ...waitingKinds.map(
    (kind): HealthSource => ({
      kind,
      isMinor: true,
      list: (client, namespace) => listWaitingKindHealth(client, kind, namespace),
    }),
  ),
];
