import type { ReconcileContext } from "../../../runtime/controller/controller.ts";
import type { Redkey } from "../api/kind.ts";
import { robinSuffix } from "../api/names.ts";
import { isOwnedBy } from "../observe/objects.ts";
import { Robins } from "../observe/watched.ts";
import { deleteObject } from "./kubernetes-writes.ts";

/**
 * Deletes Robin, the agent that Redkey Operator runs beside each cluster. Resolves to true once its Deployment and pod
 * are gone. Until then Robin controls the servers and the revisions.
 */
export async function stopRobin(redkey: Redkey, context: ReconcileContext, isPaused: boolean): Promise<boolean> {
  const { namespace, name } = redkey.metadata;
  const object = context.cache.get(Robins, { namespace, name: `${name}${robinSuffix}` });
  if (object === undefined || !isOwnedBy(redkey, object)) return true;
  if (isPaused || object.metadata.deletionTimestamp !== undefined) return false;
  const message = `Stopping Deployment ${object.metadata.name}; if it comes back, Redkey Operator is still running`;
  context.recordEvent({ type: "Normal", reason: "Adopting", message });
  await deleteObject({ object, propagation: "Foreground" }, context);
  return false;
}
