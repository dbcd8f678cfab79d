/** Whether each install has ready pods, and each of its modules a leader. */
import type { LabelSelector } from "../../../formats/selector.ts";
import { tailBytes } from "../../../formats/text.ts";
import { pause } from "../../../kube/async/timing.ts";
import type { Client } from "../../../kube/client/client.ts";
import { Lease, Pod } from "../../../kube/objects/kinds.ts";
import { keyOf } from "../../../kube/objects/object.ts";
import { leaseName } from "../../../runtime/manager/leader-election.ts";
import { staleCachesKey } from "../../../runtime/metrics/stale-caches.ts";
import { type Finding, fail, ok, warn } from "./finding.ts";
import type { Install } from "./install.ts";

export async function checkPods(client: Client, install: Install): Promise<Finding[]> {
  const { deployment, key, namespace, modules, scope, problem } = install;
  if (problem !== undefined) return [fail(`${key} has a bad flag: ${problem}`, "Correct its arguments")];
  const { replicas = 1, selector } = deployment.spec;
  if (replicas === 0) return [fail(`${key} is scaled to 0`, "Raise the chart's replicaCount")];
  const all = await client.list(Pod, { namespace, labelSelector: selector as LabelSelector });
  const pods = all.filter(({ metadata, status }) => !metadata.deletionTimestamp && status?.phase !== "Failed");
  const unready = pods.filter((pod) => conditionOf(pod, "Ready")?.status !== "True");
  const ready = pods.length - unready.length;
  const count = `${key} has ${ready} of ${replicas} pods ready`;
  if (ready >= replicas && unready.length === 0)
    return [ok(`${count}; it runs ${modules.join(", ")} in ${scope === "all" ? "every namespace" : scope.join(", ")}`)];

  const refusal = deployment.status?.conditions?.find(({ type }) => type === "ReplicaFailure")?.message;
  const [cause, fix] = unready[0]
    ? troubleOf(unready[0])
    : [refusal ?? "its pods have not been created", describe(install)];
  return [(ready > 0 ? warn : fail)(`${count}: ${cause}`, fix)];
}

function describe({ deployment, namespace }: Install): string {
  return `See its Events: kubectl describe deployment ${deployment.metadata.name} -n ${namespace}`;
}

function conditionOf({ status }: Pod, wanted: string): { status: string; message?: string } | undefined {
  return status?.conditions?.find(({ type }) => type === wanted);
}

function troubleOf(pod: Pod): [cause: string, fix: string] {
  const { name, namespace } = pod.metadata;
  const scheduled = conditionOf(pod, "PodScheduled");
  if (scheduled?.status !== "True")
    return [
      `${name} has no node${scheduled?.message ? `: ${scheduled.message}` : ""}`,
      "Make room, or loosen its scheduling",
    ];
  const { state, lastState } = pod.status?.containerStatuses?.find(({ ready }) => !ready) ?? {};
  const ended = state?.terminated ?? lastState?.terminated;
  if (ended?.reason === "OOMKilled") return [`${name} ran out of memory`, "Raise the chart's resources.limits.memory"];
  if (ended !== undefined) {
    // The chart has the kubelet keep the end of the log, where a fatal error is the last line.
    const said = ended.message?.trim().split("\n").at(-1) ?? `exit code ${ended.exitCode}`;
    return [`${name} exited: ${tailBytes(said, 1024)}`, "Remove that cause; the pod restarts by itself"];
  }
  const { reason, message } = state?.waiting ?? {};
  const events = `See its Events: kubectl describe pod ${name} -n ${namespace}`;
  if (reason === undefined) return [`${name} is still starting`, events];
  const image = "Push the image where the cluster can pull it, and set the chart's image.repository";
  return [`${name} waits: ${reason}${message ? `: ${message}` : ""}`, /Image/.test(reason) ? image : events];
}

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

/** Operators that run as no Deployment show only by their Leases. */
export async function leadersElsewhere(client: Client, namespace: string | undefined): Promise<Finding[]> {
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
  for (let looks = 0; lease !== undefined && looks < 10; looks += 1) {
    await pause(500, undefined);
    const later = await client.get(Lease, lease.metadata);
    if (later?.spec?.holderIdentity && later.spec.renewTime !== lease.spec?.renewTime) return later;
  }
  return undefined;
}
