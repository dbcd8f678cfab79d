import type { ClusterChoice } from "../../kube/config/locate.ts";
import { planRoles } from "../../modules/patches/commands.ts";
import { connected } from "../common/connected.ts";
import { type Format, printObjects, printProgress } from "../common/print.ts";
import { readManifests } from "../input/files.ts";

interface Flags extends ClusterChoice {
  readonly filename: readonly string[];
  readonly namespace?: string;
  readonly output: Format;
}

export async function rbac(flags: Flags): Promise<void> {
  const planner = await planRoles(await readManifests(flags.filename));
  // A cluster is optional. It supplies the default namespace, and the resource names of kinds that are not built in.
  const namespace = await connected(flags, async (client, chosen) => {
    await planner.discoverKinds(client);
    return chosen;
  }).catch((error: unknown) => {
    if (flags.kubeconfig !== undefined || flags.context !== undefined) throw error;
    return flags.namespace ?? "default";
  });
  const { objects, notes } = planner.roles(namespace);
  printObjects(objects, flags.output);
  for (const note of notes) printProgress(note);
}
