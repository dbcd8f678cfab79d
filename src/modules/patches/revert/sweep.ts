import type { Client } from "../../../kube/client.ts";
import { Secret } from "../../../kube/kinds.ts";
import { refOf } from "../../../kube/objects.ts";
import type { Scope } from "../../../runtime/cache.ts";
import { Patch } from "../kind.ts";
import { patchAnnotation, recordLabel } from "./records.ts";

/** Deletes the records of Patches that are gone, as when a finalizer was removed by hand. They may hold secrets. */
export async function sweepRecords(client: Client, namespace: string, scope: Scope): Promise<void> {
  const labelSelector = { matchExpressions: [{ key: recordLabel, operator: "Exists" }] };
  const uids = new Map<string, string | undefined>();
  for (const { metadata } of await client.list(Secret, { namespace, labelSelector, metadataOnly: true })) {
    const key = metadata.annotations?.[patchAnnotation] ?? "";
    const ref = refOf(key);
    if (ref.namespace === undefined || (scope !== "all" && !scope.includes(ref.namespace))) continue;
    if (!uids.has(key)) uids.set(key, (await client.get(Patch, ref))?.metadata.uid);
    if (uids.get(key) !== metadata.labels?.[recordLabel]) await client.delete(Secret, metadata);
  }
}
