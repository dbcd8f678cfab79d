/** What the command line uses of this module. */
import type { HealthSource } from "../../runtime/controller/health-source.ts";
import { surveyMigrations } from "./survey.ts";
import { surveyWaitingKind, waitingKinds } from "./waiting/survey.ts";
import { Deployments, OurConfigMaps, OurJobPods, OurJobs, StatefulSets } from "./watched.ts";

export { addedHook, optedInCondition } from "./gate/pass-list.ts";
export { passListRights } from "./rights.ts";
export { isManaged } from "./survey.ts";
export { waitForKey } from "./waiting/wait-for.ts";
export { Deployments, StatefulSets } from "./watched.ts";
export { refText } from "./workload.ts";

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
