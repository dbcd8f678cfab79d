/** What keeps a controller, or one of its objects, from being as it should. No message holds a value from an object. */

import type { RbacRule } from "../../../kube/rbac/access-review.ts";

export interface NotReadyReason {
  /** `syncing` passes by itself, `stopped` is the whole controller, and `failing` is some of its rows or writes. */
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
