/** `keelson crd restore`: brings back what a backup has and the cluster lacks. It deletes and overwrites nothing. */

import type { Client } from "../../../kube/client/client.ts";
import { carryOutRestore, type WriteOptions } from "../act/restore/restore.ts";
import type { Backup } from "../backup/format.ts";
import { compareWithBackup, readRestoredState } from "../check/restore/comparison.ts";
import { planRestore } from "../check/restore/preflight.ts";
import { observeRestore } from "../observe/restore.ts";
import { predictRestoredState } from "../preview/restore.ts";
import { type RestoreSummary, summarizeRestore } from "../report/restore-summary.ts";

export interface RestoreOptions extends WriteOptions {
  /** Which saved version to take, for the CRDs that have it. */
  readonly version?: string;
  readonly isDryRun: boolean;
}

export async function restore(client: Client, backup: Backup, options: RestoreOptions): Promise<RestoreSummary> {
  const { version, addsFields } = options;
  if (version !== undefined && !backup.index.crds.some(({ objects }) => objects.some((one) => one.version === version)))
    throw new Error(`${backup.folder} holds no objects of version ${version}`);

  const plan = await planRestore(client, backup, await observeRestore(client, backup, version), options);
  const state = options.isDryRun
    ? predictRestoredState(plan, addsFields)
    : await readRestoredState(client, plan, await carryOutRestore(client, plan, options));

  const comparison = await compareWithBackup(client, backup, state, addsFields);
  const summary = summarizeRestore(backup, plan, comparison, addsFields);
  const unasked = state.absentCrds.map(
    ({ name }) => `${name}: is missing, so admission was not asked about its objects`,
  );
  return { ...summary, notes: [...summary.notes, ...unasked] };
}
