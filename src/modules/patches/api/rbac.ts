import type { RbacRule } from "../../../kube/rbac/access-review.ts";

const group = "redhatcop.redhat.io";

/** In each watched namespace. Targets and sources are absent: those are read with their Patch's account. */
export const requiredRights: readonly RbacRule[] = [
  { group, resource: "patches", verbs: ["get", "list", "watch", "patch"] },
  { group, resource: "patches/status", verbs: ["patch"] },
  { group: "", resource: "serviceaccounts", verbs: ["get", "list", "watch", "impersonate"] },
];

/** For lookups in `/inject`. */
export const injectRights: readonly RbacRule[] = [
  { group: "authorization.k8s.io", resource: "subjectaccessreviews", verbs: ["create"] },
];
