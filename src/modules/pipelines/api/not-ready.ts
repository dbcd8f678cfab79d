/** Why a controller, or one of its objects, is not ready. No message may contain a value from an object. */

import { groupOf, type Resource } from "../../../kube/objects/object.ts";
import type { RbacRule } from "../../../kube/rbac/access-review.ts";

export interface NotReadyReason {
  /** `syncing` ends by itself. `stopped` affects the whole controller. `failing` affects some rows or writes. */
  readonly is: "syncing" | "stopped" | "failing";
  readonly message: string;
}

export function accessDenied(
  user: string,
  { group, resource, verbs }: RbacRule,
  namespace: string | undefined,
): NotReadyReason {
  const rule = JSON.stringify({ apiGroups: [group], resources: [resource], verbs });
  return {
    is: "stopped",
    message: `access denied: ${user} needs the rule ${rule}${namespace ? ` in namespace ${namespace}` : ""}`,
  };
}

export function accessDeniedTo(user: string, resource: Resource, verbs: string[], namespace?: string): NotReadyReason {
  return accessDenied(user, { group: groupOf(resource), resource: resource.plural, verbs }, namespace);
}
