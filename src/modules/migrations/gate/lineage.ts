import type { Client } from "../../../kube/client.ts";
import { ConfigMap, ReplicaSet } from "../../../kube/kinds.ts";
import { controllerOf, type KubeObject, type OwnerReference } from "../../../kube/objects.ts";
import type { Cache, Watched } from "../../../runtime/cache.ts";
import { OurConfigMaps } from "../find.ts";
import { childNames, Deployments, StatefulSets, type Workload } from "../workload.ts";
import type { Ancestry } from "./verdict.ts";

/** Only their owners are read. */
const ReplicaSetOwners: Watched = { ...ReplicaSet, metadataOnly: true };
export const lineageReads: readonly Watched[] = [ReplicaSetOwners, Deployments, StatefulSets, OurConfigMaps];

/** A same-name object with another UID is not the owner. */
function ifOwner<T extends KubeObject>(object: T | undefined, owner: OwnerReference): T | undefined {
  return object?.metadata.uid === owner.uid ? object : undefined;
}

export function cachedLineage(
  owner: OwnerReference | undefined,
  namespace: string | undefined,
  cache: Cache,
): Ancestry {
  const kind = kindOfOwner(owner);
  if (owner === undefined || kind === undefined) return "none";
  const found = ifOwner(cache.get(kind, { namespace, name: owner.name }), owner);
  if (found === undefined) return "missing";
  if (kind === ReplicaSetOwners) return cachedLineage(deploymentAbove(found), namespace, cache);
  return { workload: found as Workload, state: cache.get(OurConfigMaps, stateRef(found)) };
}

export async function liveLineage(
  owner: OwnerReference | undefined,
  namespace: string | undefined,
  client: Client,
): Promise<Ancestry> {
  const kind = kindOfOwner(owner);
  if (owner === undefined || kind === undefined) return "none";
  const found = ifOwner(await client.get(kind, { namespace, name: owner.name }), owner);
  if (found === undefined) return "missing";
  if (kind === ReplicaSetOwners) return liveLineage(deploymentAbove(found), namespace, client);
  return { workload: found as Workload, state: await client.get(ConfigMap, stateRef(found)) };
}

/** Other API groups have kinds of the same names. */
function kindOfOwner(owner: OwnerReference | undefined): Watched | undefined {
  return [ReplicaSetOwners, Deployments, StatefulSets].find(
    ({ apiVersion, kind }) => apiVersion === owner?.apiVersion && kind === owner.kind,
  );
}

function deploymentAbove(replicaSet: KubeObject): OwnerReference | undefined {
  const owner = controllerOf(replicaSet);
  return owner?.kind === "Deployment" ? owner : undefined;
}

function stateRef(workload: KubeObject): { namespace: string | undefined; name: string } {
  return { namespace: workload.metadata.namespace, name: childNames(workload).state };
}
