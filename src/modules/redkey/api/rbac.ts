import type { RbacRule } from "../../../kube/rbac/access-review.ts";

const group = "redkey.inditex.dev";
const read = ["get", "list", "watch"];
const own = [...read, "create", "patch", "delete"];

export const requiredRules: readonly RbacRule[] = [
  { group, resource: "redkeys", verbs: read },
  { group, resource: "redkeys/status", verbs: ["patch"] },
  { group, resource: "redkeyconfigs", verbs: [...read, "create", "delete"] },
  { group, resource: "redkeyconfigs/status", verbs: ["patch"] },
  { group: "apps", resource: "statefulsets", verbs: own },
  // To stop Redkey Operator's agent when a cluster is adopted.
  { group: "apps", resource: "deployments", verbs: [...read, "delete"] },
  { group: "policy", resource: "poddisruptionbudgets", verbs: own },
  { group: "networking.k8s.io", resource: "networkpolicies", verbs: own },
  ...["services", "configmaps", "secrets"].map((resource) => ({ group: "", resource, verbs: own })),
  // To say why a StatefulSet cannot make a pod.
  { group: "", resource: "events", verbs: ["list"] },
  { group: "", resource: "pods", verbs: [...read, "patch", "delete"] },
  { group: "", resource: "pods/status", verbs: ["patch"] },
  { group: "", resource: "persistentvolumeclaims", verbs: [...read, "patch", "delete"] },
];

/** Without these, only backups are off. */
export const backupRules: readonly RbacRule[] = [
  { group: "keelson.dev", resource: "redkeybackups", verbs: own },
  { group: "keelson.dev", resource: "redkeybackups/status", verbs: ["patch"] },
];

/** Optional and cluster-wide. Watching cordoned nodes reveals a drain even without the eviction webhook. */
export const nodeRules: readonly RbacRule[] = [{ group: "", resource: "nodes", verbs: ["list", "watch"] }];
