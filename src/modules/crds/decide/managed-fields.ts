/** An entry of an object's `managedFields` that names a version which is gone makes every server-side apply of it fail. */
import type { JsonObject } from "../../../formats/json.ts";
import type { Client } from "../../../kube/client/client.ts";
import { retryingConflicts } from "../../../kube/client/conflicts.ts";
import { ignoring } from "../../../kube/errors.ts";
import { entriesOf, mergedByWriter } from "../../../kube/objects/managed-fields.ts";
import type { KubeObject, ObjectRef } from "../../../kube/objects/object.ts";
import { type Crd, resourceOf, servedOf, servedResourceOf, storageOf } from "../api/crd.ts";

/** The objects with an entry that names a stale version. */
export async function staleObjects(
  client: Client,
  crd: Crd,
  isStale: (version: string) => boolean,
): Promise<ObjectRef[]> {
  const [served] = servedOf(crd);
  if (served === undefined) return [];
  let refs: ObjectRef[] = [];
  for await (const { items, first } of client.pages(resourceOf(crd, served.name), { metadataOnly: true })) {
    const stale = items.filter((object) => entriesOf(object).some((entry) => isStale(versionIn(entry))));
    refs = (first ? [] : refs).concat(stale.map(({ metadata: { namespace, name } }) => ({ namespace, name })));
  }
  return refs;
}

/** Gives the stale entries of one object to the storage version. `read` fetches it, in the first served version. */
export function relabel(
  client: Client,
  crd: Crd,
  read: () => Promise<KubeObject | undefined>,
  isStale: (version: string) => boolean,
): Promise<void> {
  const resource = servedResourceOf(crd);
  return retryingConflicts(10, async () => {
    const object = await read();
    const entries = object && relabelled(object, crd, isStale);
    if (object === undefined || entries === undefined) return;
    const metadata = { resourceVersion: object.metadata.resourceVersion, managedFields: entries };
    await client.patch(resource, object.metadata, "merge", { metadata });
  }).catch(ignoring(404));
}

/**
 * A path that a webhook has renamed stays in the entry and owns nothing, until that manager's next apply replaces it. An
 * object with no entry at all would conflict with that apply.
 */
export function relabelled(
  object: KubeObject,
  crd: Crd,
  isStale: (version: string) => boolean,
): JsonObject[] | undefined {
  const entries = entriesOf(object);
  if (!entries.some((entry) => isStale(versionIn(entry)))) return undefined;
  const { apiVersion } = resourceOf(crd, storageOf(crd).name);
  return mergedByWriter(entries.map((entry) => (isStale(versionIn(entry)) ? { ...entry, apiVersion } : entry)));
}

function versionIn({ apiVersion }: JsonObject): string {
  return String(apiVersion).replace(/^.*\//, "");
}
