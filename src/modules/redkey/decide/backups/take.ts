/** Decides which backup is taken next, and records how it goes. One runs at a time, the oldest first. */

import { timestamp } from "../../../../formats/time.ts";
import { backoffMs } from "../../../../kube/async/timing.ts";
import { type BackupPlace, inheritedPlaceOf } from "../../api/backup-record.ts";
import type { S3Settings } from "../../api/backup-schema.ts";
import type { BlockedReason } from "../../api/blocked-error.ts";
import type { RedkeyBackup } from "../../api/kind.ts";
import { scheduledByLabel } from "../../api/names.ts";
import type { Transfer } from "../../observe/backups.ts";
import type { Observed } from "../../observe/observed.ts";
import type { Action, StartTransfer } from "../common/decision.ts";
import { hasServed, podsToRecreate } from "../common/spec-change.ts";
import type { Upkeep } from "../common/upkeep.ts";
import { backupStatusOf, isAtZero, isBackupUnfinished, newestFirst, setBackupStatus } from "./backup-status.ts";
import { isRescuing, shardMapOf } from "./shards.ts";

const maxFailures = 6;
const retryBackoff = { minMs: 5000, maxMs: 120_000 };
const progressEveryMs = 1000;

export interface BackupUpkeep extends Upkeep {
  /** The backup that is being taken, or starts with this decision. No slot may move meanwhile. */
  readonly running?: string;
  /** A backup that waits only for its turn, or for a retry. No edit may wipe the keys before it. */
  readonly queued?: string;
}

/** Each attempt has its own, so that no result is counted twice. */
export function attemptIdOf({ metadata, status }: RedkeyBackup): string {
  return `${metadata.uid} ${status?.phase === "Deleting" ? "delete" : "take"} ${status?.failures ?? 0}`;
}

export function takeBackups(observed: Observed): BackupUpkeep {
  const { redkey, backups = [], transfer, nowMs } = observed;
  const unfinished =
    isAtZero(redkey) && !observed.objects.statefulSet ? [] : newestFirst(backups.filter(isBackupUnfinished)).reverse();
  const current = unfinished.find((backup) => attemptIdOf(backup) === transfer?.id);
  if (current && transfer?.endedMs === undefined && isRescuing(observed))
    return { actions: [{ do: "cancelTransfer" }], dueMs: nowMs };
  const actions = current && transfer ? report(current, transfer, nowMs) : [];
  let running = transfer?.endedMs === undefined ? current?.metadata.name : undefined;
  let queued = current?.metadata.name;
  const isBusy = (transfer !== undefined && transfer.endedMs === undefined) || observed.isTransferLimitReached;
  for (const backup of unfinished.filter((one) => one !== current)) {
    const start = startOf(backup, observed);
    if ("reason" in start) {
      actions.push(...setBackupStatus(backup, start.isFinal ? "Failed" : "Pending", start, {}, nowMs));
      continue;
    }
    queued ??= backup.metadata.name;
    if (Date.parse(backup.status?.retryAt ?? "") > nowMs) continue;
    if (isBusy || (current ?? running) !== undefined)
      actions.push(
        ...setBackupStatus(backup, "Pending", { reason: "Queued", message: "Waiting for other transfers" }, {}, nowMs),
      );
    else {
      running = backup.metadata.name;
      actions.push(start);
    }
  }
  return { actions, running, queued, dueMs: unfinished.length > 0 ? nowMs + progressEveryMs : undefined };
}

/** The action that starts it, or why it cannot start. */
function startOf(
  backup: RedkeyBackup,
  observed: Observed,
): StartTransfer | (BlockedReason & { readonly isFinal?: boolean }) {
  const { redkey, applied, active, nowMs } = observed;
  const [id, inherited] = [attemptIdOf(backup), inheritedPlaceOf(backup)];
  if (inherited !== undefined)
    return "reason" in inherited
      ? inherited
      : { do: "startTransfer", kind: "check", id, place: inherited, shards: [], runIds: [] };
  if ((backup.metadata.labels?.[scheduledByLabel] ?? redkey.metadata.uid) !== redkey.metadata.uid)
    return { reason: "RedkeyReplaced", message: "It was scheduled for an earlier Redkey of this name", isFinal: true };
  const s3 = backup.status?.s3 ?? backup.spec.s3 ?? applied?.spec.backups?.s3;
  // Operations and backups take turns: one that has begun is finished first, unless it is stuck.
  const isOperating =
    active !== applied && active.status?.pinned && !observed.isPaused && active.status.status !== "Error";
  if (!hasServed(observed) || isOperating || podsToRecreate(observed) || (s3 === undefined && active !== applied))
    return { reason: "WaitingForRedkey", message: `Waiting for Redkey ${redkey.metadata.name} to finish an operation` };
  if (s3 === undefined) return { reason: "NoStorage", message: "Neither it nor its Redkey's spec.backups has s3" };
  const shardMap = isRescuing(observed) ? undefined : shardMapOf(observed);
  if (shardMap === undefined)
    return {
      reason: "WaitingForRedkey",
      message: "Waiting until every shard answers as a primary, and no keys are moving",
    };
  const place = { s3, path: backup.status?.path ?? pathOf(backup, s3) };
  const fields = { ...place, startedAt: timestamp(nowMs), retryAt: undefined, keys: 0, bytes: 0 };
  const status = backupStatusOf(backup, "Copying", {}, fields, nowMs);
  return { do: "startTransfer", kind: "take", id, place, ...shardMap, record: { backup, status } };
}

/** The UID keeps apart two backups of one name, also from Kubernetes clusters that share a bucket. */
function pathOf({ metadata, spec }: RedkeyBackup, { prefix = "" }: S3Settings): string {
  const time = metadata.creationTimestamp.replace(/[-:]/g, "");
  const folders = [...prefix.split("/"), metadata.namespace, spec.redkey, `${time}-${metadata.uid.slice(0, 8)}`];
  return folders.filter(Boolean).join("/");
}

function report(backup: RedkeyBackup, { progress, endedMs, summary, failure }: Transfer, nowMs: number): Action[] {
  if (endedMs === undefined) {
    const { stage = "Copying", ...counts } = progress ?? {};
    return setBackupStatus(backup, stage, {}, counts, nowMs);
  }
  const { name } = backup.metadata;
  const event = (type: "Normal" | "Warning", reason: string, message: string): Action => ({
    do: "recordEvent",
    notice: { type, reason, message, once: backup.metadata.uid },
  });
  if (failure === undefined) {
    const { time, ...counts } = summary ?? {};
    const inherited = inheritedPlaceOf(backup) as BackupPlace | undefined;
    const fields = {
      ...inherited,
      ...counts,
      ...(time && { startedAt: timestamp(Date.parse(time)) }),
      totalKeys: undefined,
      completedAt: timestamp(endedMs),
    };
    return [
      ...setBackupStatus(backup, "Complete", {}, fields, nowMs),
      event("Normal", "BackedUp", `Backup ${name} is complete`),
    ];
  }
  const failures = (backup.status?.failures ?? 0) + 1;
  const fields = { failures, keys: undefined, bytes: undefined, totalKeys: undefined };
  // GitOps may well create the Secret a moment after the backup.
  if ((failure.needsUser && failure.reason !== "SecretNotFound") || failures >= maxFailures)
    return [
      ...setBackupStatus(backup, "Failed", failure, fields, nowMs),
      event("Warning", "BackupFailed", `Backup ${name}: ${failure.message}`),
    ];
  const retryAt = timestamp(nowMs + backoffMs(retryBackoff, failures - 1));
  return setBackupStatus(backup, "Pending", failure, { ...fields, retryAt }, nowMs);
}
