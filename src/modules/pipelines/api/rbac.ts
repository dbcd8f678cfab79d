import type { RbacRule } from "../../../kube/rbac/access-review.ts";

const group = "dcontroller.io";

/** Sources and targets are absent: those are read and written with each Operator's account. */
export const requiredRules: readonly RbacRule[] = [
  { group, resource: "operators", verbs: ["get", "list", "watch", "patch"] },
  { group, resource: "operators/status", verbs: ["patch"] },
  { group: "", resource: "serviceaccounts", verbs: ["list", "watch", "impersonate"] },
];
