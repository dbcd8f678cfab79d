import type { Client } from "../../../kube/client.ts";
import { ConfigMap, ReplicaSet } from "../../../kube/kinds.ts";
import { controllerOf, type KubeObject, type OwnerReference } from "../../../kube/objects.ts";
import type { Cache, Watched } from "../../../runtime/cache.ts";
import { OurConfigMaps } from "../find.ts";
import { childNames, Deployments, StatefulSets, type Workload } from "../workload.ts";
import type { Lineage } from "./verdict.ts";

/** Only their owners are read. */
export const ReplicaSetOwners: Watched = { ...ReplicaSet, metadataOnly: true };
export const lineageReads: readonly Watched[] = [ReplicaSetOwners, Deployments, StatefulSets, OurConfigMaps];

const workloadKinds = new Map([Deployments, StatefulSets].map((kind) => [kind.kind, kind]));

/** A same-name object with another UID is not the owner. */
function ifOwner<T extends KubeObject>(object: T | undefined, owner: OwnerReference): T | undefined {
  return object?.metadata.uid === owner.uid ? object : undefined;
}

export function cachedLineage(
  owner: OwnerReference | undefined,
  namespace: string | undefined,
  cache: Cache,
): Lineage | undefined {
  if (owner === undefined) return undefined;
  const ref = { namespace, name: owner.name };
  if (owner.kind === "ReplicaSet") {
    const replicaSet = ifOwner(cache.get(ReplicaSetOwners, ref), owner);
    const above = replicaSet && controllerOf(replicaSet);
    return above?.kind === "Deployment" ? cachedLineage(above, namespace, cache) : undefined;
  }
  const kind = workloadKinds.get(owner.kind);
  const workload = kind && ifOwner(cache.get(kind, ref), owner);
  return workload && { workload, state: cache.get(OurConfigMaps, stateRef(workload)) };
}

export async function liveLineage(
  owner: OwnerReference | undefined,
  namespace: string | undefined,
  client: Client,
): Promise<Lineage | undefined> {
  if (owner === undefined) return undefined;
  const ref = { namespace, name: owner.name };
  if (owner.kind === "ReplicaSet") {
    const replicaSet = ifOwner(await client.get(ReplicaSet, ref), owner);
    const above = replicaSet && controllerOf(replicaSet);
    return above?.kind === "Deployment" ? liveLineage(above, namespace, client) : undefined;
  }
  const kind = workloadKinds.get(owner.kind);
  const workload = kind && ifOwner(await client.get(kind, ref), owner);
  return workload && { workload, state: await client.get(ConfigMap, stateRef(workload)) };
}

function stateRef(workload: Workload): { namespace: string | undefined; name: string } {
  return { namespace: workload.metadata.namespace, name: childNames(workload).state };
}
