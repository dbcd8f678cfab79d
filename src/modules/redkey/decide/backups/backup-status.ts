/** The status of a RedkeyBackup. */

import { sameJson } from "../../../../formats/json.ts";
import { datedCondition } from "../../../../runtime/status/conditions.ts";
import type { BackupStatus } from "../../api/backup-schema.ts";
import type { BlockedReason } from "../../api/blocked-error.ts";
import type { Redkey, RedkeyBackup } from "../../api/kind.ts";
import type { Action } from "../common/decision.ts";

export type BackupPhase = "Pending" | "Copying" | "Verifying" | "Complete" | "Failed" | "Deleting";

export function backupPhaseOf({ status }: RedkeyBackup): BackupPhase {
  return (status?.phase ?? "Pending") as BackupPhase;
}

export function isBackupUnfinished(backup: RedkeyBackup): boolean {
  return ["Pending", "Copying", "Verifying"].includes(backupPhaseOf(backup));
}

/** For such a Redkey the backup controller reports, and the Redkey's own reconcile must not. */
export function isAtZero({ spec, status }: Redkey): boolean {
  return spec?.primaries === 0 && Object.keys(status?.nodes ?? {}).length === 0;
}

/** When its keys were read. */
export function takenMs({ metadata, status }: RedkeyBackup): number {
  return Date.parse(status?.startedAt ?? metadata.creationTimestamp);
}

export function newestFirst(backups: readonly RedkeyBackup[]): RedkeyBackup[] {
  return backups.toSorted((a, b) => takenMs(b) - takenMs(a) || b.metadata.name.localeCompare(a.metadata.name, "en"));
}

export function backupStatusOf(
  { metadata, status }: RedkeyBackup,
  phase: BackupPhase,
  { reason = phase, message = "" }: Partial<BlockedReason>,
  fields: Partial<BackupStatus>,
  nowMs: number,
): BackupStatus {
  const ready = {
    type: "Ready",
    status: phase === "Complete" ? "True" : "False",
    reason,
    message,
    observedGeneration: metadata.generation,
  } as const;
  return { ...status, ...fields, phase, conditions: [datedCondition(status?.conditions, ready, nowMs)] };
}

/** No action if the status is already so. */
export function setBackupStatus(...args: Parameters<typeof backupStatusOf>): Action[] {
  const [[backup], status] = [args, backupStatusOf(...args)];
  return sameJson(status, backup.status) ? [] : [{ do: "setBackupStatus", backup, status }];
}
