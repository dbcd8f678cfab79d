/** A Redkey's backups, and the transfer that the operator is running for it. */

import { type BackupPlace, inheritedPlaceOf } from "../api/backup-record.ts";
import type { BlockedReason } from "../api/blocked-error.ts";
import type { RedkeyBackup } from "../api/kind.ts";
import type { RevisionSpec } from "../api/schema.ts";
import type { Progress, Summary } from "../backup/transfer/types.ts";

/** A backup, a restore, a check or a deletion. It runs beside the reconciles, and is started again if it is lost. */
export interface Transfer {
  readonly id: string;
  /** Of the primaries, when it began. */
  readonly runIds: readonly string[];
  readonly progress?: Progress;
  /** Absent while it runs. */
  readonly endedMs?: number;
  readonly summary?: Summary;
  /** How many attempts in a row have failed. */
  readonly failures?: number;
  /** While it runs, that of the attempt before. `needsUser`: trying again at once would not help. */
  readonly failure?: BlockedReason & { readonly needsUser: boolean };
}

export function restoreSourceOf(
  { restoreFrom }: Pick<RevisionSpec, "restoreFrom">,
  backup: RedkeyBackup | undefined,
): BackupPlace | BlockedReason | undefined {
  if (restoreFrom === undefined) return undefined;
  // The restore itself verifies the backup, so one that has lost its status will do.
  const inherited = backup && inheritedPlaceOf(backup);
  if (inherited !== undefined) return inherited;
  const { s3, path } = restoreFrom.backup === undefined ? restoreFrom : (backup?.status ?? {});
  if (s3 && path !== undefined && (backup === undefined || backup.status?.phase === "Complete"))
    return { s3, path: path.replace(/^\/+|\/+$/g, "") };
  const message = backup
    ? `RedkeyBackup ${restoreFrom.backup} is ${backup.status?.phase ?? "Pending"}, not Complete`
    : `there is no RedkeyBackup ${restoreFrom.backup} in this namespace; for one elsewhere, give s3 and path`;
  return { reason: "BackupNotFound", message };
}
