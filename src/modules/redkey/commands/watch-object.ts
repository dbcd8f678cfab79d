/** Follows one object for a command. */

import { Informers } from "../../../kube/cache/informers.ts";
import type { Client } from "../../../kube/client/client.ts";
import type { KubeObject, ObjectRef, Resource } from "../../../kube/objects/object.ts";

/** Calls `onChange` until it returns true, the object is deleted or `signal` aborts. Resolves to whether it was deleted. */
export async function watchObject<T extends KubeObject>(
  client: Client,
  resource: Resource<T>,
  { namespace, name }: ObjectRef,
  signal: AbortSignal | undefined,
  onChange: (object: T) => boolean | undefined,
): Promise<boolean> {
  let informers: Informers | undefined;
  const watching = new Promise<boolean>((resolve, reject) => {
    informers = new Informers(client, { onListenerError: reject });
    if (signal?.aborted) resolve(false);
    signal?.addEventListener("abort", () => resolve(false));
    const { informer } = informers.subscribe<T>(
      { ...resource, namespace, name },
      {
        onChange: ({ type, object }) => {
          if (type === "deleted" || onChange(object)) resolve(type === "deleted");
        },
        onState: () => {
          if (informer.problem !== undefined && informer.problem.reason !== "ApiUnavailable") reject(informer.problem);
        },
      },
    );
  });
  return watching.finally(() => informers?.stop());
}
