/** Carries out a restore plan. A child is created before its owner, so that the owner's controller finds it. */

import { inParallel } from "../../../../kube/async/parallel.ts";
import type { Client } from "../../../../kube/client/client.ts";
import { ApiError } from "../../../../kube/errors.ts";
import { describeRequestError } from "../../api/errors.ts";
import { stagingVersion } from "../../api/staging.ts";
import { dryRunCreate } from "../../check/restore/dry-run.ts";
import {
  type ContentWrite,
  contentWriteOf,
  isToBeLinked,
  type RestoreChoices,
  type RestorePlan,
  staleOwnersOf,
} from "../../decide/restore/plan.ts";
import { detachPatch, finishPatch, linkPatch, type Written } from "../../decide/restore/requests.ts";
import { controllersIn } from "../../observe/controllers.ts";
import type { RestoreItem } from "../../observe/restore.ts";
import { ObjectWriter } from "./object-writer.ts";
import { stage, unstage } from "./stage.ts";

export interface WriteOptions extends RestoreChoices {
  readonly timeoutMs: number;
  readonly progress: (text: string) => void;
  /** Stops the restore between two objects. The CRDs are still unstaged. */
  readonly signal?: AbortSignal;
}

/** An object that cannot be written is added to the plan's failures, and the others go ahead. */
export async function carryOutRestore(client: Client, plan: RestorePlan, options: WriteOptions): Promise<Written> {
  const { targets, items, failures, stagings } = plan;
  const { addsFields, allowsRace, timeoutMs, progress, signal } = options;
  const writer = new ObjectWriter(client, plan);
  const attempt = async (item: RestoreItem, write: () => Promise<void>): Promise<void> => {
    signal?.throwIfAborted();
    if (failures.has(item)) return;
    await write().catch((error: unknown) =>
      failures.add(item, describeRequestError(error), (one) => writer.exists(one)),
    );
  };
  const create = (item: RestoreItem): Promise<void> =>
    writer.create(item).catch(async (error: unknown) => {
      const isStaged = item.target && stagings.get(item.target) === stagingVersion;
      if (!(error instanceof ApiError) || !isStaged) throw error;
      // Admission for all versions of a group may refuse the staging version, and accept the real one.
      await dryRunCreate(client, item).catch(() => Promise.reject(error));
      if (allowsRace || controllersIn([item.saved]).length === 0) return writer.create(item, { skipsStaging: true });
      throw new Error(`${describeRequestError(error)}; --allow-race creates it first and writes its status after`);
    });
  const writes: Record<ContentWrite, (item: RestoreItem) => Promise<void>> = {
    create,
    "restore-status": (item) => writer.restoreStatus(item),
    "add-fields": (item) => writer.addFields(item),
  };

  const toLink = new Set(items.filter(isToBeLinked));
  signal?.throwIfAborted();
  for (const item of toLink)
    if (staleOwnersOf(item).length > 0) await attempt(item, () => writer.patchMetadata(item, detachPatch));
  try {
    await inParallel(targets, (target) => stage(client, target, stagings.get(target), timeoutMs));
    for (const [index, item] of items.entries()) {
      const write = contentWriteOf(item, addsFields);
      if (write) await attempt(item, () => writes[write](item));
      for (const child of item.children.filter((one) => toLink.has(one) && writer.exists(one)))
        await attempt(child, () => writer.patchMetadata(child, linkPatch));
      if ((index + 1) % 500 === 0) progress(`${index + 1} of ${items.length} objects`);
    }
    await inParallel([...toLink], (item) =>
      attempt(item, () => writer.patchMetadata(item, linkPatch).then(() => writer.patchMetadata(item, finishPatch))),
    );
  } finally {
    // All at once, so that one failure leaves no other CRD staged.
    await inParallel(targets, (target) => unstage(client, target, timeoutMs), targets.length);
  }
  return writer.written;
}
