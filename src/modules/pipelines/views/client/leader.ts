/** Finds the pod that serves views. */
import type { Client } from "../../../../kube/client/client.ts";
import type { PodPort } from "../../../../kube/client/port-forward.ts";
import { hasCode } from "../../../../kube/errors.ts";
import { Lease, Pod } from "../../../../kube/objects/kinds.ts";

const labelSelector = { matchLabels: { "keelson.dev/operator": "true", "app.kubernetes.io/component": "programs" } };

export async function findLeader(client: Client, namespace: string | undefined): Promise<PodPort> {
  const pods = await client.list(Pod, { namespace, labelSelector }).catch((cause: unknown) => {
    if (namespace !== undefined || !hasCode(cause, 403)) throw cause;
    throw new Error("you may not list pods in every namespace; name Keelson's with --operator-namespace", { cause });
  });
  const candidates = candidatesAmong(pods, namespace);
  const [first] = candidates;
  if (first !== undefined && candidates.length === 1) return first;
  return leaderAmong(candidates, await client.list(Lease, { namespace: first?.namespace }));
}

/** The running pods that serve views. Throws unless there is at least one, and all are in one namespace. */
export function candidatesAmong(pods: readonly Pod[], namespace: string | undefined): PodPort[] {
  const candidates = pods.flatMap(({ metadata, spec, status }) => {
    const port = spec.containers.flatMap(({ ports = [] }) => ports).find(({ name }) => name === "views");
    const running = status?.phase === "Running" && metadata.deletionTimestamp === undefined;
    return port && running ? [{ namespace: metadata.namespace, name: metadata.name, port: port.containerPort }] : [];
  });
  const namespaces = [...new Set(candidates.map((candidate) => candidate.namespace))].sort();
  if (namespaces.length === 0) {
    const where = namespace === undefined ? "the cluster" : `namespace ${namespace}`;
    throw new Error(`no running pod in ${where} serves views; enable pipelines in Keelson's chart, or give --server`);
  }
  // Anyone can label a pod, and the chosen pod receives the user's token. So never guess between namespaces.
  if (namespaces.length > 1) {
    throw new Error(`pods in ${namespaces.join(" and ")} serve views; choose with --operator-namespace`);
  }
  return candidates;
}

export function leaderAmong(candidates: readonly PodPort[], leases: readonly Lease[]): PodPort {
  const holders = leases
    .filter(({ metadata }) => /^keelson-pipelines(-[0-9a-f]+)?$/.test(metadata.name))
    .map(({ spec }) => spec?.holderIdentity?.split("_")[0]);
  const [leader, ...others] = candidates.filter(({ name }) => holders.includes(name));
  if (leader === undefined) {
    throw new Error(`no pod in namespace ${candidates[0]?.namespace} holds Lease keelson-pipelines; try again shortly`);
  }
  if (others.length > 0) {
    const names = [leader, ...others].map(({ name }) => name).join(" and ");
    throw new Error(`pods ${names} each lead an install; forward a port to one of them and give --server`);
  }
  return leader;
}
