import { pause } from "../../../kube/async/timing.ts";
import type { Client } from "../../../kube/client/client.ts";
import { Lease } from "../../../kube/objects/kinds.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import { leaseName } from "../../../runtime/manager/leader-election.ts";
import { staleCachesKey } from "../../../runtime/metrics/stale-caches.ts";
import { type Finding, fail, ok } from "./finding.ts";
import type { Install } from "./install.ts";

export async function checkLeaders(client: Client, { flags, modules, scope, namespace }: Install): Promise<Finding[]> {
  if (!flags?.leaderElect) return [];
  const gate = modules.includes("migrations") && flags.migrationGate ? ["migration-gate"] : [];
  const leading = [...modules.filter((module) => module !== "crd-guard"), ...gate];
  const all = leading.map(async (module) => {
    const ref = { namespace: flags.namespace ?? namespace, name: leaseName(module, scope) };
    const renewed = await renewalOf(client, await client.get(Lease, ref));
    if (renewed !== undefined) return leaderFinding(renewed, `leads ${module}`);
    const fix = "See to the failures above. If there are none, a new leader takes 15 s; check again";
    return fail(`nobody renews Lease ${keyOf(ref)}, so ${module} does nothing`, fix);
  });
  return Promise.all(all);
}

/** An operator that is not a Deployment, such as one outside the cluster, can be found only by its Leases. */
export async function findExternalLeaders(client: Client, namespace: string | undefined): Promise<Finding[]> {
  const leases = await client.list(Lease, { namespace, fieldSelector: "metadata.namespace!=kube-node-lease" });
  const ours = leases.filter(({ metadata }) => metadata.name.startsWith("keelson-"));
  const all = ours.map(async (lease) => {
    const renewed = await renewalOf(client, lease);
    return renewed ? [leaderFinding(renewed, `holds Lease ${keyOf(lease.metadata)}, from no known Deployment`)] : [];
  });
  return (await Promise.all(all)).flat();
}

function leaderFinding({ metadata, spec }: Lease, role: string): Finding {
  const leader = `${spec?.holderIdentity?.split("_")[0]} ${role}`;
  const stale = metadata.annotations?.[staleCachesKey];
  if (stale === undefined) return ok(leader);
  return fail(`${leader}, but no longer follows the cluster: ${stale}`, "Remove that cause; it catches up by itself");
}

/** Watches for a renewal, which comes every 2 s, since this machine's clock may not agree with the holder's. */
async function renewalOf(client: Client, lease: Lease | undefined): Promise<Lease | undefined> {
  for (let polls = 0; lease !== undefined && polls < 10; polls += 1) {
    await pause(500, undefined);
    const later = await client.get(Lease, lease.metadata);
    if (later?.spec?.holderIdentity && later.spec.renewTime !== lease.spec?.renewTime) return later;
  }
  return undefined;
}
