/** The kinds that the controller watches, and its cache indexes. */
import type { Index } from "../../../kube/cache/store.ts";
import { identityOnly } from "../../../kube/cache/trim.ts";
import { ConfigMap, Deployment, Pod, Secret, StatefulSet } from "../../../kube/objects/kinds.ts";
import { controllerOf, type KubeObject, keyOf, type ObjectRef, type Resource } from "../../../kube/objects/object.ts";
import type { Watched } from "../../../runtime/controller/cache.ts";
import { clusterLabel, componentLabel, type Redkey, RedkeyBackup, RedkeyConfig } from "../api/kind.ts";

export type Service = KubeObject & {
  readonly spec?: {
    readonly selector?: Readonly<Record<string, string>>;
    readonly type?: string;
    readonly clusterIP?: string;
    readonly ports?: readonly { readonly port: number; readonly nodePort?: number }[];
  };
  readonly status?: {
    readonly loadBalancer?: { readonly ingress?: readonly { readonly hostname?: string; readonly ip?: string }[] };
  };
};

export type PersistentVolumeClaim = KubeObject & {
  readonly spec?: { readonly resources?: { readonly requests?: { readonly storage?: string } } };
  readonly status?: { readonly phase?: string };
};

function ours<T extends KubeObject>(resource: Resource<T>): Watched<T> {
  return { ...resource, labelSelector: { matchLabels: { [componentLabel]: "redis" } } };
}

export const Revisions: Watched<RedkeyConfig> = RedkeyConfig;
/** Without their CRD, only backups are off. */
export const Backups: Watched<RedkeyBackup> = { ...RedkeyBackup, optional: true };
export const StatefulSets = ours(StatefulSet);
export const ConfigMaps = ours(ConfigMap);
export const Secrets = ours(Secret);
export const Pods = ours(Pod);
export const Services = ours<Service>({ apiVersion: "v1", kind: "Service", plural: "services", namespaced: true });
export const PodDisruptionBudgets = ours({
  apiVersion: "policy/v1",
  kind: "PodDisruptionBudget",
  plural: "poddisruptionbudgets",
  namespaced: true,
});
export const PersistentVolumeClaims = ours<PersistentVolumeClaim>({
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  plural: "persistentvolumeclaims",
  namespaced: true,
});
export const NetworkPolicies = ours({
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  plural: "networkpolicies",
  namespaced: true,
});
/** Without permission to watch Nodes, only the eviction webhook notices a drain. */
export const CordonedNodes: Watched = {
  apiVersion: "v1",
  kind: "Node",
  plural: "nodes",
  namespaced: false,
  fieldSelector: "spec.unschedulable=true",
  metadataOnly: true,
  trim: identityOnly(),
  optional: true,
};
/** The agents that Redkey Operator runs, one for each cluster. */
export const Robins: Watched = {
  ...Deployment,
  metadataOnly: true,
  labelSelector: { matchLabels: { [componentLabel]: "robin" } },
};

export const byOwner: Index<KubeObject> = (object) => [controllerOf(object)?.uid ?? ""];
export const byRedkey: Index<KubeObject> = (object) => [keyOf(redkeyOf(object))];
export const byBackedUpRedkey: Index<RedkeyBackup> = (backup) => [keyOf(backedUpRedkeyOf(backup))];
export const byRestoring: Index<Redkey> = ({ spec, status }) =>
  spec?.restoreFrom && status?.restore?.phase !== "Complete" ? ["yes"] : [];
export const byNode: Index<Pod> = ({ spec }) => [spec.nodeName ?? ""];

export function redkeyOf({ metadata: { namespace, labels } }: KubeObject): ObjectRef {
  return { namespace, name: labels?.[clusterLabel] ?? "" };
}

export function backedUpRedkeyOf({ metadata: { namespace }, spec }: RedkeyBackup): ObjectRef {
  return { namespace, name: spec.redkey };
}
