/** Has the API server try a restore's first writes as dry runs, through each CRD's real version. */

import { sameJson } from "../../../../formats/json.ts";
import type { Client } from "../../../../kube/client/client.ts";
import { retryingConflicts } from "../../../../kube/client/conflicts.ts";
import { Crd, type Version } from "../../api/crd.ts";
import { stagingManager } from "../../api/staging.ts";
import { PersistentVolume } from "../../backup/owned-kinds.ts";
import {
  addedFieldsManager,
  createBody,
  finishPatch,
  stagedCrd,
  type Written,
  withSavedFields,
} from "../../decide/restore/requests.ts";
import { rereadCrd } from "../../observe/crds.ts";
import {
  type CustomObject,
  type RestoreCrd,
  type RestoreItem,
  volumeUpdateFor,
  withLatest,
} from "../../observe/restore.ts";

const dryRun = { dryRun: true };
const nothingWritten: Written = new Map();

export async function dryRunStage(client: Client, target: RestoreCrd, version: Version): Promise<void> {
  await retryingConflicts(10, async () => {
    const now = target.live && (await rereadCrd(client, target.name));
    await client[now ? "update" : "create"](Crd, stagedCrd(target, version, now), dryRun);
  });
}

export async function dryRunCreate(client: Client, item: RestoreItem): Promise<void> {
  const writer = client.with({ fieldManager: stagingManager });
  const volume = await volumeUpdateFor(writer, item);
  if (volume) await writer.update(PersistentVolume, volume, dryRun);
  await writer.create(item.resource, createBody(item, nothingWritten), dryRun);
}

export function dryRunFinish(client: Client, item: RestoreItem): Promise<void> {
  const writer = client.with({ fieldManager: stagingManager });
  return withLatest(client, item, item.live, async (now) => {
    const patch = finishPatch(now, item, nothingWritten);
    if (patch) await writer.patch(item.resource, now.metadata, "merge", patch, dryRun);
  });
}

export function dryRunAddFields(client: Client, item: RestoreItem): Promise<void> {
  const writer = client.with({ fieldManager: addedFieldsManager });
  return withLatest(client, item, item.live, async (now) => {
    const { value, added } = withSavedFields(now, item);
    if (added.length === 0) return;
    const written = await writer.update(item.resource, value as unknown as CustomObject, dryRun);
    if (item.target?.version.subresources?.status && !sameJson(written.status, value.status))
      await writer.update(item.resource, { ...written, status: value.status }, { ...dryRun, subresource: "status" });
  });
}
