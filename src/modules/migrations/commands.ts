/** What the command line uses of this module. */
import type { HealthSource } from "../../runtime/controller/health-source.ts";
import { Deployments, OurConfigMaps, OurJobPods, OurJobs, StatefulSets } from "./observe/watched.ts";
import { surveyWaitingKind, waitingKinds } from "./preview/waiter-health.ts";
import { surveyMigrations } from "./preview/workload-health.ts";

export { waitForKey } from "./api/annotations/wait-for.ts";
export { passListRights } from "./api/rbac.ts";
export { refText } from "./api/workload.ts";
export { addedHook, optedInCondition } from "./gate/pass-list.ts";
export { Deployments, StatefulSets } from "./observe/watched.ts";
export { isManaged } from "./preview/workload-health.ts";

const related = [OurJobs, OurJobPods, OurConfigMaps];

export const healthSources: readonly HealthSource[] = [
  ...[Deployments, StatefulSets].map(
    (kind): HealthSource => ({ kind, related, list: (client, namespace) => surveyMigrations(client, kind, namespace) }),
  ),
  ...waitingKinds.map(
    (kind): HealthSource => ({
      kind,
      isMinor: true,
      list: (client, namespace) => surveyWaitingKind(client, kind, namespace),
    }),
  ),
];
