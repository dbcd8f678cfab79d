import type { RbacRule } from "../../../kube/rbac/access-review.ts";

const read = ["get", "list", "watch"];

/** No more than OpenFGA's own operator is given, so that Keelson can take its place. */
export const requiredRules: readonly RbacRule[] = [
  { group: "apps", resource: "deployments", verbs: read },
  { group: "apps", resource: "deployments/status", verbs: ["patch"] },
  { group: "batch", resource: "jobs", verbs: [...read, "create", "delete", "patch"] },
  { group: "", resource: "configmaps", verbs: [...read, "create", "update"] },
];

/**
 * Without these, Deployments are still migrated, judged by the Job's status alone. They add the other kinds, the
 * reason why a Job has no pod, quota checks and waiting workloads. Keelson deletes no ConfigMap, but some clusters
 * require that permission in order to change a ConfigMap's owner.
 */
export const optionalRules: readonly RbacRule[] = [
  { group: "", resource: "pods", verbs: ["list", "watch"] },
  { group: "", resource: "events", verbs: ["list"] },
  { group: "", resource: "resourcequotas", verbs: ["list"] },
  { group: "", resource: "configmaps", verbs: ["delete"] },
  { group: "apps", resource: "statefulsets", verbs: read },
  { group: "apps", resource: "statefulsets/status", verbs: ["patch"] },
  { group: "apps", resource: "daemonsets", verbs: ["list", "watch"] },
  { group: "apps", resource: "daemonsets/status", verbs: ["patch"] },
  { group: "batch", resource: "cronjobs", verbs: ["list", "watch"] },
];

export const gateRules: readonly RbacRule[] = [
  { group: "", resource: "pods", verbs: ["list", "watch", "patch", "delete"] },
  { group: "apps", resource: "statefulsets", verbs: read },
  { group: "apps", resource: "replicasets", verbs: read },
  { group: "apps", resource: "controllerrevisions", verbs: ["list", "watch"] },
];

/** To make a ReplicaSet retry refused pods, make a CronJob repeat a held run, and set a held Job's conditions. */
export const optionalGateRules: readonly RbacRule[] = [
  { group: "apps", resource: "replicasets/status", verbs: ["patch"] },
  { group: "batch", resource: "cronjobs/status", verbs: ["patch"] },
  { group: "batch", resource: "jobs/status", verbs: ["patch"] },
];

/** Across the cluster, to keep the list of pods that may pass the webhook while it is down. */
export function passListRules(name: string): RbacRule[] {
  const verbs = ["list", "watch", "patch"];
  return [{ group: "admissionregistration.k8s.io", resource: "mutatingwebhookconfigurations", verbs, name }];
}
