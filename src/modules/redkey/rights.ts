import type { Right } from "../../kube/rights.ts";

const group = "redkey.inditex.dev";
const read = ["get", "list", "watch"];
const own = [...read, "create", "patch", "delete"];

export const requiredRights: readonly Right[] = [
  { group, resource: "redkeys", verbs: read },
  { group, resource: "redkeys/status", verbs: ["patch"] },
  { group, resource: "redkeyconfigs", verbs: [...read, "create", "delete"] },
  { group, resource: "redkeyconfigs/status", verbs: ["patch"] },
  { group: "apps", resource: "statefulsets", verbs: own },
  // To stop Redkey Operator's agent when a cluster is adopted.
  { group: "apps", resource: "deployments", verbs: [...read, "delete"] },
  { group: "policy", resource: "poddisruptionbudgets", verbs: own },
  ...["services", "configmaps", "secrets"].map((resource) => ({ group: "", resource, verbs: own })),
  { group: "", resource: "pods", verbs: [...read, "delete"] },
  { group: "", resource: "persistentvolumeclaims", verbs: ["list", "patch", "delete"] },
];
