/** Fills a new Redkey from a backup, once its servers have formed. It happens once, and only into servers that were empty. */

import { sameJson } from "../../../../formats/json.ts";
import { BlockedError } from "../../api/blocked-error.ts";
import type { RevisionSpec } from "../../api/schema.ts";
import type { Observed } from "../../observe/observed.ts";
import type { Decision } from "../common/decision.ts";
import { isAwaitingRestore } from "../common/spec-change.ts";
import { shardMapOf } from "./shards.ts";

/** How long after a failure the restore is tried again. One that had read the whole backup waits longest. */
const retryMs = { transient: 3000, cheap: 10_000, costly: 600_000 };
const costlyReasons = ["BackupDamaged", "InsufficientMemory", "RestoreRefused"];

export function restoreIdOf({ active }: Observed): string {
  return `restore ${active.metadata.uid}`;
}

function sourceNameOf({ restoreFrom }: RevisionSpec): string | undefined {
  return restoreFrom && (restoreFrom.backup ?? `s3://${restoreFrom.s3?.bucket}/${restoreFrom.path}`);
}

/** Throws `BlockedError` if `restoreFrom` is given to a Redkey that has been in use. */
export function checkRestoreIsNew({ redkey, spec, applied, isApplied }: Observed): void {
  const { restore } = redkey.status ?? {};
  const from = sourceNameOf(spec);
  const isKnown = from === restore?.from || (applied !== undefined && from === sourceNameOf(applied.spec));
  if (from === undefined || isApplied || isKnown || (applied === undefined && restore?.phase !== "Complete")) return;
  throw new BlockedError(
    "RestoreRefused",
    "restoreFrom fills only a new Redkey; undo the edit, and restore under another name",
  );
}

/** `undefined` once no restore is left to do. Throws `BlockedError`. */
export function decideRestore(observed: Observed): Decision | undefined {
  if (!isAwaitingRestore(observed)) return undefined;
  const { redkey, spec, restoreSource: place, reachable, transfer, nowMs } = observed;
  const [before, from] = [redkey.status?.restore, sourceNameOf(spec)];
  const stage = { status: "Restoring", substatus: "", actions: [], isPlanned: true, dueMs: nowMs + 1000 };
  if (from !== before?.from && reachable.some(({ server }) => server.keys > 0)) {
    const problem = before
      ? `the servers hold part of ${before.from}; name that in restoreFrom again, or delete the Redkey and its PVCs`
      : "the servers have found keys on their volumes, and a restore never mixes with them; remove restoreFrom, or use new PVCs";
    throw new BlockedError("RestoreRefused", problem);
  }
  if (from === undefined || place === undefined) return { ...stage, is: "acted", restore: null };
  if ("reason" in place) throw new BlockedError(place.reason, place.message);
  const id = restoreIdOf(observed);
  const { progress, endedMs, summary, failure, runIds } = transfer?.id === id ? transfer : {};
  const shardMap = shardMapOf(observed);
  // A primary that has restarted since may have lost what it was given.
  if (summary && sameJson(runIds, shardMap?.runIds))
    return { ...stage, is: "acted", restore: { phase: "Complete", from, keys: summary.keys, totalKeys: summary.keys } };
  const isRunning = transfer !== undefined && transfer.endedMs === undefined;
  const delayMs = !failure?.needsUser
    ? retryMs.transient
    : costlyReasons.includes(failure.reason)
      ? retryMs.costly
      : retryMs.cheap;
  const mayStart = !isRunning && !observed.isTransferLimitReached && nowMs >= (endedMs ?? 0) + delayMs;
  const { stage: phase = "Verifying", keys, totalKeys } = progress ?? {};
  return {
    ...stage,
    is: "waiting",
    actions: mayStart && shardMap ? [{ do: "startTransfer", kind: "restore", id, place, ...shardMap }] : [],
    reason: "Restoring",
    message: failure?.message ?? `Filling the servers from ${from}`,
    refusal: failure?.needsUser ? failure : undefined,
    restore: { phase, from, keys, totalKeys },
  };
}
