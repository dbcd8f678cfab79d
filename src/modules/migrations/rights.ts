import type { Right } from "../../kube/rights.ts";

const read = ["get", "list", "watch"];

/** No more than OpenFGA's own operator is given, so that Keelson can take its place. */
export const requiredRights: readonly Right[] = [
  { group: "apps", resource: "deployments", verbs: read },
  { group: "apps", resource: "deployments/status", verbs: ["patch"] },
  { group: "batch", resource: "jobs", verbs: [...read, "create", "delete", "patch"] },
  { group: "", resource: "configmaps", verbs: [...read, "create", "update"] },
];

/** Without these, Deployments are still migrated, judging by the Job's status alone. */
export const optionalRights: readonly Right[] = [
  { group: "", resource: "pods", verbs: ["list", "watch"] },
  { group: "apps", resource: "statefulsets", verbs: read },
];

export const gateRights: readonly Right[] = [
  { group: "", resource: "pods", verbs: ["list", "watch", "patch", "delete"] },
  { group: "apps", resource: "statefulsets", verbs: read },
  { group: "apps", resource: "replicasets", verbs: read },
  { group: "apps", resource: "controllerrevisions", verbs: ["list", "watch"] },
];
