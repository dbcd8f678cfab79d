/** Reads the objects that have a Redkey's names. Those with another owner are listed as `foreign` and never changed. */

import { controllerOf, type KubeObject, type ObjectRef } from "../../../kube/objects/object.ts";
import type { Watched } from "../../../runtime/controller/cache.ts";
import { isSelfIssued, isSharded } from "../api/features.ts";
import type { Redkey } from "../api/kind.ts";
import {
  authSuffix,
  clientSuffix,
  externalSuffix,
  issuerSuffix,
  pdbSuffix,
  readSuffix,
  spareSuffix,
  tlsSuffix,
} from "../api/names.ts";
import { wantsNetworkPolicy } from "../manifests/network-policy.ts";
import type { Objects, Snapshot } from "./observed.ts";
import {
  ConfigMaps,
  NetworkPolicies,
  type PersistentVolumeClaim,
  PodDisruptionBudgets,
  Secrets,
  Services,
  StatefulSets,
} from "./watched.ts";

export type ObjectKey = keyof Objects;

export const objectKinds: Readonly<Record<ObjectKey, { readonly kind: Watched; readonly suffix: string }>> = {
  statefulSet: { kind: StatefulSets, suffix: "" },
  service: { kind: Services, suffix: "" },
  configMap: { kind: ConfigMaps, suffix: "" },
  secret: { kind: Secrets, suffix: authSuffix },
  pdb: { kind: PodDisruptionBudgets, suffix: pdbSuffix },
  networkPolicy: { kind: NetworkPolicies, suffix: "" },
  readService: { kind: Services, suffix: readSuffix },
  externalService: { kind: Services, suffix: externalSuffix },
  tlsSecret: { kind: Secrets, suffix: tlsSuffix },
  issuerSecret: { kind: Secrets, suffix: issuerSuffix },
  clientSecret: { kind: Secrets, suffix: clientSuffix },
  spareSecret: { kind: Secrets, suffix: spareSuffix },
};
export const objectKeys = Object.keys(objectKinds) as ObjectKey[];

export async function readObjects(
  redkey: Redkey,
  read: (kind: Watched, ref: ObjectRef, key: ObjectKey) => Promise<KubeObject | undefined>,
): Promise<Pick<Snapshot, "objects" | "foreign">> {
  const { namespace, name } = redkey.metadata;
  const entries = await Promise.all(
    objectKeys.map(async (key) => {
      const { kind, suffix } = objectKinds[key];
      return [key, await read(kind, { namespace, name: `${name}${suffix}` }, key)] as const;
    }),
  );
  return {
    objects: Object.fromEntries(entries.filter(([, found]) => found && isOwnedBy(redkey, found))),
    foreign: Object.fromEntries(entries.filter(([, found]) => found && !isOwnedBy(redkey, found))),
  };
}

export function isOwnedBy(redkey: Redkey, object: KubeObject): boolean {
  // Redkey Operator's agent names the Redkey as an owner, but not as the controller.
  const controller = controllerOf(object);
  const owners = controller ? [controller] : (object.metadata.ownerReferences ?? []);
  return owners.some(({ uid }) => uid === redkey.metadata.uid);
}

/** The labelled PVCs that this Redkey's StatefulSet created, including those of removed pods. */
export function pvcsOf({ metadata }: Redkey, labelled: readonly PersistentVolumeClaim[]): PersistentVolumeClaim[] {
  return labelled.filter(({ metadata: { name } }) => name.replace(/-\d+$/, "/").endsWith(`-${metadata.name}/`));
}

/** The PDB follows the Redkey's own spec, so that it can be turned off while revisions are blocked or paused. */
export function isWanted(key: ObjectKey, { redkey, active: { spec } }: Pick<Snapshot, "redkey" | "active">): boolean {
  if (spec.primaries === 0) return false;
  if (key === "pdb") return redkey.spec?.pdb?.enabled !== false;
  if (key === "readService") return spec.mode === "replication";
  if (key === "externalService") return spec.externalAccess !== undefined && !isSharded(spec);
  if (key === "spareSecret") return spec.tls !== undefined || (spec.externalAccess !== undefined && !spec.auth?.secret);
  if (key === "tlsSecret") return spec.tls !== undefined;
  if (key === "issuerSecret" || key === "clientSecret") return isSelfIssued(spec);
  return key !== "networkPolicy" || wantsNetworkPolicy(spec, redkey.status?.closedByDefault === true);
}
