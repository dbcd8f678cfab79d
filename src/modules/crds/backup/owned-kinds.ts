/** A backup holds a PersistentVolumeClaim and none of its data, so the claim comes back only on the volume that it had. */
import type { Client } from "../../../kube/client/client.ts";
import { type KubeObject, keyOf, type Resource } from "../../../kube/objects/object.ts";

interface Claim extends KubeObject {
  readonly spec?: { readonly volumeName?: string };
  readonly status?: unknown;
}

export interface Volume extends KubeObject {
  readonly spec: {
    readonly persistentVolumeReclaimPolicy?: string;
    readonly claimRef?: { readonly namespace?: string; readonly name: string; readonly uid?: string };
  };
}

export const Claim: Resource<Claim> = {
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  plural: "persistentvolumeclaims",
  namespaced: true,
};
const Volume: Resource<Volume> = {
  apiVersion: "v1",
  kind: "PersistentVolume",
  plural: "persistentvolumes",
  namespaced: false,
};

/** With these, a new claim would be taken for one that has lost its volume, or wait for a node that may be gone. */
const bindingAnnotations = [
  "pv.kubernetes.io/bind-completed",
  "pv.kubernetes.io/bound-by-controller",
  "volume.kubernetes.io/selected-node",
];

/** A claim without the record of its binding. It still names its volume. Other objects stay as they are. */
export function unbound(object: KubeObject): KubeObject {
  if (object.kind !== Claim.kind) return object;
  const { status: _, metadata, ...claim } = object as Claim;
  const kept = Object.entries(metadata.annotations ?? {}).filter(([key]) => !bindingAnnotations.includes(key));
  return { ...claim, metadata: { ...metadata, annotations: Object.fromEntries(kept) } };
}

/** Why the claim cannot have this volume again. */
export function volumeProblem(claim: KubeObject, volume: Volume | undefined): string | undefined {
  if (volume === undefined || volume.metadata.deletionTimestamp) return "is gone";
  const { claimRef, persistentVolumeReclaimPolicy } = volume.spec;
  if (claimRef && keyOf(claimRef) !== keyOf(claim.metadata)) return `now belongs to the claim ${keyOf(claimRef)}`;
  if (claimRef?.uid && persistentVolumeReclaimPolicy !== "Retain")
    return "is being reclaimed, as its policy is not Retain";
  return undefined;
}

/** Frees the volume of a missing claim from the claim's old UID, and keeps it for the claim's name. */
export async function reserveVolume(client: Client, claim: Claim, { dryRun = false } = {}): Promise<void> {
  const name = claim.spec?.volumeName;
  if (!name) return;
  const volume = await client.get(Volume, { name });
  const problem = volumeProblem(claim, volume);
  if (volume === undefined || problem !== undefined)
    throw new Error(
      `its volume ${name} ${problem}; create the claim yourself, from a snapshot or empty, and run this again`,
    );
  if (volume.spec.claimRef && !volume.spec.claimRef.uid) return;
  const { namespace, name: claimName } = claim.metadata;
  const claimRef = { apiVersion: Claim.apiVersion, kind: Claim.kind, namespace, name: claimName };
  await client.update(Volume, { ...volume, spec: { ...volume.spec, claimRef } }, { dryRun });
}
