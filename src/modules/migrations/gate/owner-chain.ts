/** Follows a pod's owner references up to its Deployment or StatefulSet. */
import { controllerOf, type Kind, type KubeObject, type OwnerReference } from "../../../kube/objects/object.ts";
import type { Watched } from "../../../runtime/controller/cache.ts";
import { childNames, type Workload } from "../api/workload.ts";
import type { ObjectGetter, ObjectReader } from "../observe/object-reader.ts";
import { Deployments, MigrationConfigMaps, ReplicaSetOwners, StatefulSets } from "../observe/watched.ts";
import type { OwnerChain } from "./verdict.ts";

export const ownerChainKinds: readonly Watched[] = [ReplicaSetOwners, Deployments, StatefulSets, MigrationConfigMaps];

export async function ownerChainOf(
  owner: OwnerReference | undefined,
  namespace: string | undefined,
  reader: ObjectGetter,
): Promise<OwnerChain> {
  if (owner === undefined) return "orphan";
  // Other API groups have kinds of the same names.
  const kind = [ReplicaSetOwners, Deployments, StatefulSets].find(
    ({ apiVersion, kind }) => apiVersion === owner.apiVersion && kind === owner.kind,
  );
  if (kind === undefined) return "none";
  const found = await reader.get<KubeObject>(kind, { namespace, name: owner.name });
  // A same-name object with another UID is not the owner.
  if (found?.metadata.uid !== owner.uid || found === undefined) return "missing";
  if (kind === ReplicaSetOwners) {
    const above = controllerOf(found);
    return above === undefined || above.kind === "Deployment" ? ownerChainOf(above, namespace, reader) : "none";
  }
  const state = await reader.get(MigrationConfigMaps, { namespace, name: childNames(found).state });
  return { workload: found as Workload, state };
}

export async function ownerOf<T extends KubeObject>(
  child: KubeObject,
  kind: Kind<T>,
  reader: ObjectReader,
): Promise<T | undefined> {
  const owner = controllerOf(child);
  if (owner?.kind !== kind.kind || owner.apiVersion !== kind.apiVersion) return undefined;
  const found = await reader.list({ ...kind, namespace: child.metadata.namespace, name: owner.name });
  return found?.find(({ metadata }) => metadata.uid === owner.uid);
}
