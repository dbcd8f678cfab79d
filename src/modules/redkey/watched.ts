import { ConfigMap, Deployment, Pod, Secret, StatefulSet } from "../../kube/kinds.ts";
import { controllerOf, type KubeObject, type Resource } from "../../kube/objects.ts";
import type { Index } from "../../kube/store.ts";
import type { Watched } from "../../runtime/cache.ts";
import { componentLabel, RedkeyConfig } from "./kind.ts";

function ours<T extends KubeObject>(resource: Resource<T>): Watched<T> {
  return { ...resource, labelSelector: { matchLabels: { [componentLabel]: "redis" } } };
}

export const Revisions: Watched<RedkeyConfig> = RedkeyConfig;
export const StatefulSets = ours(StatefulSet);
export const ConfigMaps = ours(ConfigMap);
export const Secrets = ours(Secret);
export const Pods = ours(Pod);
export const Services = ours({ apiVersion: "v1", kind: "Service", plural: "services", namespaced: true });
export const Budgets = ours({
  apiVersion: "policy/v1",
  kind: "PodDisruptionBudget",
  plural: "poddisruptionbudgets",
  namespaced: true,
});
/** The agents that Redkey Operator runs, one for each cluster. */
export const Robins: Watched = {
  ...Deployment,
  metadataOnly: true,
  labelSelector: { matchLabels: { [componentLabel]: "robin" } },
};

export const byOwner: Index<KubeObject> = (object) => [
  controllerOf(object)?.uid ?? `none in ${object.metadata.namespace}`,
];
