/** The logic of `keelson redkey backup` and `keelson redkey backups`. */

import type { Client } from "../../../kube/client/client.ts";
import { keyOf, type ObjectRef } from "../../../kube/objects/object.ts";
import { findCondition } from "../../../runtime/status/conditions.ts";
import type { BackupStatus } from "../api/backup-schema.ts";
import { clusterLabel, Redkey, RedkeyBackup } from "../api/kind.ts";
import { backupPhaseOf, isBackupUnfinished, newestFirst } from "../decide/backups/backup-status.ts";
import { watchObject } from "./watch-object.ts";

export interface BackupSummary extends Omit<BackupStatus, "conditions"> {
  readonly namespace: string | undefined;
  readonly name: string;
  readonly redkey: string;
  /** Why it waits, or has failed. */
  readonly message: string;
}

function summaryOf(backup: RedkeyBackup): BackupSummary {
  const { metadata, spec, status } = backup;
  const { conditions: _conditions, ...fields } = status ?? {};
  const message = status ? (findCondition(backup, "Ready")?.message ?? "") : "The operator has not reported on it yet";
  return {
    namespace: metadata.namespace,
    name: metadata.name,
    redkey: spec.redkey,
    ...fields,
    phase: backupPhaseOf(backup),
    message,
  };
}

/** The newest first. */
export async function listBackups(
  client: Client,
  namespace: string | undefined,
  redkey?: string,
): Promise<BackupSummary[]> {
  const backups = await client.list(RedkeyBackup, { namespace });
  return newestFirst(backups.filter(({ spec }) => redkey === undefined || spec.redkey === redkey)).map(summaryOf);
}

/** Creates a RedkeyBackup, calls `report` at each change, and resolves once it has ended. `signal` ends only the wait. */
export async function backUp(
  client: Client,
  ref: ObjectRef,
  report: (summary: BackupSummary) => void,
  signal: AbortSignal | undefined,
): Promise<BackupSummary> {
  const { namespace, name } = ref;
  const redkey = await client.get(Redkey, ref);
  if (redkey === undefined) throw new Error(`there is no Redkey ${keyOf(ref)}`);
  if (redkey.spec?.backups === undefined)
    throw new Error(`Redkey ${keyOf(ref)} has no storage for backups; set spec.backups.s3`);
  if (redkey.spec.primaries === 0) throw new Error(`Redkey ${keyOf(ref)} has no servers`);
  const metadata = { namespace, generateName: `${name}-`, labels: { [clusterLabel]: name } };
  const created = await client.create(RedkeyBackup, { metadata, spec: { redkey: name } } as never);
  let last: BackupSummary = summaryOf(created);
  const isDeleted = await watchObject(client, RedkeyBackup, created.metadata, signal, (backup) => {
    last = summaryOf(backup);
    report(last);
    return !isBackupUnfinished(backup);
  });
  if (isDeleted) throw new Error(`RedkeyBackup ${keyOf(created.metadata)} was deleted before it had ended`);
  return last;
}
