/** Fills a new Redkey from a backup, once its servers have formed. It happens once, and only into servers that were empty. */

import { sameJson } from "../../../../formats/json.ts";
import { backoffMs } from "../../../../kube/async/timing.ts";
import { urlOf } from "../../api/backup-record.ts";
import { BlockedError } from "../../api/blocked-error.ts";
import { restoredLabel } from "../../api/names.ts";
import type { RevisionSpec } from "../../api/schema.ts";
import type { Observed } from "../../observe/observed.ts";
import type { Decision } from "../common/decision.ts";
import { isAwaitingRestore } from "../common/spec-change.ts";
import { shardMapOf } from "./shards.ts";

const retryBackoff = { minMs: 1500, maxMs: 60_000 };
/** These are found only by reading the whole backup, so they are not tried again soon. An edit is. */
const costlyReasons = ["BackupDamaged", "InsufficientMemory", "RestoreRefused"];
const costlyRetryMs = 600_000;
const failuresUntilError = 3;

/** A RedkeyBackup of one name may be created again, and is then another backup. */
export function restoreIdOf({ active, restoreSource: place }: Observed): string {
  return `restore ${active.metadata.uid} ${place && "path" in place ? urlOf(place) : ""}`;
}

function sourceNameOf({ restoreFrom }: RevisionSpec): string | undefined {
  return restoreFrom && (restoreFrom.backup ?? `s3://${restoreFrom.s3?.bucket}/${restoreFrom.path}`);
}

/** Throws `BlockedError` if `restoreFrom` is given to a Redkey that has been in use. */
export function checkRestoreIsNew(observed: Observed): void {
  const { redkey, spec, previousSpec, isApplied } = observed;
  const { restore } = redkey.status ?? {};
  const from = sourceNameOf(spec);
  const isKnown = from === restore?.from || (previousSpec !== undefined && from === sourceNameOf(previousSpec));
  if (from === undefined || isApplied || isKnown || isAwaitingRestore(observed)) return;
  throw new BlockedError(
    "RestoreRefused",
    "restoreFrom fills only a new Redkey; undo the edit, and restore under another name",
  );
}

/** `undefined` once no restore is left to do. Throws `BlockedError`. */
export function decideRestore(observed: Observed): Decision | undefined {
  if (!isAwaitingRestore(observed)) return undefined;
  const { redkey, spec, restoreSource: place, reachable, pvcs, transfer, nowMs } = observed;
  const [before, from] = [redkey.status?.restore, sourceNameOf(spec)];
  const stage = { status: "Restoring", substatus: "", actions: [], isPlanned: true, dueMs: nowMs + 1000 };
  const id = restoreIdOf(observed);
  const isRunning = transfer !== undefined && transfer.endedMs === undefined;
  // That of an earlier revision is being stopped, and may yet write keys.
  if (isRunning && transfer.id !== id) return { ...stage, is: "waiting", reason: "Restoring" };
  const hasKeys = reachable.some(({ server }) => server.keys > 0);
  // The Redkey has been created again on its own volumes.
  if (hasKeys && from && !before && pvcs.some(({ metadata }) => metadata.annotations?.[restoredLabel] === from))
    return { ...stage, is: "acted", restore: { phase: "Complete", from } };
  if (place && "reason" in place) throw new BlockedError(place.reason, place.message);
  const location = place && urlOf(place);
  if (hasKeys && location !== before?.location) {
    const problem = before
      ? `the servers hold part of ${before.location}; name that in restoreFrom again, or delete the Redkey and its PVCs`
      : "the servers have found keys on their volumes, and a restore never mixes with them; remove restoreFrom, or use new PVCs";
    throw new BlockedError("RestoreRefused", problem);
  }
  if (from === undefined || place === undefined) return { ...stage, is: "acted", restore: null };
  const { progress, endedMs, summary, failure, failures = 0, runIds } = transfer?.id === id ? transfer : {};
  const { stage: phase = "Verifying", keys, totalKeys } = progress ?? {};
  const shardMap = shardMapOf(observed);
  // A primary that has restarted since may have lost what it was given.
  if (summary && sameJson(runIds, shardMap?.runIds))
    return { ...stage, is: "acted", restore: { phase: "Complete", from, location, keys: summary.keys, totalKeys } };
  const delayMs = costlyReasons.includes(failure?.reason ?? "") ? costlyRetryMs : backoffMs(retryBackoff, failures);
  const mayStart = !isRunning && !observed.isTransferLimitReached && nowMs >= (endedMs ?? 0) + delayMs;
  return {
    ...stage,
    is: "waiting",
    actions: mayStart && shardMap ? [{ do: "startTransfer", kind: "restore", id, place, ...shardMap }] : [],
    reason: "Restoring",
    message: failure?.message ?? `Filling the servers from ${from}`,
    refusal: failure?.needsUser || failures >= failuresUntilError ? failure : undefined,
    restore: { phase, from, location, keys, totalKeys },
  };
}
