/** Stages a CRD for a restore, and unstages it afterwards. No write overwrites a concurrent change. */
import { sameJson } from "../../../../formats/json.ts";
import type { Client } from "../../../../kube/client/client.ts";
import { retryingConflicts } from "../../../../kube/client/conflicts.ts";
import { ignoring } from "../../../../kube/errors.ts";
import { managedFieldsForPatch, managedFieldsOf } from "../../../../kube/objects/managed-fields.ts";
import { Crd, type LiveCrd, resourceOf, type Version, versionOf } from "../../api/crd.ts";
import { staged, stagingManager, stagingRecordOf, stagingVersion, unstaged } from "../../api/staging.ts";
import { stagedCrd } from "../../decide/restore/requests.ts";
import { awaitEstablished, awaitServed, rereadCrd } from "../../observe/crds.ts";
import type { RestoreCrd } from "../../observe/restore.ts";

/** Creates the CRD if it is missing. Resolves once it is served. */
export async function stage(
  client: Client,
  target: RestoreCrd,
  version: Version | undefined,
  timeoutMs: number,
): Promise<void> {
  const writer = client.with({ fieldManager: stagingManager });
  const { name, live } = target;
  if (live === undefined) await writer.create(Crd, stagedCrd(target, version, undefined));
  else if (version) await setVersions(writer, name, (now) => stagedCrd(target, version, now), timeoutMs);
  await awaitEstablished(client, { name }, timeoutMs);
}

/** Restores the CRD's own versions, and then their field managers, so that their next apply meets no conflict. */
export async function unstage(client: Client, { name }: RestoreCrd, timeoutMs: number): Promise<void> {
  const writer = client.with({ fieldManager: stagingManager });
  const live = await client.get(Crd, { name });
  const record = live && stagingRecordOf(live);
  if (live === undefined || record === undefined) return;
  if (versionOf(live, stagingVersion.name)) await forgetStagingVersion(writer, live);
  await setVersions(writer, name, (now) => staged(now, undefined, record.isNew), timeoutMs);
  await retryingConflicts(10, async () => {
    const real = unstaged(await rereadCrd(client, name));
    const managedFields = managedFieldsForPatch(managedFieldsOf(real));
    await writer.update(Crd, { ...real, metadata: { ...real.metadata, managedFields } });
  });
}

function setVersions(client: Client, name: string, change: (now: LiveCrd) => Crd, timeoutMs: number): Promise<void> {
  return retryingConflicts(10, async () => {
    const now = await rereadCrd(client, name);
    const next = change(now);
    if (sameJson(now.spec.versions, next.spec.versions)) return;
    await awaitServed(client, now, () => client.update(Crd, next), timeoutMs);
  });
}

/** An entry of `managedFields` that names a version which is gone makes every server-side apply of its object fail. */
async function forgetStagingVersion(client: Client, crd: LiveCrd): Promise<void> {
  const resource = resourceOf(crd, stagingVersion.name);
  await retryingConflicts(10, async () => {
    for (const object of await client.list(resource, { metadataOnly: true })) {
      const kept = managedFieldsOf(object).filter(({ apiVersion }) => apiVersion !== resource.apiVersion);
      if (kept.length === managedFieldsOf(object).length) continue;
      const metadata = { resourceVersion: object.metadata.resourceVersion, managedFields: managedFieldsForPatch(kept) };
      await client.patch(resource, object.metadata, "merge", { metadata }).catch(ignoring(404));
    }
  });
}
