import { summarizeError } from "../../../kube/client/error-summary.ts";
import { ApiError } from "../../../kube/errors.ts";
import type { Resource } from "../../../kube/objects/object.ts";
import { accessDeniedTo, type NotReadyReason } from "../api/not-ready.ts";
import type { Watch } from "../cluster/cluster.ts";

/** Why a watch's cache cannot be trusted yet, or `undefined` if it can. */
export function watchNotReady(
  { synced, isNotifying, problem }: Watch["informer"],
  user: string,
  resource: Resource,
  namespace: string | undefined,
): NotReadyReason | undefined {
  if (problem === undefined)
    return synced && !isNotifying ? undefined : { is: "syncing", message: `still listing ${resource.plural}` };
  if (problem.reason === "KindNotFound") return { is: "stopped", message: problem.message };
  if (problem.reason === "ApiUnavailable")
    return { is: "stopped", message: `cannot watch ${resource.plural} just now` };
  if (problem.cause instanceof ApiError && summarizeError(problem.cause).deniedBy === "impersonation")
    return { is: "stopped", message: `access denied: Keelson is not allowed to impersonate ${user}` };
  return accessDeniedTo(user, resource, ["list", "watch"], namespace);
}
