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
 * Without these, Deployments are still migrated, judging by the Job's status alone. The rest are for other kinds, for
 * the cause of a Job without a pod, for the room in a quota, and for workloads that wait. Keelson deletes no ConfigMap,
 * but some clusters ask for that right of whoever changes a ConfigMap's owner.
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

/** To have a ReplicaSet try again, a CronJob repeat a run that was held, and a held Job say why. */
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
