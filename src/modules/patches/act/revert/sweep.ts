import type { Client } from "../../../../kube/client/client.ts";
import { ignoring } from "../../../../kube/errors.ts";
import { Secret } from "../../../../kube/objects/kinds.ts";
import { refOf } from "../../../../kube/objects/object.ts";
import type { Scope } from "../../../../runtime/controller/cache.ts";
import { recordLabel } from "../../../../runtime/target-writes/revert-records.ts";
import { Patch, revertFinalizer } from "../../api/kind.ts";
import { ownerAnnotation } from "../../api/revert-record.ts";

/** Deletes records that no Patch will revert from, as when a finalizer was removed by hand. They may hold secrets. */
export async function sweepRecords(client: Client, namespace: string, scope: Scope): Promise<void> {
  const labelSelector = { matchExpressions: [{ key: recordLabel, operator: "Exists" }] };
  const uids = new Map<string, string | undefined>();
  for (const { metadata } of await client.list(Secret, { namespace, labelSelector, metadataOnly: true })) {
    const key = metadata.annotations?.[ownerAnnotation] ?? "";
    const ref = refOf(key);
    if (ref.namespace === undefined || (scope !== "all" && !scope.includes(ref.namespace))) continue;
    if (!uids.has(key)) {
      const owner = (await client.get(Patch, ref))?.metadata;
      uids.set(key, owner?.finalizers?.includes(revertFinalizer) ? owner.uid : undefined);
    }
    if (uids.get(key) === metadata.labels?.[recordLabel]) continue;
    const preconditions = { resourceVersion: metadata.resourceVersion };
    await client.delete(Secret, metadata, { preconditions }).catch(ignoring(409));
  }
}
