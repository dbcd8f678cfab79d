/** What keeps a controller, or one of its objects, from being as it should. No message holds a value from an object. */

import { summarizeError } from "../../../kube/client/error-summary.ts";
import { ApiError } from "../../../kube/errors.ts";
import { groupOf, type Resource } from "../../../kube/objects/object.ts";
import type { RbacRule } from "../../../kube/rbac/access-review.ts";
import type { Watch } from "../cluster/cluster.ts";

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

export function watchNotReady(
  { synced, isTelling, problem }: Watch["informer"],
  user: string,
  resource: Resource,
  namespace: string | undefined,
): NotReadyReason | undefined {
  if (problem === undefined)
    return synced && !isTelling ? undefined : { is: "syncing", message: `still listing ${resource.plural}` };
  if (problem.reason === "KindNotFound") return { is: "stopped", message: problem.message };
  if (problem.reason === "ApiUnavailable")
    return { is: "stopped", message: `cannot watch ${resource.plural} just now` };
  if (problem.cause instanceof ApiError && summarizeError(problem.cause).deniedBy === "impersonation")
    return { is: "stopped", message: `access denied: Keelson is not allowed to impersonate ${user}` };
  return accessDenied(
    user,
    { group: groupOf(resource), resource: resource.plural, verbs: ["list", "watch"] },
    namespace,
  );
}
