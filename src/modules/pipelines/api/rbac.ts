import type { RbacRule } from "../../../kube/rbac/access-review.ts";

const group = "dcontroller.io";

/** Sources and targets need no rule here: they are read and written as each Operator's ServiceAccount. */
export const requiredRules: readonly RbacRule[] = [
  { group, resource: "operators", verbs: ["get", "list", "watch", "patch"] },
  { group, resource: "operators/status", verbs: ["patch"] },
  { group: "", resource: "serviceaccounts", verbs: ["list", "watch", "impersonate"] },
];
