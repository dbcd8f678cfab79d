/** The backup that `apply` makes before it writes, and extends with the objects that are written meanwhile. */

import type { Client } from "../../../../kube/client/client.ts";
import { type LiveCrd, servedVersionsOf } from "../../api/crd.ts";
import type { Report } from "../../api/finding.ts";
import { amendBackup } from "../../backup/amend.ts";
import type { Backup } from "../../backup/format.ts";
import { affectedConcurrentWrites } from "../../check/concurrent-writes.ts";
import type { UpdatePlan } from "../../decide/update.ts";
import type { ObjectWatch } from "../../observe/object-watch.ts";
import { backUp } from "../backup/save.ts";

interface Options {
  readonly backupFolder: string | undefined;
  readonly release?: { readonly deleted: readonly LiveCrd[] };
  readonly progress: (text: string) => void;
}

/** Adds the objects that `late` names to the backup, in the states that the watch saw. */
type AddToBackup = (plan: UpdatePlan, watch: ObjectWatch | undefined, late: Report) => Promise<void>;

/** Saves the CRDs that change, and those that the Helm upgrade deletes. */
export async function backUpBeforeApply(
  client: Client,
  plans: readonly UpdatePlan[],
  { backupFolder, release, progress }: Options,
): Promise<AddToBackup> {
  const changed = plans.flatMap(({ live, differences }) => (live && differences.length > 0 ? [live] : []));
  const deleted = release?.deleted ?? [];
  const crds = [...new Map([...deleted, ...changed].map((crd) => [crd.metadata.name, crd])).values()];
  if (backupFolder === undefined || crds.length === 0) return async () => undefined;

  const owned = { action: "count", of: deleted.map(({ metadata }) => metadata.name) } as const;
  let backup = backUp(client, crds, backupFolder, progress, deleted.length > 0 ? { owned } : {});
  progress(`Backed up to ${(await backup).folder}.`);
  return async ({ live }, watch, late) => {
    if (live === undefined || watch === undefined || late.findings.length === 0) return;
    // CRDs are written in parallel, so the amendments are chained.
    backup = backup.then((last) => addConcurrentWrites(last, live, watch, late));
    await backup;
  };
}

async function addConcurrentWrites(backup: Backup, live: LiveCrd, watch: ObjectWatch, late: Report): Promise<Backup> {
  const crd = live.metadata.name;
  const saved = backup.index.crds.find(({ name }) => name === crd)?.objects ?? [];
  let amended = backup;
  for (const version of servedVersionsOf(live).filter(({ name }) => saved.some((part) => part.version === name)))
    amended = await amendBackup(amended, crd, version.name, affectedConcurrentWrites(watch, version, late));
  return amended;
}
