/** Undoes an update of a CRD, unless that would lose what has been written since. */
import type { Client } from "../../../../kube/client/client.ts";
import { retryingConflicts } from "../../../../kube/client/conflicts.ts";
import { managedFieldsOf } from "../../../../kube/objects/managed-fields.ts";
import {
  Crd,
  hasWebhook,
  type LiveCrd,
  servedVersionsOf,
  storageVersionOf,
  storedVersionsOf,
  versionOf,
} from "../../api/crd.ts";
import { isWrittenAfter } from "../../check/concurrent-writes.ts";
import { checkObjects } from "../../check/objects.ts";
import type { CheckedPlan } from "../../check/update.ts";
import { updateBodyOf } from "../../decide/update.ts";
import { diffCrd } from "../../diff/diff.ts";
import { lossTokenOf } from "../../diff/loss-token.ts";
import { awaitServed } from "../../observe/crds.ts";
import { filteredLister, firstObject, objectLister } from "../../observe/objects.ts";
import { finishMetadata } from "./write.ts";

/** Resolves to a clause for the user that says how the CRD was left, or to `undefined` if it was not rolled back. */
export async function rollBack(
  client: Client,
  { installer }: CheckedPlan,
  earlier: LiveCrd,
  written: LiveCrd,
  timeoutMs: number,
): Promise<string | undefined> {
  const { name } = earlier.metadata;
  const writer = client.with({ fieldManager: installer.manager });
  const writtenSince = filteredLister(objectLister(client, written), (one) => isWrittenAfter(one, written));

  // The API server refuses to drop a new storage version while `status.storedVersions` lists it.
  const added = written.spec.versions.filter(
    (one) => storedVersionsOf(written).includes(one.name) && !versionOf(earlier, one.name),
  );
  const versions = [...earlier.spec.versions, ...added.map((one) => ({ ...one, served: false, storage: false }))];
  const conversion = (added.length > 0 && !hasWebhook(earlier) ? written : earlier).spec.conversion;
  const first = { ...earlier, spec: { ...earlier.spec, versions, conversion } };
  const options = { lossesOnly: true, progress: (): void => undefined };
  const { findings } = await checkObjects(client, written, first, diffCrd(written, first), options, writtenSince);
  if (findings.some(({ severity, objects }) => severity === "loss" && objects?.length)) return undefined;

  let current = await replace(writer, written, first, timeoutMs);
  if (storedVersionsOf(written).length > storedVersionsOf(earlier).length) {
    const { name: version } = servedVersionsOf(earlier)[0] ?? storageVersionOf(earlier);
    const mayHaveNewObjects = await firstObject(writtenSince, version).then(Boolean, () => true);
    if (mayHaveNewObjects) {
      const next = `keelson crd migrate-storage ${name}`;
      await finishMetadata(writer, current, () => managedFieldsOf(earlier));
      return `the earlier CRD was put back, but objects may be stored as ${storageVersionOf(written).name} by now; run ${next}`;
    }
    const status = { storedVersions: storedVersionsOf(earlier) };
    await writer.patch(Crd, { name }, "merge", { status }, { subresource: "status" });
    if (added.length > 0) current = await replace(writer, current, earlier, timeoutMs);
  }
  await finishMetadata(writer, current, () => managedFieldsOf(earlier));
  return "the earlier CRD was put back";
}

/** Fails if someone else has changed the spec since `from`. */
function replace(client: Client, from: LiveCrd, to: Crd, timeoutMs: number): Promise<LiveCrd> {
  const token = lossTokenOf(from, to, diffCrd(from, to));
  const update = (): Promise<LiveCrd> =>
    retryingConflicts(10, async () => {
      const now = await client.get(Crd, from.metadata);
      if (now === undefined || now.metadata.generation !== from.metadata.generation)
        throw new Error(`${from.metadata.name} was not put back, as someone else has changed it`);
      return client.update(Crd, updateBodyOf(now, to, token));
    });
  return awaitServed(client, from, update, timeoutMs);
}
