/**
 * The built-in kinds that a backup can hold. It has a PVC but not its data, so a PVC is restored only onto its old
 * volume.
 */

import { ConfigMap, Secret } from "../../../kube/objects/kinds.ts";
import { type KubeObject, keyOf, type Resource } from "../../../kube/objects/object.ts";

export interface PersistentVolumeClaim extends KubeObject {
  readonly spec?: { readonly volumeName?: string };
  readonly status?: unknown;
}

export interface PersistentVolume extends KubeObject {
  readonly spec: {
    readonly persistentVolumeReclaimPolicy?: string;
    readonly claimRef?: { readonly namespace?: string; readonly name: string; readonly uid?: string };
  };
}

export const PersistentVolumeClaim: Resource<PersistentVolumeClaim> = {
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  plural: "persistentvolumeclaims",
  namespaced: true,
};
export const PersistentVolume: Resource<PersistentVolume> = {
  apiVersion: "v1",
  kind: "PersistentVolume",
  plural: "persistentvolumes",
  namespaced: false,
};

export const savedKinds: readonly Resource[] = [Secret, ConfigMap, PersistentVolumeClaim];

export function ownedResourceOf({ kind }: KubeObject): Resource {
  const resource = savedKinds.find((one) => one.kind === kind);
  if (resource === undefined) throw new Error(`the backup holds a ${kind}, which this Keelson cannot restore`);
  return resource;
}

/** With these annotations, a new PVC would count as having lost its volume, or wait for a node that may be gone. */
const bindingAnnotations = [
  "pv.kubernetes.io/bind-completed",
  "pv.kubernetes.io/bound-by-controller",
  "volume.kubernetes.io/selected-node",
];

/** A PVC without the record of its binding. It still names its volume. Other kinds are returned as they are. */
export function withoutBinding(object: KubeObject): KubeObject {
  if (object.kind !== PersistentVolumeClaim.kind) return object;
  const { status: _, metadata, ...pvc } = object as PersistentVolumeClaim;
  const kept = Object.entries(metadata.annotations ?? {}).filter(([key]) => !bindingAnnotations.includes(key));
  return { ...pvc, metadata: { ...metadata, annotations: Object.fromEntries(kept) } };
}

/** Why the PVC cannot have this volume again. */
export function volumeProblem(pvc: KubeObject, volume: PersistentVolume | undefined): string | undefined {
  if (volume === undefined || volume.metadata.deletionTimestamp) return "is gone";
  const { claimRef, persistentVolumeReclaimPolicy } = volume.spec;
  if (claimRef && keyOf(claimRef) !== keyOf(pvc.metadata)) return `now belongs to the claim ${keyOf(claimRef)}`;
  if (claimRef?.uid && persistentVolumeReclaimPolicy !== "Retain")
    return "is being reclaimed, as its policy is not Retain";
  return undefined;
}

/**
 * The volume as it must be written before the missing PVC is created: free of the PVC's old UID, and reserved for its
 * name. `undefined` if it is so already. Throws if the PVC cannot have the volume again.
 */
export function reservedVolume(
  pvc: PersistentVolumeClaim,
  volume: PersistentVolume | undefined,
): PersistentVolume | undefined {
  const problem = volumeProblem(pvc, volume);
  if (volume === undefined || problem !== undefined)
    throw new Error(
      `its volume ${pvc.spec?.volumeName} ${problem}; create the claim yourself, from a snapshot or empty, and run this again`,
    );
  if (volume.spec.claimRef && !volume.spec.claimRef.uid) return undefined;
  const { namespace, name } = pvc.metadata;
  const claimRef = { apiVersion: PersistentVolumeClaim.apiVersion, kind: PersistentVolumeClaim.kind, namespace, name };
  return { ...volume, spec: { ...volume.spec, claimRef } };
}
