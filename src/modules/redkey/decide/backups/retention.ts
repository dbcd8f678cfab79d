/**
 * Decides which scheduled backups go. Only a Redkey's own count, by its UID, so one that is created again, empty, never
 * displaces the backups of the earlier one.
 */

import { sameJson } from "../../../../formats/json.ts";
import { timestamp } from "../../../../formats/time.ts";
import type { Redkey, RedkeyBackup } from "../../api/kind.ts";
import { scheduledByLabel } from "../../api/names.ts";
import type { RevisionSpec } from "../../api/schema.ts";
import { restoreSourceOf } from "../../observe/backups.ts";
import type { Observed } from "../../observe/observed.ts";
import { type Action, deleteAction } from "../common/decision.ts";
import { noUpkeep, type Upkeep } from "../common/upkeep.ts";
import { type BackupPhase, backupPhaseOf, newestFirst, setBackupStatus, takenMs } from "./backup-status.ts";
import { attemptIdOf } from "./take.ts";

const defaultKeep = 7;
const keptFailures = 3;
const retryMs = 300_000;

/** The complete scheduled backups that `keep` has no room for. */
export function expiredBackups(
  redkey: Redkey,
  spec: RevisionSpec,
  backups: readonly RedkeyBackup[],
  restoring: readonly Redkey[] = [],
): RedkeyBackup[] {
  if (spec.backups === undefined) return [];
  const complete = scheduledIn(redkey, backups, "Complete");
  // Backups of a Redkey that has lost its keys are complete too, and would soon be the only ones.
  const spared = [lastBeforeLoss(redkey, backups), complete.find(({ status }) => status?.keys)];
  return complete
    .slice(spec.backups.keep ?? defaultKeep)
    .filter(
      (backup) =>
        !spared.includes(backup) &&
        !backup.status?.precedesLoss &&
        !restoring.some((other) => readsFrom(other, backup)),
    );
}

function lastBeforeLoss(redkey: Redkey, backups: readonly RedkeyBackup[]): RedkeyBackup | undefined {
  const lossMs = Date.parse(redkey.status?.lastLoss?.time ?? "");
  return scheduledIn(redkey, backups, "Complete").find((backup) => takenMs(backup) < lossMs);
}

function readsFrom({ metadata, spec }: Redkey, backup: RedkeyBackup): boolean {
  const isNamed =
    spec?.restoreFrom?.backup === backup.metadata.name && metadata.namespace === backup.metadata.namespace;
  const source = restoreSourceOf({ restoreFrom: spec?.restoreFrom }, undefined);
  return isNamed || (source !== undefined && "path" in source && source.path === backup.status?.path);
}

function scheduledIn(redkey: Redkey, backups: readonly RedkeyBackup[], phase: BackupPhase): RedkeyBackup[] {
  const isOurs = ({ metadata }: RedkeyBackup): boolean => metadata.labels?.[scheduledByLabel] === redkey.metadata.uid;
  return newestFirst(backups.filter((backup) => isOurs(backup) && backupPhaseOf(backup) === phase));
}

/** `isIdle`: no backup is waiting to be taken. */
export function applyRetention(observed: Observed, isIdle: boolean): Upkeep {
  const { redkey, applied, backups = [], transfer, isPaused, nowMs } = observed;
  const beforeLoss = lastBeforeLoss(redkey, backups);
  if (beforeLoss && !beforeLoss.status?.precedesLoss)
    return { actions: setBackupStatus(beforeLoss, "Complete", {}, { precedesLoss: true }, nowMs), dueMs: nowMs + 1000 };
  // An edit that raises `keep` may be queued behind the applied revision.
  if (applied === undefined || isPaused || !sameJson(applied.spec.backups, redkey.spec?.backups)) return noUpkeep;
  const failed = scheduledIn(redkey, backups, "Failed").slice(keptFailures);
  const mayStart = isIdle && !observed.isTransferLimitReached && (!transfer || transfer.endedMs !== undefined);
  const actions = [
    ...failed.flatMap((backup) => deleteAction(backup)),
    ...(deleteMarked(observed, mayStart) ?? markExpired(observed, applied.spec, mayStart)),
  ];
  return { actions, dueMs: actions.length > 0 ? nowMs + 1000 : undefined };
}

/** The newest backup is looked up in its bucket first, so that an older one never goes in favour of one that is gone. */
function markExpired(observed: Observed, spec: RevisionSpec, mayStart: boolean): Action[] {
  const { redkey, backups = [], transfer, nowMs } = observed;
  const expired = expiredBackups(redkey, spec, backups, observed.restoring);
  const [newest] = scheduledIn(redkey, backups, "Complete");
  if (expired.length === 0 || newest === undefined) return [];
  const id = `check ${[newest, ...expired].map(({ metadata }) => metadata.uid)}`;
  const { endedMs, failure } = transfer?.id === id ? transfer : {};
  if (endedMs !== undefined && failure === undefined)
    return expired.flatMap((backup) => setBackupStatus(backup, "Deleting", {}, {}, nowMs));
  if (endedMs !== undefined && (failure?.reason === "BackupNotFound" || failure?.reason === "BackupDamaged"))
    return setBackupStatus(newest, "Failed", failure, {}, nowMs);
  if (mayStart && nowMs >= (endedMs ?? 0) + retryMs) return start("check", id, newest, observed);
  const message = `No old backup is removed while ${newest.metadata.name} cannot be looked up: ${failure?.message}`;
  return failure && nowMs - (endedMs ?? 0) < 5000
    ? [{ do: "recordEvent", notice: { type: "Warning", reason: "RetentionFailed", message, once: id } }]
    : [];
}

/** `undefined` if there is nothing to do now. */
function deleteMarked(observed: Observed, mayStart: boolean): Action[] | undefined {
  const { backups = [], transfer, nowMs } = observed;
  const marked = backups.filter((backup) => backupPhaseOf(backup) === "Deleting");
  const current = marked.find((backup) => attemptIdOf(backup) === transfer?.id);
  if (current && transfer?.endedMs !== undefined) {
    const fields = { failures: (current.status?.failures ?? 0) + 1, retryAt: timestamp(nowMs + retryMs) };
    return transfer.failure
      ? setBackupStatus(current, "Deleting", transfer.failure, fields, nowMs)
      : deleteAction(current);
  }
  const due = marked.find(({ status }) => !(Date.parse(status?.retryAt ?? "") > nowMs));
  return due && mayStart ? start("delete", attemptIdOf(due), due, observed) : undefined;
}

/** The Redkey's present credentials are used for its present bucket, since the Secret may have been renamed. */
function start(kind: "check" | "delete", id: string, { status }: RedkeyBackup, { applied }: Observed): Action[] {
  const [{ s3, path } = {}, present] = [status, applied?.spec.backups?.s3];
  if (s3 === undefined || path === undefined) return [];
  const isSameBucket = present?.bucket === s3.bucket && present.endpoint === s3.endpoint;
  return [{ do: "startTransfer", kind, id, place: { s3: isSameBucket ? present : s3, path }, shards: [], runIds: [] }];
}
