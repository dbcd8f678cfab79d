import { renderFromCluster, renderFromManifests, type WorkloadRef } from "../../modules/migrations/commands.ts";
import { connected } from "../common/connected.ts";
import type { JobFlags } from "../common/flags.ts";
import { printData } from "../common/print.ts";
import { nameOf, readManifests } from "../input/files.ts";
import type { Flags } from "./flags.ts";

export async function render(
  only: WorkloadRef | undefined,
  flags: Flags & JobFlags & { filename?: string[] },
): Promise<void> {
  const { filename: paths, output = "yaml" } = flags;
  const settings = { ...flags, logTail: flags.migrationLogTail };
  if (paths === undefined) {
    if (only === undefined) throw new Error("name a workload, as deployment/NAME, or give files with -f");
    const job = await connected(flags, (client, namespace) =>
      renderFromCluster(client, { ...only, namespace }, settings),
    );
    return printData(job, output);
  }
  const jobs = await renderFromManifests(await readManifests(paths), { only, namespace: flags.namespace }, settings);
  if (jobs.length === 0) {
    const wanted = only ? `${only.kind} ${only.name}` : "Deployment or StatefulSet";
    throw new Error(`there is no apps/v1 ${wanted} in ${paths.map(nameOf).join(", ")}`);
  }
  printData(jobs.length === 1 ? jobs[0] : { apiVersion: "v1", kind: "List", items: jobs }, output);
}
