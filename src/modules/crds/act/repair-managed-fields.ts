/** Moves the `managedFields` entries that name a removed version to the storage version. */
import { inParallel } from "../../../kube/async/parallel.ts";
import type { Client } from "../../../kube/client/client.ts";
import { retryingConflicts } from "../../../kube/client/conflicts.ts";
import { ignoring } from "../../../kube/errors.ts";
import { type KubeObject, keyOf } from "../../../kube/objects/object.ts";
import { type Crd, type LiveCrd, servedResourceOf } from "../api/crd.ts";
import { describeRequestError } from "../api/errors.ts";
import { hasStaleEntry, repairedEntries } from "../decide/managed-fields.ts";
import { objectRefs } from "../observe/objects.ts";

/** `read` fetches the object in the first served version. */
export function repairObject(
  client: Client,
  crd: Crd,
  read: () => Promise<KubeObject | undefined>,
  isStale: (version: string) => boolean,
): Promise<void> {
  const resource = servedResourceOf(crd);
  return retryingConflicts(10, async () => {
    const object = await read();
    const entries = object && repairedEntries(object, crd, isStale);
    if (object === undefined || entries === undefined) return;
    const metadata = { resourceVersion: object.metadata.resourceVersion, managedFields: entries };
    await client.patch(resource, object.metadata, "merge", { metadata });
  }).catch(ignoring(404));
}

export async function repairAllObjects(
  client: Client,
  crd: LiveCrd,
  isStale: (version: string) => boolean,
): Promise<void> {
  const resource = servedResourceOf(crd);
  await inParallel(await objectRefs(client, crd, (object) => hasStaleEntry(object, isStale)), (ref) =>
    repairObject(client, crd, () => client.get(resource, ref), isStale).catch((cause: unknown) => {
      const object = `${resource.kind} ${keyOf(ref)}`;
      throw new Error(`cannot repair the managedFields of ${object}: ${describeRequestError(cause)}`, { cause });
    }),
  );
}
