import type { RbacRule } from "../../../kube/rbac/access-review.ts";

const group = "redhatcop.redhat.io";

/** Needed in each watched namespace. Targets and sources are not listed: they are read as the Patch's ServiceAccount. */
export const rbacRules: readonly RbacRule[] = [
  { group, resource: "patches", verbs: ["get", "list", "watch", "patch"] },
  { group, resource: "patches/status", verbs: ["patch"] },
  { group: "", resource: "serviceaccounts", verbs: ["get", "list", "watch", "impersonate"] },
];

/** For lookups in `/inject`. */
export const injectRules: readonly RbacRule[] = [
  { group: "authorization.k8s.io", resource: "subjectaccessreviews", verbs: ["create"] },
];
