/** Every migration at once, in a few lists however many workloads there are. */
import type { Client } from "../../kube/client.ts";
import { keyOf } from "../../kube/objects.ts";
import type { Watched } from "../../runtime/cache.ts";
import type { Outlook } from "../../runtime/outlook.ts";
import { findLive, OurConfigMaps, OurJobs } from "./find.ts";
import { reportOf, settings } from "./inspect.ts";
import { type Found, observe } from "./observe.ts";
import { migrationOutlook } from "./outlook.ts";
import { childNames, profileOf, type Workload } from "./workload.ts";

export async function surveyMigrations(
  client: Client,
  kind: Watched<Workload>,
  namespace: string | undefined,
): Promise<{ object: Workload; outlook: Outlook }[]> {
  const workloads = (await client.list(kind, { namespace })).filter(isManaged);
  if (workloads.length === 0) return [];
  const [jobs, maps] = await Promise.all([
    client.list(OurJobs, { ...OurJobs, namespace }),
    client.list(OurConfigMaps, { ...OurConfigMaps, namespace }),
  ]);
  const jobsByKey = new Map(jobs.map((job) => [keyOf(job.metadata), job]));
  const mapsByKey = new Map(maps.map((map) => [keyOf(map.metadata), map]));
  const all = workloads.map(async (workload) => {
    const names = childNames(workload);
    const key = (name: string): string => keyOf({ namespace: workload.metadata.namespace, name });
    const [record, state] = [mapsByKey.get(key(names.record)), mapsByKey.get(key(names.state))];
    const listed = outlookOf({ workload, record, state, job: jobsByKey.get(key(names.job)), pods: undefined });
    // The lists leave out pods, and others' objects that are in the way.
    const outlook = listed?.state === "Ready" ? listed : outlookOf(await findLive(workload, client));
    return outlook === undefined ? [] : [{ object: workload, outlook }];
  });
  return (await Promise.all(all)).flat();
}

export function isManaged(workload: Workload): boolean {
  return profileOf(workload) !== undefined && workload.metadata.deletionTimestamp === undefined;
}

function outlookOf(found: Found | undefined): Outlook | undefined {
  const observed = found && observe(found, settings);
  if (observed === undefined || observed.plan.is === "off") return undefined;
  return migrationOutlook(observed, reportOf(observed, Date.now()));
}
